import csv
import random
from fractions import Fraction

import brute
import pytest
from commands import run

import peerd

BEFORE = [["tea", "milk"]] * 4 + [["jam", 'to,ast "x"']] * 2 + [["ham", "eggs"]] * 4
AFTER = [["tea", "milk"]] * 4 + [["NULL", "007"]] * 3 + [["ham", "eggs"]] * 2 + [["ham"]]


def figures(baskets):
    counts, total = brute.all_counts(baskets), len(baskets)
    return {
        (left, right): (
            Fraction(n, total),
            Fraction(n, counts[left]),
            Fraction(n * total, counts[left] * counts[right]),
        )
        for (left, right), n in brute.rules(baskets, brute.itemsets(baskets, 2), "0.5").items()
    }


@pytest.mark.parametrize("seed", range(25))
def test_changes_are_the_brute_forces(seed):
    rng = random.Random(seed)
    before = brute.random_baskets(rng, 20, "bcdef")
    after = before[rng.randint(0, 8) :] + brute.random_baskets(rng, rng.randint(0, 6), "abcd")
    min_change = rng.choice([Fraction(0), Fraction(1, 5), Fraction(1, 4)])
    old, new = figures(before), figures(after)
    expected = dict.fromkeys(new.keys() - old.keys(), "appeared") | dict.fromkeys(old.keys() - new.keys(), "vanished")
    for rule in old.keys() & new.keys():
        change = max(abs(now / then - 1) for then, now in zip(old[rule], new[rule], strict=True))
        if change and change >= min_change:
            expected[rule] = "moved"

    rows = peerd.mine(before, min_count=2).diff(peerd.mine(after, min_count=2), min_change).to_pylist()
    assert len(rows) == len(expected)
    for row in rows:
        rule = frozenset(row["antecedents"]), frozenset(row["consequents"])
        assert [kind for kind in ("appeared", "vanished", "moved") if row[kind]] == [expected[rule]]
        for when, side in ("before", old), ("after", new):
            found = [row[f"{name} {when}"] for name in ("support", "confidence", "lift")]
            assert str(found) == str([float(value) for value in side.get(rule, ["nan"] * 3)])


def test_different_questions_get_a_warning():
    with pytest.warns(UserWarning, match="different supports"):
        peerd.mine(BEFORE, min_count=2).diff(peerd.mine(BEFORE, min_count=3))


@pytest.mark.parametrize("formats", [("csv", "csv"), ("jsonl", "parquet"), ("parquet", "csv")])
def test_saved_rules_compare_in_any_format(formats, tmp_path):
    old, new, empty = (
        tmp_path / f"{name}.{kind}" for name, kind in zip(["old [1]", "new", "none"], formats * 2, strict=False)
    )
    peerd.mine(BEFORE, min_count=2, rules=old)
    peerd.mine(AFTER, min_count=2, rules=new)
    peerd.mine(AFTER, min_count=9, rules=empty)
    status, shown, _ = run("diff", old, new)
    assert status == 0
    assert "2 appeared, 2 vanished, 2 moved" in shown
    assert "NULL => 007" in shown
    assert "40.0% -> 20.0% 100% -> 66.7% 2.50 -> 3.33 ham => eggs" in " ".join(shown.split())
    assert "0 appeared, 6 vanished, 0 moved" in run("diff", old, empty)[1]
    assert "0 appeared, 0 vanished, 0 moved" in run("diff", empty, empty)[1]

    assert run("diff", old, new, "--rules", tmp_path / "changes.csv")[0] == 0
    with (tmp_path / "changes.csv").open(newline="") as file:
        assert [row["vanished"] for row in csv.DictReader(file)] == [*"001100"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name two files"),
        ("a.csv", "name two files"),
        ("a.csv missing.csv", "there is no file missing.csv"),
        ("a.csv a.txt", "save the rules as .csv"),
        *((f"a.csv itemsets.{kind}", "is not a file of rules") for kind in ("csv", "jsonl", "parquet")),
        ("a.csv a.csv --min-lift 2", "compared as they are"),
        ("a.csv a.csv --min-change lots", "--min-change must look like"),
        ("a.csv a.csv --rules a.csv", "would overwrite"),
    ],
)
def test_bad_input_is_named(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PEERD_HOME", raising=False)
    for kind in "csv", "jsonl", "parquet":
        peerd.mine(BEFORE, min_count=2, rules=f"a.{kind}", itemsets=f"itemsets.{kind}")
    status, _, error = run("diff", *arguments.split())
    assert status == 2
    assert message in error
