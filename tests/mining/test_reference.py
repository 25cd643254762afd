"""The reference answers of the public data sets, on one site. benchmarks/reference.py runs them on daemons."""

from answers import expected_rows, expected_totals, totals

import peerd


def test_every_row_of_itemsets(shared_data, tier):
    rows = expected_rows(shared_data)
    assert rows
    for row in rows:
        result = peerd.mine(shared_data / row["file"], min_count=row["min_count"], target=row["target"])
        assert totals(result) == expected_totals(row), row


def test_every_row_of_rules(shared_data):
    rows = expected_rows(shared_data, "expected_rules.tsv")
    assert rows
    for row in rows:
        result = peerd.mine(shared_data / row["file"], min_count=row["min_count"])
        assert len(result.rules(row["min_confidence"])) == row["rules"], row
