"""What is particular to lean. test_every_protocol.py has the rest."""

import hashlib
import random
from dataclasses import replace
from fractions import Fraction
from functools import partial

import brute
import numpy as np
import pytest
from answers import expected_rows, expected_totals, totals
from meshes import (
    answer_of,
    as_sites,
    check_malformed_messages_are_blamed,
    pooled,
    random_query,
    random_sites,
    right_answer,
    rows_of,
)

from peerd import limits
from peerd.errors import LimitError, PeerdError, RoundError
from peerd.mesh.local import throwaway_mesh
from peerd.mesh.network import Network
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise import counter, local_counts
from peerd.mining.query import Query
from peerd.mining.rows import Rows, offsets_of
from peerd.mining.thresholds import Threshold
from peerd.protocols import lean
from peerd.protocols.core.messages import Kind, Message, Send
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.round import Round
from peerd.protocols.lean import candidate_order, key_coding
from peerd.protocols.lean.full_count import PlannedLevel
from peerd.protocols.lean.heuristics import Heuristics
from peerd.readers.read import read
from peerd.results.result import Result


class RandomHeuristics(Heuristics):
    """Makes each choice at random, and the same at every site."""

    def __init__(self, seed):
        self.seed = seed

    def rng_for(self, about):
        return random.Random(f"{self.seed} {about}")

    def plans(self, candidates, min_count):
        plans = []
        for _ in range(self.rng_for(candidates.length).choice([0, 0, 0, 1, 2, 9])):
            if len(candidates):
                plans.append(PlannedLevel.of(candidates, min_count))
                candidates = plans[-1].speculate()
        return plans

    def report_thresholds(self, roster):
        rng = self.rng_for("thresholds")
        return [rng.choice([min_count, rng.randint(1, min_count)]) for min_count in roster.local_min_counts]

    def polling_aggregators(self, rotation, candidates):
        return rotation.take(self.rng_for(len(candidates)).randint(1, rotation.sites))

    def full_count_aggregators(self, rotation, plans):
        return self.polling_aggregators(rotation, plans[0].candidates)


