"""What a site, or several together, can make of everything that a private round sends them."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

import brute
import numpy as np
import pytest
from meshes import as_sites, pooled

from peerd.errors import RoundError
from peerd.kernels import packing
from peerd.mesh.network import Network
from peerd.mesh.simulator import Simulator
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.messages import Kind
from peerd.protocols.private import invertible_table, itemset_levels, name_fragments
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.masks import Masks

MIN_COUNT = 12
RARE = [f"{letter * 2} rare drug {letter}" for letter in "qrstuv"]


def clinics(count, seed=0):
    """Each site has tastes of its own and a rare item, and the last has a frequent item to itself."""
    rng, sites = random.Random(seed), {}
    for site in range(count):
        tastes = [rng.random() ** 3 for _ in range(60)]
        baskets = [{f"item {item}" for item in rng.choices(range(60), tastes, k=5)} for _ in range(300)]
        for basket in baskets[:3]:
            basket.add(RARE[site])
        sites[f"s{site}"] = [sorted(basket) for basket in baskets]
    sites[f"s{count - 1}"] += [["speciality"]] * MIN_COUNT
    return sites


@dataclass
class Record:
    sends: list = field(default_factory=list)
    """(sender, receiver, message), in the order sent."""
    plain: dict = field(default_factory=dict)
    """(sender, aggregator, step): the values and the widths behind a masked vector."""
    unmasked: dict = field(default_factory=dict)
    """(aggregator, step): the totals that it saw."""
    outcomes: list = field(default_factory=list)

    def masked(self):
        return {(*route, sent.step): sent.payload for *route, sent in self.sends if sent.kind is Kind.MASKED}

    def plain_number(self, key):
        return number(packing.pack(*self.plain[key]).tobytes())


def number(payload):
    return int.from_bytes(payload, "little")


def record(sites, protocol="private", network=None, seed=0):
    seen, send, add_up = Record(), MaskedSums.send, MaskedSums.add_up

    def watched_send(sums, aggregator, values, widths):
        seen.plain[sums.participant.me, aggregator, sums.step] = values.copy(), widths
        return send(sums, aggregator, values, widths)

    def watched_add_up(sums, values, widths):
        words = yield from add_up(sums, values, widths)
        seen.unmasked[sums.participant.me, sums.step] = packing.unpack(words, widths).tolist()
        return words

    def tap(sender, step):
        seen.sends.extend((sender, receiver, step.message) for receiver in step.to)

    with pytest.MonkeyPatch.context() as patch, suppress(*([RoundError] if network else [])):
        patch.setattr(MaskedSums, "send", watched_send)
        patch.setattr(MaskedSums, "add_up", watched_add_up)
        query = Query(Threshold(MIN_COUNT), protocol=protocol)
        simulator = Simulator(as_sites(sites), query, network or Network(), seed=seed, tap=tap)
        simulator.run()
    seen.outcomes = simulator.outcomes
    return seen


def agrees_by_chance(one, other, size):
    """Whether two numbers of `size` bytes differ in half of their bits, give or take five standard deviations."""
    differing = ((one ^ other) % 256**size).bit_count()
    return abs(differing - 4 * size) <= 5 * (2 * size) ** 0.5


def rare_names_in(payloads):
    shifted = [(number(payload) >> bits).to_bytes(len(payload), "little") for payload in payloads for bits in range(8)]
    return [name for name in RARE if any(name[3:].encode() in payload for payload in shifted)]


def pair_counts(baskets, names):
    counts = Counter(pair for basket in baskets for pair in combinations(basket, 2))
    return [counts[min(pair), max(pair)] for pair in combinations(names, 2)]


def check_what_each_site_receives(sites):
    seen, pair_vectors = record(sites), 0
    for me in range(len(sites)):
        assert not rare_names_in([sent.payload for _, receiver, sent in seen.sends if receiver == me])
    for (sender, aggregator, step), payload in seen.masked().items():
        values, widths = seen.plain[sender, aggregator, step]
        own = pair_counts(sites[f"s{sender}"], seen.outcomes[0].lattice.names)
        if values.tolist() == own:
            pair_vectors += 1
            received = packing.unpack(np.frombuffer(payload + bytes(16 - len(payload) % 8), np.uint64), widths)
            # Within one width, since a wider field holds larger numbers whether masked or not.
            alike = widths == np.bincount(widths).argmax()
            correlation = np.corrcoef(received[alike], values[alike])[0, 1]
            assert abs(correlation) < 5 / alike.sum() ** 0.5, "a vector follows its sender's counts"
    assert pair_vectors == len(sites) - 1
    for key, payload in seen.masked().items():
        assert agrees_by_chance(number(payload), seen.plain_number(key), len(payload)), "a vector shows its bits"


@pytest.mark.parametrize("count", [3, 5])
def test_a_site_receives_no_rare_name_and_nothing_related_to_a_senders_counts(count):
    check_what_each_site_receives(clinics(count))


@pytest.mark.parametrize(("longest", "finding"), [(10**9, "follows its sender's counts"), (20, "shows its bits")])
def test_that_check_fails_when_masking_is_switched_off(monkeypatch, longest, finding):
    mask = Masks.mask

    def bare(masks, words, size, aggregator):
        return words.tobytes()[:size] if size <= longest else mask(masks, words, size, aggregator)

    monkeypatch.setattr(Masks, "mask", bare)
    with pytest.raises(AssertionError, match=finding):
        check_what_each_site_receives(clinics(3))


def test_that_search_finds_rare_names_where_they_do_travel():
    assert rare_names_in([sent.payload for *_, sent in record(clinics(3), "cd").sends]) == RARE[:3]


def test_the_aggregator_unmasks_the_frequent_names_and_no_other(monkeypatch):
    recovered, recover = [], name_fragments.recover
    monkeypatch.setattr(
        name_fragments, "recover", lambda *sums: recovered.append(recover(*sums)[0].tobytes()) or recover(*sums)
    )
    record(clinics(4))
    assert b"speciality" in recovered[-1]
    assert not rare_names_in(recovered)


@pytest.mark.parametrize("sketches_pairs", [False, True])
def test_nothing_that_shows_depends_on_which_site_holds_which_basket(monkeypatch, sketches_pairs):
    if sketches_pairs:
        monkeypatch.setattr(itemset_levels, "_FEW_PAIRS", 0)
        monkeypatch.setattr(itemset_levels, "_CANDIDATES_PER_OCCURRENCE", 0)

    def all_that_shows(sites):
        seen = record(sites)
        messages = {
            (*route, sent.kind, sent.step): len(sent.payload) if sent.kind is Kind.MASKED else sent.payload
            for *route, sent in seen.sends
        }
        return messages, seen.unmasked, [outcome.sites for outcome in seen.outcomes]

    # An empty site may be any of them, but how many there are shows to the starter.
    sites = {**clinics(4), "s4": []}
    baskets = random.Random(0).sample(pooled(sites), len(pooled(sites)))
    lopsided = {"s0": baskets[:1], "s1": [], "s2": baskets[1:2], "s3": baskets[2:-1], "s4": baskets[-1:]}
    even = {"s0": [], **{f"s{site + 1}": baskets[site::4] for site in range(4)}}
    shown = all_that_shows(sites)
    assert shown == all_that_shows(lopsided) == all_that_shows(even)
    assert all(site.baskets is None and site.snapshot is None for figures in shown[2] for site in figures)


def test_all_sites_but_two_together_cannot_take_the_mask_off_either(monkeypatch):
    keys, make = {}, Masks.__init__
    monkeypatch.setattr(Masks, "__init__", lambda masks, me, own: make(masks, me, keys.setdefault(me, own)))
    seen = record(clinics(5))
    monkeypatch.undo()
    victim, other = 3, 4
    of_the_three = Masks(victim, {site: key for site, key in keys[victim].items() if site != other})
    of_all_four = Masks(victim, keys[victim])
    vectors = [(key, payload) for key, payload in seen.masked().items() if key[0] == victim and key[1] != other]
    for key, payload in vectors:
        size, plain = len(payload), seen.plain_number(key)
        by_three, by_four = (
            (number(payload) - number(masks.mask(np.zeros(size // 8 + 2, np.uint64), size, key[1]))) % 256**size
            for masks in (of_the_three, of_all_four)
        )
        assert by_four == plain
        assert agrees_by_chance(by_three, plain, size)
    assert len(vectors) > 7


def test_no_stretch_of_a_stream_masks_twice_in_a_round_its_retries_or_the_next(monkeypatch):
    monkeypatch.setattr(invertible_table, "cells_for", lambda _: invertible_table.QUARTERS)
    bad_network, stretches = Network(loss=0.3, duplication=0.5, jitter_seconds=1), Counter()
    for seed in range(2):
        seen = record(clinics(3), network=bad_network, seed=seed)
        assert all(seen.outcomes)
        assert len(seen.masked()) == sum(sent.kind is Kind.MASKED for *_, sent in seen.sends) > 24
        for key, payload in seen.masked().items():
            size = len(payload)
            mask = ((number(payload) - seen.plain_number(key)) % 256**size).to_bytes(size, "little")
            stretches.update(mask[at : at + 8] for at in range(size - 7))
    assert stretches.total() > 20_000
    assert max(stretches.values()) == 1


def test_a_site_lost_at_any_point_unmasks_nothing():
    rng = random.Random(0)
    sites = {f"s{site}": brute.random_baskets(rng, 40) for site in range(4)}
    whole, partial_sums = record(sites), 0
    for calls in range(sum(sender == 2 for sender, *_ in whole.sends)):
        seen = record(sites, network=Network(crashes={"s2": calls}))
        assert not seen.outcomes[0]
        # Nobody makes up for the loss, as by handing over a seed.
        assert set(seen.sends) <= set(whole.sends)
        masked = seen.masked()
        for aggregator, step in {key[1:] for key in masked} - seen.unmasked.keys():
            reported_baskets = [key for key in masked if key[1:] == (aggregator, step) and key[0] != 2]
            if aggregator != 2:
                summed, plain = (
                    sum(number(masked[key]) for key in reported_baskets),
                    sum(map(seen.plain_number, reported_baskets)),
                )
                assert agrees_by_chance(summed, plain, len(masked[reported_baskets[0]]))
                partial_sums += 1
    assert partial_sums > 5
