"""What a member, or an analyst, gets out of real private daemons."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import brute
import numpy as np
import pytest
from answers import itemsets_of
from commands import run
from padding import LONGEST_RECORD, padding, patients, rebuilt, records_of
from real_mesh import shops
from wards import MONDAY, Wards, analyst, at, day, feed, visits, week

import peerd
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts

LOW = "--min-count=20"
SIGMA = 40


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with Wards(tmp_path_factory.mktemp("private"), "abcd") as mesh:
        yield mesh


@pytest.fixture
def mesh(daemons, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    daemons.start_afresh()
    return daemons


def with_customers(baskets, customers):
    texts = Texts.of(["", *map(str, range(max(customers) + 1))])
    return replace(brute.as_baskets(baskets), customers=Cells(np.array(customers, np.uint32) + 1, texts))


def attack(mesh, sizes, visits_each=1):
    """Site a pads. Returns the answer, what each site holds, and the customers."""
    rng = random.Random(str(sizes))
    held = {"a": padding(SIGMA - 1)}
    for name, size in zip("bcd", sizes, strict=True):
        held[name] = [record for record in patients(rng, size) for _ in range(visits_each)]
    customers = {name: [at // visits_each for at in range(len(held[name]))] for name in "bcd" if visits_each > 1}
    for name, baskets in held.items():
        mesh[name].ingest(with_customers(baskets, customers[name]) if name in customers else baskets, "patients")
    answer = peerd.connect(mesh["a"].home.folder).mine("patients", min_count=SIGMA, max_len=LONGEST_RECORD)
    return itemsets_of(answer), held, customers


def test_padding_rebuilds_every_record_of_an_open_mesh(mesh):
    mesh.change_settings({"sharing": "open"})
    answer, held, _ = attack(mesh, [150, 150, 150])
    assert rebuilt(answer, SIGMA - 1) == records_of(held["b"] + held["c"] + held["d"])


@pytest.mark.parametrize(("sizes", "visits_each"), [([150, 150, 150], 1), ([400, 12, 3], 1), ([60, 40, 9], 12)])
def test_padding_gets_only_what_the_floor_allows_from_a_private_mesh(mesh, sizes, visits_each):
    answer, held, customers = attack(mesh, sizes, visits_each)
    assert answer == brute.released(held, SIGMA, 10, max_len=LONGEST_RECORD, customers=customers) != {}
    people = brute.all_counts((held["b"] + held["c"] + held["d"])[::visits_each])
    assert min(people[items] for items in answer) >= 10 > min(people.values())


def test_every_site_gets_the_answer_with_its_floor_and_no_figure_of_another(mesh):
    at(mesh["c"], "set", "policy.least_group=15")
    right = brute.released({name: [items for *_, items in visits(name)] for name in mesh}, 20, 15)
    for name, command in ("a", ["mine", LOW]), ("d", ["results"]):
        status, _, said = run(*command, "--home", mesh[name].home.folder, "--itemsets=i.jsonl", "--stats=s.json")
        assert (status, "floor of 15" in said) == (0, True)
        assert {
            frozenset(row["items"]): row["count"] for row in map(json.loads, Path("i.jsonl").read_text().splitlines())
        } == right
        stats = json.loads(Path("s.json").read_text())
        assert (stats["protocol"], stats["least_group"], stats["baskets"]) == ("private", 15, 4 * 84)
        assert {(site["baskets"], site["snapshot"], site["latest"]) for site in stats["sites"]} == {(None, None, None)}
        own = next(site for site in stats["sites"] if site["name"] == name)
        assert sum(sent.size for sent in mesh[name].last_round().sent) == own["bytes_sent"]
    result = peerd.connect(mesh["b"].home.folder).results()
    result.write_report("r.html")
    shown = at(mesh["b"], "results"), at(mesh["b"], "rounds"), repr(result), result._repr_html_()
    assert all("floor of 15" in text for text in (*shown, Path("r.html").read_text()))


def test_no_refusal_or_status_has_a_figure_of_a_site_or_offers_a_looser_setting(mesh):
    ana = analyst("ana", mesh["a"])
    said = {"status": json.dumps(json.loads(at(mesh["a"], "status", "--json"))["sites"][1:])}
    assert '"baskets": null, "snapshot": null, "latest": null' in said["status"]

    def refused(expected, *question, status=1):
        said[expected] = at(ana, "mine", LOW, *question, status=status)
        assert expected in said[expected]

    refused("Leave out --protocol", "--protocol=lean")
    refused("--by-site", "--by-site", status=2)
    refused("refuses --without", "--without=d")
    refused("undisclosed", *week(3))
    for name, site in mesh.items():
        site.ingest(shops([name], 77 if name in "ab" else 3)[name], "small")
    refused("need a time for every basket", "--dataset=small", *week(0), status=2)
    refused("too few baskets", "--dataset=small", status=2)
    refused("waits for the approval")
    mesh.approve()
    for setting in "datasets=x", "askers=b", "longest_itemset=1", "least_threshold=99", "rounds_per_day=1":
        kept = mesh["b"].home.settings_path.read_bytes()
        at(mesh["b"], "set", f"policy.{setting}")
        refused(f"policy.{setting.partition('=')[0]}")
        mesh["b"].home.settings_path.write_bytes(kept)
    feed(mesh["b"], [("late", MONDAY, ["tea"])])
    for segment in (mesh["b"].home.folder / "segments").iterdir():
        segment.write_bytes(b"garbage")
    refused("at site b: its store is damaged. Its log has the details.")
    assert "segments/" in str(mesh["b"].log()[-4:])

    assert [name for name, text in said.items() if re.search(r"\b(84|85|77|160|336|337)\b|2024-03-24", text)] == []
    assert [name for name, text in said.items() if re.search(r"peerd set|least.group|--open", text)] == []
    assert {one["snapshot"] for one in json.loads(at(ana, "rounds", "--json"))} == {None}


def test_a_column_of_another_name_does_not_show_whether_every_site_holds_an_item(mesh):
    def outcome(number, cases_at_d):
        for name, cases in {"a": 400, "b": 15, "c": 15, "d": cases_at_d}.items():
            column, codes = "icd" if name == "a" else "code", ["hiv"] * cases + [f"{name}{at}" for at in range(20)]
            rows = "".join(f"{number}-{at},{code},{day(number)}\n" for at, code in enumerate(codes))
            Path("day.csv").write_text(f"id,{column},time\n{rows}")
            options = "--basket-column=id", f"--item-column={column}", "--time-column=time", "--dataset=icd"
            at(mesh[name], "ingest", "day.csv", *options)
        question = "--dataset=icd", "--min-count=400", f"--since={day(number)}", f"--until={day(number + 1)}"
        refusal = at(mesh["a"], "mine", *question, status=1)
        assert "1 frequent itemset" in at(mesh["a"], "mine", *question, "--allow-mixed-grains")
        assert "passes the floor" in at(mesh["a"], "results", "--require=d1", status=2)
        return refusal

    assert outcome(0, 0) == outcome(1, 1)


def test_files_have_no_floor_unless_it_is_asked_for(tmp_path):
    held = {name: baskets + [[f"only {name}"]] * 30 for name, baskets in shops("xyz", 40).items()}
    for name, baskets in held.items():
        (tmp_path / f"{name}.csv").write_text("".join(",".join(basket) + "\n" for basket in baskets))
    files, options = sorted(tmp_path.iterdir()), {"min_count": 12, "layout": "baskets"}
    exact = peerd.mine(files, protocol="private", **options)
    assert itemsets_of(exact) == brute.released(held, 12, 0) != brute.released(held, 12, 8)
    assert exact.stats["least_group"] is None
    assert itemsets_of(peerd.mine(files, least_group=8, **options)) == brute.released(held, 12, 8)
    compared = run("compare", *files, "--layout=baskets", "--min-count=12", "--least-group=8")[1]
    assert f"All 7 answers agree: {len(exact)} itemsets" in compared
    assert f"Under a floor of 8, private gives {len(brute.released(held, 12, 8))} itemsets" in compared