@pytest.fixture
def random_round(monkeypatch):
    mine = lean.mine

    def set_up(seed):
        rng = random.Random(seed)
        monkeypatch.setattr(lean, "mine", partial(mine, heuristics=RandomHeuristics(seed)))
        monkeypatch.setattr(candidate_order, "_MAX_SORTED", rng.choice([0, 10**6]))
        monkeypatch.setattr(local_counts, "_MOST_KEPT_COUNTS", rng.choice([0, 10**6]))
        sites = random_sites(rng)
        query = random_query(rng, sites, "lean")
        if seed % 2:
            query = Query(Threshold(max(1, len(pooled(sites)) // rng.randint(3, 12))))
        return sites, query

    return set_up


def patterned_sites(count, size):
    """Baskets of numbered items, made in Python so that they are the same everywhere."""
    rng = random.Random(7)
    patterns = [rng.sample(range(150), rng.randint(2, 7)) for _ in range(60)]

    def basket():
        return [str(item) for pattern in rng.sample(patterns, 2) for item in pattern if rng.random() < 0.85]

    return as_sites({f"s{site:03}": [basket() for _ in range(size)] for site in range(count)})


def mean_sent(outcome, figure):
    return sum(getattr(site, figure) for site in outcome.sites) / len(outcome.sites)


def test_no_heuristics_change_the_answer(random_round):
    for seed in range(300):
        sites, query = random_round(seed)
        run = simulate(as_sites(sites), query, Network(jitter_seconds=5), seed=seed, share_work=seed % 3 == 0)
        assert answer_of(run.outcomes[-1]) == right_answer(sites, query), f"seed {seed}"


def test_a_damaged_message_of_any_heuristics_fails_the_round_or_passes_for_a_sound_one(random_round):
    refused = 0
    for seed in range(400):
        rng = random.Random(seed)
        sites, query = random_round(seed // 4 * 2 + 1)

        def damage(_, send, rng=rng):
            if send.message.step < 2 or rng.random() > 0.15:
                return None
            payload = bytearray(send.message.payload)
            payload[rng.randrange(len(payload))] ^= 1 << rng.randrange(8)
            return replace(send, message=replace(send.message, payload=bytes(payload)))

        try:
            simulate(as_sites(sites), query, share_work=False, tap=damage)
        except RoundError:
            refused += 1
    assert refused > 100


def test_a_malformed_message_of_any_heuristics_is_blamed_on_its_sender(random_round):
    assert sum(check_malformed_messages_are_blamed(*random_round(seed)) for seed in range(1, 20, 2)) > 100


def test_only_itemsets_whose_subsets_are_all_generators_are_kept():
    for seed in range(60):
        sites = random_sites(random.Random(seed))
        baskets = pooled(sites)
        counts = {**brute.itemsets(baskets, 2), frozenset(): len(baskets)}
        generators = {items for items in counts if all(counts[items] < counts[items - {item}] for item in items)}
        wanted = {items for items in counts if items and all(items - {item} in generators for item in items)}
        assert rows_of(simulate(as_sites(sites), Query(Threshold(2))).outcome.lattice).keys() == wanted


def test_every_tier_and_platform_sends_the_same_bytes(tier):
    sent = hashlib.sha256()
    simulate(
        patterned_sites(4, 1500), Query(Threshold(Fraction(1, 200))), tap=lambda _, s: sent.update(s.message.payload)
    )
    assert sent.hexdigest()[:16] == "d1c966a055db0a27"


def test_a_name_that_is_frequent_at_no_site_is_never_sent(monkeypatch):
    written, write_names = set(), key_coding.write_names
    monkeypatch.setattr(key_coding, "write_names", lambda out, names: (written.update(names), write_names(out, names)))
    sites = {name: [["common", "almost"]] * 49 + [["common", name]] * 50 + [["rare"]] for name in ("north", "south")}
    simulate(as_sites(sites), Query(Threshold(Fraction(1, 2))))
    assert written == {"common", "north", "south"}


@pytest.mark.parametrize("minimum", [Fraction(1, 2), 4])
def test_a_site_that_refuses_its_threshold_sends_no_name(minimum):
    def refuse(threshold):
        raise PeerdError(f"refused {threshold}")

    held = counter.Counter(brute.as_baskets([["milk"]] * 4))
    site, sent = (
        Round(Participant(["a", "b"], 0, 0, Query(Threshold(minimum)), held, admit=refuse), lambda _: 0, 0),
        [],
    )
    site.deliver(1, Message(Kind.ROSTER, 0, bytes([4, 0])))
    with pytest.raises(PeerdError, match="refused 2"):
        sent.extend(site.advance())
    assert {step.message.kind for step in sent if isinstance(step, Send)} <= {Kind.ROSTER}


def test_the_aggregator_changes_and_a_site_sends_about_as_much_in_a_larger_mesh():
    def run(sites):
        aggregators = []
        outcome = simulate(
            patterned_sites(sites, 400),
            Query(Threshold(Fraction(1, 50))),
            tap=lambda sender, send: aggregators.append(sender) if send.message.kind is Kind.SUPPORT else None,
        ).outcome
        assert len(set(aggregators)) == len(aggregators) >= 3
        return outcome

    few, many = run(20), run(100)
    for figure in ("bytes_sent", "messages_sent"):
        assert mean_sent(many, figure) < 1.25 * mean_sent(few, figure)


def test_fifty_thousand_frequent_items_and_a_basket_of_ten_thousand():
    names = [str(item) for item in range(50_000)]
    twins = np.tile(np.arange(50_000, dtype=np.uint32), 3)
    plain = Rows(offsets_of(np.full(75_000, 2)), twins)
    long = Rows.concatenate([plain, Rows.of([range(10_000)])])
    outcome = simulate({"long": Baskets(long, names), "plain": Baskets(plain, names)}, Query(Threshold(6))).outcome
    assert totals(Result.of_round(outcome, 0.0)) == (75_000, 6 * 75_000 + 15_000, 100_000)


@pytest.mark.parametrize("limit", ["MAX_CANDIDATES_PER_LEVEL", "MAX_ITEMSETS_PER_LEVEL", "MAX_ITEMSETS_IN_MEMORY"])
def test_a_question_that_explodes_is_stopped_with_advice(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 100_000)
    all_but_one = [[str(item) for item in range(60) if item != missing] for missing in range(60)]
    with pytest.raises(LimitError, match=r"more than 100,000 .* Raise the support"):
        simulate(as_sites({"a": all_but_one[:30], "b": all_but_one[30:]}), Query(Threshold(2)))


@pytest.mark.parametrize(
    ("file", "sites", "support", "split"),
    [
        ("retail.dat", 8, "0.2%", "contiguous"),
        ("retail.dat", 3, "0.1%", "stratified"),
        ("T10I4D100K.dat", 8, "0.25%", "stratified"),
        ("groceries.csv", 4, "0.5%", "stratified"),
        ("mushroom.dat", 8, "20%", "stratified"),
    ],
)
def test_sends_at_most_half_of_what_the_papers_protocols_do(shared_data, file, sites, support, split):
    dealt = deal(read(shared_data / file).baskets, sites, split)
    sent = {
        protocol: mean_sent(
            simulate(dealt, Query(Threshold.read(support, None), protocol=protocol)).outcome, "bytes_sent"
        )
        for protocol in ("lean", "fdm", "darci")
    }
    assert sent["lean"] <= min(sent["fdm"], sent["darci"]) / 2


def test_four_daemons_give_the_reference_answers(shared_data):
    rows = [
        row
        for row in expected_rows(shared_data)
        if row["itemsets"] < 300_000 or (row["file"], row["min_count"]) == ("connect.dat", 13_512)
    ]
    assert len(rows) > 20
    with throwaway_mesh(["a", "b", "c", "d"]) as mesh:
        for number, file in enumerate(sorted({row["file"] for row in rows})):
            dealt = deal(read(shared_data / file).baskets, 4, "contiguous" if number % 2 else "stratified")
            for site, baskets in zip(mesh.values(), dealt.values(), strict=True):
                site.client.ingest([(file, baskets)], dataset=f"set{number}")
            for row in (row for row in rows if row["file"] == file):
                query = Query(Threshold(row["min_count"]), row["target"])
                outcome = mesh["a"].client.mine(query, dataset=f"set{number}").outcome
                assert totals(Result.of_round(outcome, 0.0)) == expected_totals(row), row
