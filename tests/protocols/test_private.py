"""The private protocol's answers where they are hardest to get, and its refusals."""

import random
from dataclasses import replace

import brute
import numpy as np
import pytest
from answers import expected_rows, expected_totals, totals
from meshes import answer_of, as_sites, random_query, random_sites, right_answer

from peerd import limits
from peerd.errors import InputError, LimitError, RoundError
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.closing import digest
from peerd.protocols.core.messages import Kind
from peerd.protocols.private import heavy_hitters, invertible_table, item_level, itemset_levels
from peerd.readers.read import read
from peerd.results.result import Result


def private(min_count, **options):
    return Query(Threshold(min_count), protocol="private", **options)


def check(sites, query, **options):
    outcome = simulate(as_sites(sites), query, **options).outcome
    assert answer_of(outcome) == right_answer(sites, query)
    return outcome


def random_rounds(count):
    for seed in range(count):
        rng = random.Random(f"private {seed}")
        sites = random_sites(rng, "private")
        yield seed, sites, random_query(rng, sites, "private")


def counting_calls(monkeypatch, aggregator, name):
    results, function = [], getattr(aggregator, name)
    monkeypatch.setattr(aggregator, name, lambda *arguments: results.append(function(*arguments)) or results[-1])
    return results


def test_ends_with_the_very_lattice_that_lean_does():
    for seed, sites, query in random_rounds(40):
        ours, leans = (simulate(as_sites(sites), replace(query, protocol=name)) for name in ("private", "lean"))
        assert digest(ours.outcome.lattice) == digest(leans.outcome.lattice), f"seed {seed}"


def test_names_of_any_length_and_script_come_back():
    spellings = ["a", "a\0", "a\0\0", "0", "007", "123456789", "1234567890", "日本語のなまえ", "🍞" * 9]
    spellings += ["x" * limits.MAX_ITEM_BYTES, "x" * (limits.MAX_ITEM_BYTES - 1) + "y"]
    sites = {f"s{site}": [[name] for name in spellings[site::2]] * (site + 1) for site in range(4)}
    assert sorted(check(sites, private(1)).lattice.names) == sorted(spellings)


@pytest.mark.parametrize("second_hash_too", [False, True])
def test_names_that_share_a_hash_are_never_taken_for_one(monkeypatch, second_hash_too):
    first_salts, later_salts, hash_names = [], set(), item_level.hash_names

    def weak_at_first(spellings, salt):
        hashes = hash_names(spellings, salt).copy()
        first_salts[:] = first_salts or [salt]
        if salt != first_salts[0]:
            later_salts.add(salt)
            return hashes
        hashes[:, 0] &= np.uint64(3 << 62)
        hashes[:, 1] *= not second_hash_too
        return hashes

    monkeypatch.setattr(item_level, "hash_names", weak_at_first)
    # Two rare names reach the threshold together, and the mean of a and c is b.
    halves = {"x": [["a"]] * 2, "y": [["c"]] * 2, "z": [["b"]] * 3 + [[]] * 9}
    for seed, sites, query in [*random_rounds(25), *((seed, halves, private(3)) for seed in range(25))]:
        first_salts.clear()
        check(sites, query, seed=seed)
    assert len(later_salts) > 15


def test_a_hash_that_always_collides_fails_the_round(monkeypatch):
    monkeypatch.setattr(item_level, "hash_names", lambda spellings, _: np.zeros((len(spellings), 2), np.uint64))
    with pytest.raises(RoundError, match="every salt"):
        simulate(as_sites({"x": [["a"]], "y": [["b"]], "z": [["c"]]}), private(1))


def test_a_table_that_does_not_decode_is_retried_larger(monkeypatch):
    monkeypatch.setattr(invertible_table, "cells_for", lambda _: invertible_table.QUARTERS)
    peeled = counting_calls(monkeypatch, invertible_table, "peel")
    for seed, sites, query in random_rounds(25):
        check(sites, query, seed=seed)
    assert peeled.count(None) > 20


def long_tailed(rng, baskets, names):
    return [list({f"n{int(names ** rng.random())}" for _ in range(3)} | {f"once {at}"}) for at in range(baskets)]


