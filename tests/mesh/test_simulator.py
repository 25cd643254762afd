from dataclasses import replace

import numpy as np
import pytest
from meshes import answer_of, as_sites

from peerd.errors import Code, InputError, LimitError, RoundError
from peerd.mesh.network import Network
from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import cd
from peerd.protocols.core.messages import Kind, Receive
from peerd.wire.codec import message_bytes, start_bytes

SITES = as_sites({"east": ["ab", "ab"], "north": ["ab", "b"], "west": ["a"]})
QUERY = Query(Threshold(3), protocol="cd")


def test_time_on_a_fast_link_is_the_chain_of_latencies():
    # Start, sizes, roster, two levels, digests and verdict.
    run = simulate(SITES, QUERY, Network(latency_seconds=1, bits_per_second=1e12))
    assert (run.round_trips, run.seconds) == (3.5, pytest.approx(7))


def test_time_on_a_slow_link_is_the_bytes():
    two = {name: SITES[name] for name in ("east", "north")}
    query, link = replace(QUERY, max_len=1), Network(latency_seconds=0, bits_per_second=8)
    sizes = {0: [start_bytes(query, list(two))], 1: []}
    run = simulate(two, query, link, tap=lambda sender, send: sizes[sender].append(message_bytes(send.message)))
    (start, roster, _, verdict), (size, counts, digest) = sizes.values()
    # The two sites' counts cross, and are equally long.
    assert run.seconds == pytest.approx(start + size + roster + counts + digest + verdict)


def test_a_seed_replays_its_schedule_and_retries_cost_time_but_no_bytes():
    bad = Network(jitter_seconds=1, loss=0.3, duplication=0.3)
    first, again, other = (simulate(SITES, QUERY, bad, seed=seed) for seed in (1, 1, 2))
    plain = simulate(SITES, QUERY)
    assert plain.seconds < first.seconds == again.seconds != other.seconds
    assert first.outcome.sites == plain.outcome.sites


@pytest.mark.parametrize("name", SITES)
@pytest.mark.parametrize("calls", range(6))
def test_a_crash_at_any_point_fails_the_round_by_name(name, calls):
    with pytest.raises(RoundError, match=f"at site {name}: it stopped answering"):
        simulate(SITES, QUERY, Network(crashes={name: calls}))


def test_a_dead_link_fails_the_round():
    with pytest.raises(RoundError, match="at site north: east cannot reach it"):
        simulate(SITES, QUERY, Network(loss=1))


def test_sites_that_wait_for_each_other_are_reported_as_a_hang(monkeypatch):
    def mine(participant, roster):
        yield Receive(participant.others, Kind.SUPPORT, 0)

    monkeypatch.setattr(cd, "mine", mine)
    with pytest.raises(RoundError) as failure:
        simulate(SITES, QUERY)
    assert failure.value.code is Code.STUCK


def test_too_many_sites_for_an_all_to_all_protocol_are_refused():
    with pytest.raises(LimitError, match="at most 1,000 sites"):
        simulate(dict.fromkeys(map(str, range(1001)), SITES["east"]), QUERY)


def test_baskets_outside_the_time_window_are_left_out():
    timed = {name: replace(baskets, times=np.arange(len(baskets))) for name, baskets in SITES.items()}
    outcome = simulate(timed, replace(QUERY, threshold=Threshold(1), since=1)).outcome
    assert answer_of(outcome) == {frozenset("a"): 1, frozenset("b"): 2, frozenset("ab"): 1}


@pytest.mark.parametrize("link", [{"bits_per_second": 0}, {"latency_seconds": float("nan")}, {"loss": 2}])
def test_an_impossible_link_is_refused(link):
    with pytest.raises(InputError):
        Network(**link)
