"""A round ends in the exact answer, or in a failure that names the site and the cause."""

import signal
import subprocess
import time
from dataclasses import replace

import brute
import pytest
from meshes import pooled
from real_mesh import PEERD, found, in_background, query, shops, wait_until
from relay import Relay
from rigged_daemon import is_held, rig

from peerd.errors import Code, LimitError, PeerdError, RoundError
from peerd.site import limits

SHOPS = shops("abc")
RIGHT = brute.itemsets(pooled(SHOPS), 36)
SHORT_PATIENCE = 4


@pytest.fixture
def mesh(rigged):
    """After each fault, the mesh must mine again once the sites are back."""
    rigged.change_settings({"patience_seconds": 15})
    yield rigged
    for site in rigged.values():
        rig(site, "")
        site.thaw()
    rigged.start()
    wait_until(lambda: not any(site.running() for site in rigged.values()))
    assert found(mine(rigged["b"])) == RIGHT


def mine(site, **options):
    return site.mine(36, protocol="fdm", **options)


def held_round(mesh, at, starter="a"):
    rig(mesh[at], "hold")
    answer = in_background(mine, mesh[starter])
    wait_until(lambda: is_held(mesh[at]))
    return answer


def blamed_at(site):
    wait_until(lambda: site.last_round().failure)
    assert not site.running()
    return site.last_round().failure


def test_a_frozen_site_fails_the_round_within_the_stated_time(mesh):
    answer = held_round(mesh, "c")
    mesh["c"].freeze()
    began = time.monotonic()
    with pytest.raises(RoundError, match=r"at site c: it does not answer.* --without c"):
        answer.result()
    assert 10 < time.monotonic() - began < 30
    assert found(mine(mesh["b"], without=["c"])) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 36)
    assert mesh["b"].audited_rounds()[-2].failure.site == "c"
    mesh["c"].thaw()
    assert blamed_at(mesh["c"]).site == "c"


def test_a_killed_site_fails_the_round_everywhere(mesh):
    mesh.change_settings({"patience_seconds": SHORT_PATIENCE})
    answer = held_round(mesh, "c")
    mesh["c"].kill()
    with pytest.raises(RoundError, match="at site c: it is not running"):
        answer.result()
    assert blamed_at(mesh["b"]).site == "c"
    with pytest.raises(RoundError, match="at site c: it is not running"):
        mine(mesh["b"])
    mesh.start()
    assert "died in mid-round" in mesh["c"].last_round().failure.cause


def test_without_is_advised_only_where_it_would_work(mesh):
    def advice(**options):
        with pytest.raises(RoundError, match="at site c") as failure:
            mesh["a"].mine(36, **options)
        assert failure.value.code is Code.UNREACHABLE
        return failure.value.advice

    mesh.change_settings({"patience_seconds": 2})
    mesh["c"].kill()
    assert advice().endswith("or with --without c.")
    assert advice(protocol="private") == "Mine again when it is back."
    mesh["b"].home.change_settings({"policy.allow_without": False})
    assert advice() == "Mine again when it is back."
    mesh["b"].home.change_settings({"policy.allow_without": True})


def test_the_starters_death_fails_the_round_at_the_others(mesh):
    mesh.change_settings({"patience_seconds": SHORT_PATIENCE})
    answer = held_round(mesh, "c")
    mesh["a"].kill()
    with pytest.raises(PeerdError, match="the daemon of a stopped"):
        answer.result()
    assert blamed_at(mesh["b"]).site == blamed_at(mesh["c"]).site == "a"


@pytest.mark.parametrize(("end", "cause"), [("kill", "it has restarted"), ("stop", "its daemon was stopped")])
def test_a_site_that_restarts_fails_the_round(mesh, end, cause):
    answer = held_round(mesh, "c")
    getattr(mesh["c"], end)()
    mesh.start()
    with pytest.raises(RoundError, match=f"at site c: {cause}"):
        answer.result()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_command_cancels_the_round_everywhere(mesh, how):
    rig(mesh["c"], "hold")
    arguments = ["mine", "--home", mesh["a"].home.folder, "--min-count", "36", "--protocol", "fdm"]
    with subprocess.Popen([*PEERD, *arguments], stderr=subprocess.PIPE, text=True) as command:
        wait_until(lambda: is_held(mesh["c"]))
        command.send_signal(how)
        assert "Traceback" not in command.stderr.read()
    assert all("cancelled" in blamed_at(site).cause for site in mesh.values())


def test_cancelled_rounds_leave_no_thread(mesh):
    def threads():
        return sum(site.threads() for site in mesh.values())

    rig(mesh["c"], "crash")
    before = threads()
    for _ in range(20):
        with pytest.raises(RoundError, match="at site c: it met an unexpected ZeroDivisionError"):
            mine(mesh["a"])
    # gRPC's own pool may grow by a few.
    wait_until(lambda: threads() < before + 15)
    assert "ZeroDivisionError" in next(line for line in mesh["c"].log() if "traceback" in line)["traceback"]