@pytest.mark.parametrize("min_count", [1, 2, 3, 40, 5000])
def test_many_rare_names_and_a_threshold_of_a_few_baskets(min_count):
    sites = deal(brute.as_baskets(long_tailed(random.Random(min_count), 20_000, 50_000)), 3)
    ours, leans = (simulate(sites, replace(private(min_count), protocol=name)).outcome for name in ("private", "lean"))
    assert digest(ours.lattice) == digest(leans.lattice)


def test_sketches_keep_nearly_all_rare_hashes_out_of_the_table(monkeypatch):
    peeled = counting_calls(monkeypatch, invertible_table, "peel")
    outcome = simulate(deal(brute.as_baskets(long_tailed(random.Random(0), 20_000, 50_000)), 3), private(20)).outcome
    assert len(peeled[-1][0]) < 1.3 * len(outcome.lattice.names) < 500


def test_sketched_pairs_give_the_same_answers(monkeypatch):
    monkeypatch.setattr(itemset_levels, "_FEW_PAIRS", 0)
    monkeypatch.setattr(itemset_levels, "_CANDIDATES_PER_OCCURRENCE", 0)
    searches = counting_calls(monkeypatch, itemset_levels, "HeavyHitters")
    for seed, sites, query in random_rounds(60):
        check(sites, query, seed=seed, share_work=bool(seed % 2))
    assert len(searches) > 50


def test_several_aggregators_share_a_large_level():
    rng, aggregators = random.Random(0), set()
    sites = {f"s{site}": [rng.sample(range(300), 4) for _ in range(400)] for site in range(5)}
    sites = {name: [list(map(str, basket)) for basket in baskets] for name, baskets in sites.items()}
    check(
        sites, private(2), tap=lambda _, send: aggregators.update(send.to) if send.message.kind is Kind.MASKED else None
    )
    assert len(aggregators) == 5


@pytest.mark.parametrize("sizes", [[5], [5, 5], [5, 5, 0], [0, 5, 0, 5], [0, 0, 7], [0, 0, 0]])
def test_needs_three_sites_with_baskets_and_sums_nothing_else_without_them(sizes):
    sites, steps = {f"shop{site}": [["tea"]] * size for site, size in enumerate(sizes)}, set()
    with pytest.raises(InputError, match="at least three sites with baskets") as refusal:
        simulate(as_sites(sites), private(1), tap=lambda _, send: steps.add((send.message.kind, send.message.step)))
    assert "shop" not in str(refusal.value)
    assert steps <= {(Kind.SEED, 0), (Kind.MASKED, 1)}


@pytest.mark.parametrize(
    ("sizes", "since", "advice"),
    [
        ([5, 5], 0, "Add a site."),
        ([5, 5, 0], None, "Give more of the sites baskets."),
        ([5, 5, 1], 2, "Give more of the sites baskets, or widen the time window."),
    ],
)
def test_too_few_sites_get_only_advice_that_can_help(sizes, since, advice):
    sites = as_sites({f"shop{site}": [["tea"]] * size for site, size in enumerate(sizes)})
    timed = {name: replace(baskets, times=np.arange(len(baskets))) for name, baskets in sites.items()}
    with pytest.raises(InputError) as refusal:
        simulate(timed, private(1, since=since))
    assert str(refusal.value).endswith(f"totals. {advice}")


def test_by_site_is_refused_before_anything_is_sent():
    with pytest.raises(InputError, match="--by-site"):
        simulate(as_sites({name: [["tea"]] for name in "abc"}), private(1, by_site=True), tap=pytest.fail)


def test_too_many_keys_are_refused_by_the_limit(monkeypatch):
    monkeypatch.setattr(heavy_hitters, "_MAX_SKETCH_CELLS", 5000)
    with pytest.raises(LimitError, match="Raise the support"):
        simulate(deal(brute.as_baskets(long_tailed(random.Random(0), 5000, 50_000)), 3), private(1))


def test_reference_answers(shared_data):
    rows = [row for row in expected_rows(shared_data) if row["itemsets"] < 300_000]
    baskets = {file: read(shared_data / file).baskets for file in {row["file"] for row in rows}}
    for index, row in enumerate(rows):
        sites = deal(baskets[row["file"]], 3 + index % 3, ("stratified", "contiguous")[index % 2])
        outcome = simulate(sites, private(row["min_count"], target=row["target"])).outcome
        assert totals(Result.of_round(outcome, 0.0)) == expected_totals(row), row
    assert len(rows) > 20
