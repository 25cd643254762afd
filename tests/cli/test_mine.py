import json
import subprocess
import sys
from pathlib import Path

import brute
import pytest
from commands import run
from real_mesh import OPEN, RealMesh, shops

import peerd
from peerd import limits
from peerd.api.local_mining import pooled
from peerd.api.request import Request

SHOPS = shops(["north", "south"])
EVERYTHING = SHOPS["north"] + SHOPS["south"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PEERD_HOME", raising=False)
    for name, baskets in {**SHOPS, "all": EVERYTHING}.items():
        save(f"{name}.jsonl", baskets)


def save(name, baskets):
    Path(name).write_text("".join(json.dumps({"items": basket}) + "\n" for basket in baskets))


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def mine(words):
    return run("mine", *words.split())


@pytest.mark.parametrize(
    ("inputs", "sites"),
    [("all.jsonl", 1), ("north.jsonl south.jsonl", 2), ("all.jsonl --sites 2", 2), ("all.jsonl --sites 17", 17)],
)
def test_any_sites_give_the_same_files(inputs, sites):
    status, shown, said = mine(f"{inputs} --min-support 10% --itemsets i.jsonl --rules r.jsonl --stats s.json")
    assert (status, shown) == (0, "")
    assert ("they run in this process" in said) == (sites > 16)
    expected = brute.itemsets(EVERYTHING, 24)
    assert {frozenset(row["items"]): row["count"] for row in lines("i.jsonl")} == expected
    rules = {(frozenset(row["antecedents"]), frozenset(row["consequents"])): row["count"] for row in lines("r.jsonl")}
    assert rules == brute.rules(EVERYTHING, expected, "0.5")
    stats = json.loads(Path("s.json").read_text())
    assert (stats["baskets"], stats["min_count"], stats["itemsets"]) == (240, 24, len(expected))
    assert [site["bytes_sent"] > 0 for site in stats["sites"]] == [sites > 1] * sites


def test_the_summary_shows_the_strongest_rules():
    save("small.jsonl", [["tea", "milk"]] * 30 + [["tea"]] * 10 + [["ham, sliced", "eggs"]] + [["eggs"]] * 59)
    assert mine("small.jsonl --min-count 1")[1].splitlines() == [
        "6 frequent itemsets in 100 baskets, with a count of at least 1 (1.00%)",
        "",
        "3 rules, by lift (confidence at least 50%):",
        "count  support  confidence  lift  rule",
        "   30    30.0%        100%  2.50  milk => tea",
        "   30    30.0%       75.0%  2.50  tea => milk",
        '    1    1.00%        100%  1.67  "ham, sliced" => eggs ?',
        "? could be chance: its p-value, corrected for the whole search, is above 0.05.",
    ]


def test_control_characters_in_names_do_not_reach_the_terminal():
    save("odd.jsonl", [["a\x1b[2Jb", "c\rd\u202ee\x9bf"]])
    assert r"a\x1b[2Jb => c\rd\u202ee\x9bf" in mine("odd.jsonl --min-count 1")[1]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--min-support 99%", "No item is in 238 baskets or more. Lower the support, or pass --top"),
        ("--min-support 70%", "no two items are together in 168 baskets"),
        ("--min-support 10% --max-len 1", "Raise --max-len"),
        ("--min-support 40% --min-confidence 99%", "No rule has a confidence of 99%: the highest is"),
        ("--min-support 10% --min-lift 9", "rules meets --min-lift 9"),
    ],
)
def test_an_empty_answer_comes_with_advice(options, advice):
    status, shown, _ = mine(f"all.jsonl {options}")
    assert status == 0
    assert advice in shown
    assert advice in mine(f"all.jsonl {options} --rules r.jsonl")[2]
    assert lines("r.jsonl") == []


