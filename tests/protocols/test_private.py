"""The private protocol's answers where they are hardest to get, and its refusals."""

import random
from collections import Counter as Tally
from dataclasses import replace

import brute
import numpy as np
import pytest
from answers import expected_rows, expected_totals, totals
from meshes import answer_of, as_sites, random_query, random_sites, right_answer, run_together

from peerd import limits
from peerd.errors import Code, InputError, LimitError, PeerdError, RoundError
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.mining.window import DAY
from peerd.protocols.core.closing import digest
from peerd.protocols.core.consent import Consent, Votes
from peerd.protocols.core.messages import Kind
from peerd.protocols.core.participant import Extent, Participant
from peerd.protocols.private import capacity, item_level, itemset_levels, lookup, masked_sums, union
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


def counting_calls(monkeypatch, module, name):
    results, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: results.append(function(*arguments)) or results[-1])
    return results


def participants(sites, query, fields):
    """`fields(me)` gives a site's other fields."""
    counters = [Counter(baskets) for baskets in as_sites(sites).values()]
    return [Participant(list(sites), me, 0, query, counter, **fields(me)) for me, counter in enumerate(counters)]


def always_look_up_pairs(monkeypatch):
    monkeypatch.setattr(itemset_levels, "_FEW_PAIRS", 0)
    monkeypatch.setattr(itemset_levels, "lookup_bits", lambda *_: 0)


