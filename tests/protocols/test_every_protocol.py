"""What every protocol must do, whatever it sends."""

import random
from dataclasses import replace
from fractions import Fraction
from functools import partial

import brute
import pytest
from meshes import (
    answer_of,
    as_sites,
    check_malformed_messages_are_blamed,
    failure_with_damage,
    pooled,
    random_query,
    random_sites,
    right_answer,
    rows_of,
    run_with_faults,
    sends_of,
)

from peerd.errors import Code
from peerd.mesh.local import feed, throwaway_mesh
from peerd.mesh.network import Network
from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.messages import Kind
from peerd.protocols.core.round import Round
from peerd.protocols.registry import PROTOCOLS

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
open_protocols = pytest.mark.parametrize("protocol", [name for name in PROTOCOLS if name != "private"])
ANY_ORDER = Network(jitter_seconds=5)


def random_round(protocol, seed):
    rng = random.Random(seed)
    sites = random_sites(rng, protocol)
    return sites, random_query(rng, sites, protocol)


def traffic(outcome):
    return [(site.name, site.bytes_sent, site.messages_sent, site.counts_sent) for site in outcome.sites]


@every_protocol
def test_agrees_with_the_brute_force(protocol):
    for seed in range(250):
        sites, query = random_round(protocol, seed)
        run = simulate(as_sites(sites), query, ANY_ORDER, seed=seed, share_work=False)
        assert answer_of(run.outcomes[seed % len(sites)]) == right_answer(sites, query), f"seed {seed}"


@every_protocol
def test_faults_give_the_right_answer_or_name_a_crashed_site(protocol):
    finished = [run_with_faults(protocol, seed) for seed in range(60)]
    assert any(finished)
    assert not all(finished)


@every_protocol
def test_traffic_depends_neither_on_shared_work_nor_on_the_order_of_messages(protocol):
    for seed in range(30):
        sites, query = random_round(protocol, seed)
        shared = simulate(as_sites(sites), query)
        apart = simulate(as_sites(sites), query, ANY_ORDER, share_work=False)
        assert traffic(shared.outcome) == traffic(apart.outcome), f"seed {seed}"
        assert shared.round_trips == apart.round_trips, f"seed {seed}"
        assert answer_of(shared.outcome) == right_answer(sites, query), f"seed {seed}"


@open_protocols
def test_by_site_gives_the_starter_each_sites_own_counts(protocol):
    for seed in range(15):
        sites, query = random_round(protocol, seed)
        run = simulate(as_sites(sites), replace(query, by_site=True))
        rows = list(rows_of(run.outcome.lattice))
        for name, levels in zip(sorted(sites), run.outcome.site_counts, strict=True):
            own = brute.all_counts(sites[name])
            assert [count for level in levels for count in level.tolist()] == [own[row] for row in rows]
        assert all(outcome.site_counts is None for outcome in run.outcomes[1:])


def damaged(rng, payload):
    at = rng.randrange(len(payload) + 1)
    return rng.choice(
        [
            payload[:at],
            payload + rng.randbytes(rng.randint(1, 9)),
            payload[:at] + rng.randbytes(1) + payload[at + 1 :],
            payload[:at] + bytes([rng.randrange(4)]) + payload[at + 1 :],
            payload[:at] + b"\xff" * rng.choice([3, 4, 7, 12]) + b"\x0f" + payload[at:],
            rng.randbytes(rng.randint(1, 40)),
        ]
    )


@every_protocol
def test_a_malformed_message_fails_the_round_in_exactly_its_senders_name(protocol):
    assert sum(check_malformed_messages_are_blamed(*random_round(protocol, seed)) for seed in range(4)) > 30


@every_protocol
def test_a_site_that_rejects_a_damaged_message_blames_its_sender(protocol, monkeypatch):
    """Damage may also give a well-formed message. It is accepted, and a later failure cannot be traced to it."""
    running, rejected = [], 0
    monkeypatch.setattr(Round, "advance", lambda self, advance=Round.advance: running.append(self) or advance(self))
    for seed in range(300):
        rng = random.Random(seed)
        sites, query = random_round(protocol, seed // 10)
        if not (sends := sends_of(sites, query)):
            continue
        victim = rng.randrange(len(sends))
        error = failure_with_damage(sites, query, victim, partial(damaged, rng))
        if not error or error.code is Code.STUCK:
            continue
        (sender, send), names = sends[victim], sorted(sites)
        me, last = running[-1].participant.me, running[-1].taken[-1]
        same_step = (last.kind, last.step) == (send.message.kind, send.message.step)
        if same_step and me in send.to and sender in last.senders:
            rejected += 1
            # A masked vector has no wrong value of its own: only the sum of them all can be wrong.
            summed = last.kind is Kind.MASKED and ("add up" in error.cause or "cancel" in error.cause)
            suspects = [names[site] for site in last.senders] if summed else [names[sender]]
            assert (error.site, error.code) == (" or ".join(suspects), Code.BAD_MESSAGE), f"seed {seed}: {error}"
    assert rejected > 150


@pytest.fixture(scope="module")
def daemons():
    rng = random.Random(5)
    sites = {"east": brute.random_baskets(rng, 400), "north": brute.random_baskets(rng, 150), "void": []}
    sites["west"] = [[*basket, "crème"] for basket in rng.sample(pooled(sites), 200)]
    with throwaway_mesh(sites) as mesh:
        feed(mesh, as_sites(sites))
        yield sites, mesh["east"].client


@every_protocol
def test_daemons_send_exactly_what_the_simulator_counts(protocol, daemons):
    sites, client = daemons
    for query in (
        Query(Threshold(Fraction(1, 10)), protocol=protocol),
        Query(Threshold(40), "closed", 3, protocol, by_site=protocol != "private"),
    ):
        real = client.mine(query).outcome
        assert answer_of(real) == right_answer(sites, query)
        # A private round hashes names with a fresh salt, so no two send quite the same.
        if protocol != "private":
            assert traffic(real) == traffic(simulate(as_sites(sites), query).outcome)
