import csv
import json
import random
from math import nan

import brute
import pyarrow.parquet as pq
import pytest

import peerd
from peerd.api.query import build_query
from peerd.mesh.simulator import simulate


def by_site(sites, **query):
    sites = {name: brute.as_baskets(baskets) for name, baskets in sites.items()}
    return peerd.Result.of_round(simulate(sites, build_query(by_site=True, **query)).outcome, 0)


def table(both, only_left, only_right, neither):
    return [["a", "b"]] * both + [["a"]] * only_left + [["b"]] * only_right + [[]] * neither


def flags(*tables):
    result = by_site({f"site-{number}": table(*cells) for number, cells in enumerate(tables)}, min_count=1)
    [rule] = result.rules(0, require_antecedent="a").to_pylist()
    return {flag for flag in ("reverses", "rests on one site") if rule[flag]}


@pytest.mark.parametrize("seed", range(30))
def test_each_sites_figures_are_the_brute_forces(seed):
    rng = random.Random(seed)
    sites = {name: brute.random_baskets(rng, rng.randint(3, 25), "abcdef") for name in "xyz"} | {"empty": []}
    query = {"target": rng.choice(["all", "closed", "maximal"]), "max_len": rng.choice([None, 3])}
    result = by_site(sites, min_count=rng.randint(1, 4), protocol=rng.choice(["lean", "lean", "darci", "fdm"]), **query)
    rules = result.rules(0.2, sort=rng.choice([None, "lift"])).to_pylist()
    everything = [basket for baskets in sites.values() for basket in baskets]
    assert len(rules) == len(
        brute.rules(everything, brute.itemsets(everything, result.facts.min_count, **query), "0.2")
    )
    for site, baskets in sites.items():
        counts = brute.all_counts(baskets)
        for rule in rules:
            left, right = frozenset(rule["antecedents"]), frozenset(rule["consequents"])
            both = counts[left | right]
            ratios = (both, len(baskets)), (both, counts[left]), (both * len(baskets), counts[left] * counts[right])
            expected = [both, *(above / below if below else nan for above, below in ratios)]
            found = [rule[f"{name} at {site}"] for name in ("count", "support", "confidence", "lift")]
            assert str(found) == str(expected)


def test_simpsons_paradox_is_flagged_in_both_directions():
    # Charig et al. (1986): a treatment that cures more at each size of kidney stone, and fewer over both.
    assert flags((81, 6, 234, 36), (192, 71, 55, 25)) == {"reverses"}
    assert flags((234, 36, 81, 6), (55, 25, 192, 71)) == {"reverses"}


def test_a_rule_that_holds_or_merely_fades_at_the_sites_does_not_reverse():
    assert flags((30, 5, 5, 30), (20, 10, 10, 20)) == set()
    assert flags((49, 21, 21, 9), (9, 21, 21, 49)) == set()


def test_resting_on_one_site_takes_more_than_being_the_largest():
    assert flags((50, 5, 5, 40), (1, 5, 5, 89), (0, 5, 5, 90)) == {"rests on one site"}
    assert flags((500, 50, 50, 400), (5, 1, 1, 3)) == set()
    assert flags((50, 5, 5, 40)) == set()


def test_every_format_keeps_odd_site_names_and_undefined_figures(tmp_path):
    odd = '=Korea, "South"'
    result = by_site({odd: [["c"]], "Éire": [["a", "b"]] * 2}, min_count=2)
    for name in "r.csv", "r.jsonl", "r.parquet":
        assert result.write_rules(tmp_path / name) == 2
    columns = result.rules().column_names
    with (tmp_path / "r.csv").open(encoding="utf-8", newline="") as file:
        row = next(csv.DictReader(file))
    assert list(row) == columns == pq.read_table(tmp_path / "r.parquet").column_names
    assert (row[f"support at {odd}"], row["lift at Éire"]) == ("0.0", "1.0")
    row = json.loads((tmp_path / "r.jsonl").read_text("utf-8").splitlines()[0])
    assert (row[f"confidence at {odd}"], row["count at Éire"]) == (None, 2)


def test_without_the_option_no_sites_figures_are_given():
    assert not [
        name for name in peerd.mine([["a", "b"]] * 20, min_count=1, sites=17).rules().column_names if " at " in name
    ]