@pytest.mark.parametrize("way", ["plain", "pairs looked up", "several committees and batches"])
def test_releases_exactly_what_the_rule_allows(monkeypatch, way):
    if way == "pairs looked up":
        always_look_up_pairs(monkeypatch)
    elif way != "plain":
        monkeypatch.setattr(masked_sums, "_BYTES_PER_AGGREGATOR", 2)
        monkeypatch.setattr(itemset_levels, "_CANDIDATES_PER_STEP", 11)
    seen, pair_lookups = Tally(), counting_calls(monkeypatch, itemset_levels, "passing_keys")
    for seed in range(100):
        rng = random.Random(f"{way} {seed}")
        sites = random_sites(rng, "private")
        query = replace(random_query(rng, sites, "private"), least_group=rng.choice([1, 2, 2, 2, 3]))
        query = replace(query, threshold=Threshold(rng.randint(1, 12))) if seed % 2 else query
        customers = {
            name: [rng.randrange(1 + len(own) // 6) for _ in own] for name, own in sites.items() if rng.random() < 0.6
        }
        right = right_answer(sites, query, customers)
        if right is None:
            with pytest.raises(InputError, match="too few baskets"):
                simulate(as_sites(sites, customers), query, seed=seed)
        else:
            run = simulate(as_sites(sites, customers), query, seed=seed, share_work=seed % 3 > 0)
            assert answer_of(run.outcomes[seed % len(sites)]) == right, f"seed {seed}"
        seen["refused"] += right is None
        seen["withheld"] += bool(right) and right != right_answer(sites, replace(query, least_group=0))
        seen["by customers"] += bool(right) and right != right_answer(sites, query)
    assert min(seen.values()) >= 3, seen
    assert bool(pair_lookups) == (way == "pairs looked up")


@pytest.mark.parametrize(("asked", "floors"), [(0, [0, 3, 1]), (0, [3, 0, 0]), (3, [1, 2, 0]), (2, [0, 0, 3])])
def test_the_highest_floor_holds(asked, floors):
    sites = {name: [["all", *(f"{k}" for k in range(1, 6) if at < k)] for at in range(6)] for name in "xy"}
    sites["z"] = [["all"]] * 6
    query = private(1, least_group=asked)
    for outcome in run_together(participants(sites, query, lambda me: {"least_group": floors[me]})):
        assert outcome.query.least_group == 3
        assert sorted(outcome.lattice.names) == ["3", "4", "5", "all"]
        assert answer_of(outcome) == brute.released(sites, 1, 3)


def test_ends_with_the_very_lattice_that_lean_does():
    for seed, sites, query in random_rounds(40):
        ours, leans = (simulate(as_sites(sites), replace(query, protocol=name)) for name in ("private", "lean"))
        assert digest(ours.outcome.lattice) == digest(leans.outcome.lattice), f"seed {seed}"


def test_names_of_any_length_and_script_come_back():
    spellings = ["a", "a\0", "a\0\0", "0", "007", "123456789", "1234567890", "日本語のなまえ", "🍞" * 9]
    spellings += ["x" * limits.MAX_ITEM_BYTES, "x" * (limits.MAX_ITEM_BYTES - 1) + "y"]
    sites = {f"s{site}": [[name] for name in spellings[site::2]] * (site + 1) for site in range(4)}
    assert sorted(check(sites, private(1)).lattice.names) == sorted(spellings)


@pytest.mark.parametrize("held", [["a", "c", ""], ["a", "a", "c"], ["a", "é", ""], ["ac", "", ""]])
def test_names_that_share_a_hash_are_never_taken_for_one(monkeypatch, held):
    def weak(names, salt, hash_names=item_level.hash_names):
        return hash_names(["a" if name in ("c", "é") else name for name in names], salt)

    monkeypatch.setattr(item_level, "hash_names", weak)
    with pytest.raises(PeerdError, match=r"share a hash.*sk again"):
        simulate(as_sites({site: [list(own)] for site, own in zip("xyz", held, strict=True)}), private(1))


def test_a_false_match_neither_shows_an_infrequent_name_nor_loses_a_frequent_one(monkeypatch):
    always_look_up_pairs(monkeypatch)
    tables = lookup._tables
    monkeypatch.setattr(lookup, "_tables", lambda *given: replace(tables(*given), widths=[1, tables(*given).widths[1]]))
    found, dropped = counting_calls(monkeypatch, union, "peel"), 0
    for seed, sites, query in random_rounds(25):
        found.clear()
        names = check(sites, query, seed=seed).lattice.names
        dropped += len(found[0]) - len(names)
    assert dropped > 3


def test_a_table_that_does_not_decode_is_retried_larger(monkeypatch):
    monkeypatch.setattr(union, "cells_for", lambda keys: keys // 16)
    peeled = counting_calls(monkeypatch, union, "peel")
    for seed, sites, query in random_rounds(15):
        check(sites, query, seed=seed)
    assert sum(keys is None for keys in peeled) > 10


def long_tailed(rng, baskets, names):
    return [list({f"n{int(names ** rng.random())}" for _ in range(3)} | {f"once {at}"}) for at in range(baskets)]


@pytest.mark.parametrize("min_count", [1, 2, 3, 40, 5000])
def test_many_rare_names_and_a_threshold_of_a_few_baskets(min_count):
    sites = deal(brute.as_baskets(long_tailed(random.Random(min_count), 20_000, 50_000)), 3)
    ours, leans = (simulate(sites, replace(private(min_count), protocol=name)).outcome for name in ("private", "lean"))
    assert digest(ours.lattice) == digest(leans.lattice)


def test_looked_up_pairs_give_the_same_answers_without_a_floor(monkeypatch):
    always_look_up_pairs(monkeypatch)
    lookups = counting_calls(monkeypatch, itemset_levels, "passing_keys")
    for seed, sites, query in random_rounds(30):
        check(sites, query, seed=seed, share_work=bool(seed % 2))
    assert len(lookups) > 25


def many_pairs():
    rng = random.Random(0)
    return {f"s{site}": [[str(item) for item in rng.sample(range(300), 4)] for _ in range(400)] for site in range(5)}


def test_a_site_with_too_many_pairs_to_list_has_them_all_tested(monkeypatch):
    always_look_up_pairs(monkeypatch)
    monkeypatch.setattr("peerd.mining.levelwise.local_counts._MOST_KEPT_COUNTS", 0)
    monkeypatch.setattr(limits, "MAX_ITEMSETS_PER_LEVEL", 2000)
    lookups, sites = counting_calls(monkeypatch, itemset_levels, "passing_keys"), many_pairs()
    assert len(check(sites, private(3)).lattice.levels) == 2
    assert not lookups


def test_several_committees_share_a_large_level():
    leaders = set()
    check(many_pairs(), private(3, least_group=1), tap=lambda _, send: leaders.update(send.to * (send.counts > 5000)))
    assert len(leaders) > 2


@pytest.mark.parametrize(
    ("floor", "meshes", "cause"),
    [
        (0, [[5, 5, 0], [0, 500, 5], [0, 0, 7], [0, 0, 0]], "at least three sites with baskets"),
        (10, [[10, 10, 9], [900, 900, 0], [1, 1, 1], [0, 0, 0]], "too few baskets"),
    ],
)
def test_small_sites_are_refused_alike_and_nothing_else_is_opened(floor, meshes, cause):
    shown = set()
    for sizes in meshes:
        sites = {f"shop{site}": [[f"tea {at}"] for at in range(size)] for site, size in enumerate(sizes)}
        seen = []

        def tap(sender, send, seen=seen):
            sent = send.message
            seen.append((sender, sent.kind, sent.payload if sent.kind is Kind.SUPPORT else len(sent.payload)))

        with pytest.raises(InputError, match=cause) as refusal:
            simulate(as_sites(sites), private(1, least_group=floor), tap=tap)
        assert "shop" not in str(refusal.value)
        assert sum(kind is Kind.SUPPORT for _, kind, _ in seen) == 2
        shown.add((str(refusal.value), *seen))
    assert len(shown) == 1


def test_small_sites_add_up_to_a_large_one():
    check({f"s{site}": [["tea"]] * size for site, size in enumerate([10, 10, 9, 1])}, private(1, least_group=10))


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


@pytest.mark.parametrize(
    ("limit", "advice"), [("_MAX_ROWS_AT_HELPER", "Raise the support"), ("_MAX_KEYS_AT_HELPER", "coarser items")]
)
def test_too_many_names_are_refused_by_the_limit(monkeypatch, limit, advice):
    monkeypatch.setattr(capacity, limit, 1000)
    with pytest.raises(LimitError, match=advice):
        simulate(deal(brute.as_baskets(long_tailed(random.Random(0), 5000, 50_000)), 3), private(1))


class Voter(Consent):
    def __init__(self, votes, error=None):
        self.votes, self.error, self.asked, self.settled = votes, error, None, None

    def cohorts(self):
        return [0, 7, 2**32 - 1]

    def vote(self, least_group, cohorts):
        self.asked = least_group, list(cohorts)
        return self.votes

    def settle(self, joint):
        self.settled = joint
        return self.error


TEA = {name: [["tea"]] * 3 for name in "vwxyz"}


def test_every_site_learns_the_and_of_each_vote():
    rng = random.Random(0)
    for _ in range(8):
        bits = [[rng.random() < 0.87 for _ in range(8)] for _ in TEA]
        voters = [Voter(Votes(own[:3], *own[3:])) for own in bits]
        run_together(participants(TEA, private(1), lambda me, of=voters: {"consent": of[me], "least_group": me % 3}))
        joint = [all(column) for column in zip(*bits, strict=True)]
        for voter in voters:
            assert (voter.asked, voter.settled) == ((2, [0, 7, 2**32 - 1]), Votes(joint[:3], *joint[3:]))


def test_without_consent_every_site_settles_and_none_reads_a_basket():
    voters = [Voter(Votes([True] * 3), PeerdError(f"{name} waits")) for name in TEA]
    sites = participants(TEA, private(1), lambda me: {"consent": voters[me], "admit": pytest.fail})
    with pytest.raises(PeerdError, match="x waits"):
        run_together(replace(site, counter=None, starter=2) for site in sites)
    assert all(voter.settled for voter in voters)


@pytest.mark.parametrize(("until", "is_late"), [(20.1, False), (20.9, False), (21, True)])
def test_lateness_shows_only_whole_days_and_comes_before_consent(until, is_late):
    voter, query = Voter(Votes([True] * 3)), private(1, since=DAY, until=int(until * DAY))
    ends = [int(days * DAY) for days in (30, 19.5, 30, 30, 30)]
    sites = participants(TEA, private(1), lambda me: {"consent": voter, "extent": Extent(ends[me], ends[me])})
    sites = [replace(site, query=query, now=99 * DAY) for site in sites]
    if is_late:
        with pytest.raises(RoundError, match="some site's data ends"):
            run_together(sites)
    else:
        assert not run_together(sites)[0].any_behind
    assert (voter.settled is None) == is_late


def test_a_product_table_for_other_items_fails_in_no_sites_name():
    with pytest.raises(RoundError, match="--product-key") as refusal:
        run_together(participants(TEA, private(1), lambda me: {"lacks_listed_items": lambda: me == 3}))
    assert (refusal.value.site, refusal.value.code) == ("(undisclosed)", Code.GRAINS_DIFFER)


def test_reference_answers(shared_data):
    rows = [row for row in expected_rows(shared_data) if row["itemsets"] < 300_000]
    baskets = {file: read(shared_data / file).baskets for file in {row["file"] for row in rows}}
    for index, row in enumerate(rows):
        sites = deal(baskets[row["file"]], 3 + index % 3, ("stratified", "contiguous")[index % 2])
        outcome = simulate(sites, private(row["min_count"], target=row["target"])).outcome
        assert totals(Result.of_round(outcome, 0.0)) == expected_totals(row), row
    assert len(rows) > 20
