"""Reads results in the brute force's terms, and the reference answers of the public data sets."""

import csv

import pyarrow.compute as pc


def itemsets_of(result):
    rows = result.itemsets.to_pylist()
    found = {frozenset(row["items"]): row["count"] for row in rows}
    assert len(found) == len(rows), "an itemset is listed twice"
    return found


def rules_of(table):
    rows = table.to_pylist()
    found = {(frozenset(row["antecedents"]), frozenset(row["consequents"])): row["count"] for row in rows}
    assert len(found) == len(rows), "a rule is listed twice"
    return found


def totals(result):
    """(itemsets, the sum of their counts, the sum of their lengths)"""
    table = result.itemsets
    lengths = pc.list_value_length(table["items"])
    return len(table), pc.sum(table["count"], min_count=0).as_py(), pc.sum(lengths, min_count=0).as_py()


def expected_rows(folder, name="expected.tsv"):
    """The rows of a table of reference answers, as dicts in which whole numbers are ints."""
    with (folder / name).open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [{key: int(value) if value.isdecimal() else value for key, value in row.items()} for row in rows]


def expected_totals(row):
    return row["itemsets"], row["sum_of_counts"], row["sum_of_lengths"]