@pytest.mark.parametrize(
    ("items", "options", "narrowed"),
    [(15, "", "those with one consequent"), (24, "", "up to 4 items"), (24, "--sites 17 --by-site", "up to 4 items")],
)
def test_the_summary_of_billions_of_rules_says_what_it_left_out(items, options, narrowed):
    save("dense.jsonl", [list(map(str, range(items)))] * 20)
    status, shown, _ = mine(f"dense.jsonl --min-count 20 {options}")
    assert status == 0
    assert f"{2**items - 1:,} frequent itemsets" in shown
    assert narrowed in shown


@pytest.mark.parametrize(
    "options", ["", "--itemsets o.csv", "--rules o.csv", "--stats o.json", "--report o.html --sites 17"]
)
def test_billions_of_itemsets_are_refused_with_advice(options):
    save("dense.jsonl", [list(map(str, range(50)))] * 20)
    status, _, said = mine(f"dense.jsonl --min-count 20 {options}")
    assert status == 1
    assert ". Ask for --target closed or maximal, or set --max-len" in said
    assert not list(Path().glob("*o.*"))


@pytest.mark.parametrize("sites", [2, 17])
def test_a_round_towards_billions_of_itemsets_is_stopped_early(sites, monkeypatch):
    monkeypatch.setattr("peerd.api.local_mining._UNCHECKED_ITEMSETS", 1000)
    monkeypatch.setattr(limits, "MAX_ITEMSETS_IN_FILE", 100_000)
    save("dense.jsonl", [[str(item) for item in range(50) if item != lacking] for lacking in range(50)])
    status, _, said = mine(f"dense.jsonl --min-count 1 --sites {sites}")
    assert status == 1
    assert f"the answer has more than {limits.MAX_ITEMSETS_IN_FILE:,} itemsets" in said


def test_too_many_rules_leave_no_file(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RULES_IN_FILE", 10)
    status, _, said = mine("all.jsonl --min-support 1% --rules o.csv --itemsets o.txt")
    assert status == 1
    assert "more than 10 rules" in said
    assert not list(Path().glob("*o.*"))


def test_by_site_shows_each_site_and_the_flags():
    for name, (both, left, right, neither) in {"small": (81, 6, 234, 36), "large": (192, 71, 55, 25)}.items():
        save(f"{name}.jsonl", [["a", "b"]] * both + [["a"]] * left + [["b"]] * right + [["c"]] * neither)
    shown = mine("small.jsonl large.jsonl --top 1 --by-site --require-antecedent a")[1].splitlines()
    assert shown[-3:] == [
        "  273    39.0%       78.0%  0.97  a => b  [reverses at the sites (lift 1.03 within them)]",
        "  192    56.0%       73.0%  1.01      at large",
        "   81    22.7%       93.1%  1.06      at small",
    ]


def test_narrowing_options_reach_the_file():
    options = "--min-lift 1 --require tea --exclude-consequent tea --exclude caviar --non-redundant --sort confidence"
    status, _, said = mine(f"all.jsonl --min-count 9 {options} --top 3 --measures confidence --rules r.jsonl")
    assert (status, said.count("warning: --exclude: no item 'caviar'")) == (0, 1)
    expected = peerd.mine(EVERYTHING, min_count=9).rules(
        min_lift=1, require_antecedent="tea", non_redundant=True, sort="confidence", top=3, measures=["confidence"]
    )
    assert lines("r.jsonl") == expected.to_pylist() != []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("all.jsonl", "give --min-support"),
        ("--top 3", "name a file to mine"),
        ("missing.csv --top 3", "missing.csv"),
        ("all.jsonl --min-support 5", "write 5%"),
        ("all.jsonl --min-count 0", "at least 1"),
        ("all.jsonl --top 3 --min-confidence high", "--min-confidence must look like"),
        ("all.jsonl --top 3 --sites 0", "--sites must be"),
        ("all.jsonl --top 3 --split contiguous", "pass --sites N too"),
        ("all.jsonl --top 3 --sites 2 --split contiguous --protocol wbdm", "drop --split contiguous"),
        ("all.jsonl --top 3 --home north", "--home is for a running mesh"),
        ("--home north --top 3 --sites 2", "--sites is for input files"),
        ("all.jsonl all.jsonl --top 3", "given twice"),
        ("all.jsonl --top 3 --rules r.xlsx", "cannot tell the format"),
        ("all.jsonl --top 3 --rules nowhere/r.csv", "no folder nowhere"),
        ("all.jsonl --top 3 --rules r.csv --itemsets ./r.csv", "the same file"),
        ("all.jsonl --top 3 --rules all.jsonl", "would overwrite the input"),
        ("all.jsonl --top 3 --aliases north.jsonl --rules north.jsonl", "would overwrite the input"),
        ("all.jsonl --top 3 --by-site --rules r.txt", "no room for --by-site"),
        ("all.jsonl --top 3 --require mlik", "Did you mean 'milk'"),
        ("all.jsonl --top 3 --since 2024-01-01", "time"),
    ],
)
def test_bad_options_are_named(words, message):
    status, shown, said = mine(words)
    assert (status, shown) == (2, "")
    assert message in said


