import random
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from brute import random_baskets
from mlxtend.frequent_patterns import association_rules
from scipy.stats import fisher_exact, hypergeom

import peerd
from peerd.kernels.fisher import log_p_values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def by_rule(frame):
    return frame.set_axis(
        [(*sorted(a), "=>", *sorted(c)) for a, c in zip(frame.antecedents, frame.consequents, strict=True)]
    )


@pytest.mark.parametrize("seed", range(4))
def test_measures_and_the_frame_are_mlxtends(seed, tier):
    baskets = [[*basket, "everywhere"] for basket in random_baskets(random.Random(seed), 60, "abcde")]
    result = peerd.mine(baskets, min_count=3)
    theirs = by_rule(association_rules(result.to_pandas(), len(baskets), min_threshold=0))
    ours = by_rule(result.rules_to_pandas(0))
    assert list(ours.columns) == [*theirs.columns, "p_value", "p_adjusted", "count"]
    assert len(ours) == len(theirs) > 0
    pd.testing.assert_frame_equal(ours.reindex(theirs.index)[theirs.columns], theirs, atol=1e-9)


@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_mlxtend_takes_all_itemsets_of_a_closed_or_maximal_result(target):
    baskets = [["a", "b", "c"]] * 3 + [["a", "b"], ["d"]]
    result = peerd.mine(baskets, min_count=2, target=target)
    with pytest.raises(KeyError):
        association_rules(result.to_pandas(), len(baskets))
    assert len(association_rules(result.to_pandas("all"), len(baskets), min_threshold=0)) == 12


def test_p_values_of_every_small_table_are_scipys():
    total = 9
    tables = [
        (both, left, right)
        for left in range(1, total + 1)
        for right in range(1, total + 1)
        for both in range(max(0, left + right - total), min(left, right) + 1)
    ]
    expected = [fisher_exact([[b, a - b], [c - b, total - a - c + b]], "greater").pvalue for b, a, c in tables]
    assert np.exp(log_p_values(np.array(tables, np.uint32).T, total)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("total", "error"), [(500, 1e-10), (20_000, 1e-8), (3_000_000, 1e-6)])
def test_p_values_of_large_tables_are_scipys(total, error):
    rng = np.random.default_rng(total)
    left, right = (np.exp(rng.uniform(0, np.log(total), 300)).astype(np.int64) for _ in "lr")
    both = hypergeom.mean(total, left, right) + rng.normal(0, 5, 300) * hypergeom.std(total, left, right)
    both = np.clip(both.round(), np.maximum(0, left + right - total), np.minimum(left, right))
    found = np.exp(log_p_values(np.array([both, left, right], np.uint32), total))
    assert found == pytest.approx(hypergeom.sf(both - 1, total, left, right), rel=error, abs=0)


def test_the_correction_counts_every_rule_of_the_frequent_items_whatever_is_shown():
    baskets = [["a", "b", "c"]] * 30 + [["d"]] * 40 + [["e"]] * 40 + [["rare"]]
    result = peerd.mine(baskets, min_count=2)
    tests = {2: len(list(combinations("abcde", 2))), 3: 3 * comb(5, 3)}
    weights = {2: 1 / 2, 3: 1 / 6}
    for rules in result.rules(), result.rules(top=1), result.rules(require="c", max_consequent=1):
        assert len(rules)
        for rule in rules.to_pylist():
            length = len(rule["antecedents"] + rule["consequents"])
            assert rule["p_value"] == pytest.approx(1 / comb(111, 30), rel=1e-9, abs=0)
            assert rule["p_adjusted"] / rule["p_value"] == pytest.approx(tests[length] / weights[length])


def test_chance_seldom_passes_the_correction_though_it_passes_one_for_the_rules_shown():
    corrected = naive = 0
    for seed in range(40):
        present = np.random.default_rng(seed).random((400, 150)) < 0.05
        rules = peerd.mine([np.flatnonzero(row).tolist() for row in present], min_count=6).rules_to_pandas(0.25)
        corrected += (rules.p_adjusted <= 0.05).any()
        naive += (rules.p_value * len(rules) <= 0.05).any()
    assert corrected <= 2
    assert naive >= 30


def test_rules_too_strong_for_a_float_still_sort_by_their_p_value():
    baskets = [["a", "b"]] * 3000 + [["c", "d"]] * 2000 + [["e"]] * 5000 + [["a"], ["b"]] * 1500
    rules = peerd.mine(baskets, min_count=2).rules(sort="p_value").to_pylist()
    assert {rule["p_value"] for rule in rules} == {0}
    assert [rule["antecedents"] for rule in rules] == [["c"], ["d"], ["a"], ["b"]]


def test_only_the_measures_asked_for_are_computed(monkeypatch):
    monkeypatch.delattr("peerd.kernels.fisher.log_p_values")
    rules = peerd.mine([["a", "b"]], min_count=1).rules(measures=["lift", "support"])
    assert rules.column_names == ["antecedents", "consequents", "count", "lift", "support"]


def test_a_count_above_its_sides_counts_has_a_p_value_of_one():
    assert log_p_values(np.array([[2**31], [1], [1]], np.uint32), 10)[0] == 0