def test_a_cancelled_round_gives_its_memory_back(mesh):
    """At level 2, `cd` holds 12 million counts and their message."""
    mesh.ingest(
        {name: [[str(item) for item in range(first, first + 5)] for first in range(5000)] for name in mesh}, "wide"
    )
    mesh["a"].mine(3, "wide", max_len=1)
    before = mesh["b"].resident_bytes()
    rig(mesh["c"], "hold at step 2")

    def cancel_when_large(_):
        wait_until(lambda: mesh["b"].resident_bytes() > before + (10 << 20))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mesh["a"].client.mine(query(3, protocol="cd"), "wide", cancel_when_large)
    wait_until(lambda: not mesh["b"].running() and mesh["b"].resident_bytes() < before + (10 << 20))


def test_a_garbled_message_fails_the_round_in_its_senders_name(mesh):
    rig(mesh["c"], "garble")
    with pytest.raises(RoundError, match="at site c: it sent a bad message"):
        mine(mesh["a"])


def test_a_message_that_never_comes_is_no_hang(mesh):
    mesh.change_settings({"patience_seconds": SHORT_PATIENCE})
    rig(mesh["b"], "swallow")
    with pytest.raises(RoundError, match=r"at site b( or c)?: the round is stuck"):
        mine(mesh["a"])


def test_a_slow_site_is_waited_for_and_an_ingest_does_not_change_its_round(mesh):
    mesh.change_settings({"patience_seconds": SHORT_PATIENCE})
    mesh.ingest(SHOPS, "growing")
    rig(mesh["c"], "hold")
    answer = in_background(mine, mesh["a"], dataset="growing")
    wait_until(lambda: is_held(mesh["c"]))
    mesh["c"].ingest([["tea", "figs"]] * 50, "growing")
    mesh["b"].ingest([], "growing", replace=True)
    assert [one.starter for one in mesh["b"].running()] == ["a"]
    time.sleep(SHORT_PATIENCE + 5)
    rig(mesh["c"], "")
    assert found(answer.result()) == RIGHT
    grown = SHOPS["a"] + SHOPS["c"] + [["tea", "figs"]] * 50
    assert found(mine(mesh["a"], dataset="growing")) == brute.itemsets(grown, 36)


def test_rounds_queue_up_to_the_cap(mesh):
    rig(mesh["c"], "hold")
    answers = []
    for _ in range(limits.MAX_ROUNDS_STARTED + limits.MAX_ROUNDS_QUEUED):
        answers.append(in_background(mesh["a"].mine, 300, protocol="cd"))
    wait_until(lambda: len(mesh["a"].running()) == len(answers))
    assert sum(one.queued for one in mesh["a"].running()) == limits.MAX_ROUNDS_QUEUED
    with pytest.raises(LimitError, match="queued"):
        mine(mesh["a"])
    rig(mesh["c"], "")
    assert all(found(answer.result()) == brute.itemsets(pooled(SHOPS), 300) for answer in answers)


def test_removing_a_member_ends_its_running_round(mesh):
    answer = held_round(mesh, "b")
    mesh["a"].home.untrust(["c"])
    with pytest.raises(RoundError, match=r"removed from the members of a|does not trust c"):
        answer.result()
    mesh.exchange_cards()


@pytest.fixture
def relay(mesh):
    relay = Relay(mesh["c"].address)
    mesh["c"].home.move(relay.address)
    mesh.exchange_cards()
    yield relay
    mesh["c"].home.move(mesh["c"].address)
    mesh.exchange_cards()
    relay.close()


def test_dropped_connections_are_ridden_out(mesh, relay):
    for relay.drop_after_bytes in range(6000, 7000, 200):
        assert found(mine(mesh["a"])) == found(mine(mesh["c"])) == RIGHT
    assert relay.dropped >= 5


def test_two_sites_that_lose_each_other_but_not_the_starter_fail_the_round(mesh, relay):
    mesh.change_settings({"patience_seconds": SHORT_PATIENCE})
    mesh["a"].home.trust([replace(mesh["c"].home.card(), address=mesh["c"].address)])
    relay.flowing.clear()
    with pytest.raises(RoundError, match=r"at site c: it does not answer.*So says b"):
        mine(mesh["a"])


def test_a_short_partition_is_ridden_out(mesh, relay):
    answer = held_round(mesh, "b")
    relay.flowing.clear()
    rig(mesh["b"], "")
    time.sleep(6)
    assert not answer.done()
    relay.flowing.set()
    assert found(answer.result()) == RIGHT