def test_a_small_job_imports_no_heavy_library():
    Path("small.dat").write_text("a b\na b\nc\n")
    command = [sys.executable, "-X", "importtime", "-m", "peerd", "mine", "small.dat", "--min-count", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "a => b" in done.stdout
    assert "numpy" in imported
    assert not imported & {"pandas", "pyarrow", "duckdb", "grpc", "rich", "scipy", "jinja2", "plotly"}


def test_on_a_mesh_top_keeps_to_the_policy_and_rounds_compare(tmp_path):
    settings = OPEN | {"policy.least_threshold": 20}
    with RealMesh(tmp_path, ["north", "south"], settings) as mesh:
        mesh.ingest(SHOPS)
        assert mine("--home north --top 5 --rules mesh.jsonl")[0] == mine("all.jsonl --top 5 --rules r.jsonl")[0] == 0
        assert lines("mesh.jsonl") == lines("r.jsonl")

        with pytest.warns(UserWarning, match="the policy of (north|south) forbids a lower one"):
            result = peerd.connect("north").mine(top=500, by_site=True)
        assert result.stats["min_count"] == 39
        assert "lift at south" in result.rules().column_names
        assert "only at the site that started it" in run("results", "--home", "south")[2]

        assert "no earlier round" in mine("--home north --min-count 50")[2] + run("diff", "--home", "north")[2]
        first = peerd.connect("north").results().stats["round"]
        mesh["south"].ingest([["Tea", "scones"]] * 60)
        assert "spell 1 item differently: 'Tea' and 'tea'" in mine("--home south --min-count 50")[2]
        status, shown, _ = run("diff", "--home", "south")
        assert status == 0
        assert shown.startswith(f"From {first} ")
        assert "2 appeared, 0 vanished" in shown
        assert "Tea => scones" in shown
        assert "0 appeared, 0 vanished, 0 moved" in run("diff", "--home", "north", first, first)[1]


@pytest.mark.parametrize("output", ["--rules", "--itemsets"])
def test_a_table_stops_short_of_a_full_disk(output, monkeypatch):
    free = iter([1000])
    monkeypatch.setattr("peerd.results.output.disk._free_bytes", lambda _: next(free, 100))
    status, _, said = mine(f"all.jsonl --min-support 1% {output} o.csv")
    assert status == 1
    assert "o.csv would fill its disk" in said
    assert not list(Path().glob("*o.*"))


def test_top_tells_a_policy_minimum_by_its_code():
    from_files = pooled({"all": brute.as_baskets(EVERYTHING)})

    def refusing(cause, code):
        def run_query(query, reporter):
            if query.threshold.overall(len(EVERYTHING)) < 50:
                raise peerd.RoundError("north", cause, code)
            return from_files(query, reporter)

        return Request.of_call({"top": 5000}).run(run_query, peerd.Reporter())

    with pytest.warns(UserWarning, match="the policy of north forbids a lower one"):
        assert refusing("no", peerd.Code.THRESHOLD_TOO_LOW).stats["min_count"] == 50
    with pytest.raises(peerd.RoundError):
        refusing("policy.least_threshold is not a number", peerd.Code.FAILED)
