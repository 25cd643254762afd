"""A member that is away: waiting for it, and its fetching of what it missed."""

import random

import brute
import pytest
from answers import itemsets_of
from meshes import pooled
from real_mesh import in_background, shops, wait_until
from rigged_daemon import is_held, rig
from wards import analyst, at

import peerd
from peerd.errors import Code, RoundError

SHOPS = shops("abc")
WITHOUT_C = brute.itemsets(SHOPS["a"] + SHOPS["b"], 30)


@pytest.fixture
def mesh(rigged):
    rigged.start()
    rigged.change_settings({"patience_seconds": 3})
    settings = {site: site.home.settings_path.read_bytes() for site in rigged.values()}
    yield rigged
    for site, text in settings.items():
        site.home.settings_path.write_bytes(text)
        rig(site, "")


def connection(site):
    return peerd.connect(site.home.folder)


def test_waiting_for_a_member_leaves_one_failed_round_and_then_answers(mesh):
    mesh["c"].stop()
    before, notices = len(mesh["b"].audited_rounds()), []
    with pytest.raises(RoundError, match=r"site c: .* --wait has run out") as failure:
        connection(mesh["a"]).mine(min_count=30, wait=3, reporter=peerd.Reporter(on_notice=notices.append))
    assert (failure.value.code, len(notices)) == (Code.UNREACHABLE, 1)
    assert len(mesh["b"].audited_rounds()) == before + 1
    asking = in_background(
        connection(mesh["a"]).mine, min_count=30, wait="5m", reporter=peerd.Reporter(on_notice=notices.append)
    )
    wait_until(lambda: len(notices) == 2)
    mesh.start()
    assert itemsets_of(asking.result(60)) == brute.itemsets(pooled(SHOPS), 30)


@pytest.mark.parametrize("lost", "ca")
def test_waiting_runs_again_when_a_site_is_lost_in_mid_round(mesh, lost):
    rig(mesh["c"], "hold")
    asking = in_background(connection(mesh["a"]).mine, min_count=30, wait="5m")
    wait_until(lambda: is_held(mesh["c"]))
    mesh[lost].kill()
    rig(mesh["c"], "")
    mesh.start()
    assert itemsets_of(asking.result(60)) == brute.itemsets(pooled(SHOPS), 30)


def test_waiting_does_not_outlast_a_refusal(mesh):
    assert "no data set" in at(mesh["a"], "mine", "--min-count=3", "--dataset=absent", "--wait=1h", status=1)


def test_a_member_fetches_the_rounds_that_it_missed(mesh):
    first = connection(mesh["a"]).mine(min_count=30, without="c", by_site=True).stats["round"]
    second = connection(mesh["b"]).mine(min_count=50, without="c").stats["round"]
    assert connection(mesh["c"]).results().stats["round"] == second
    mesh["b"].stop()
    fetched = connection(mesh["c"]).results(first)
    assert (itemsets_of(fetched), fetched.stats["left_out"], fetched.site_counts) == (WITHOUT_C, ["c"], None)
    assert "by the member c" in at(mesh["a"], "audit", first)
    assert "fetched from the member a" in at(mesh["c"], "audit", first)
    mesh["a"].stop()
    assert [connection(mesh["c"]).results(name).stats["round"] for name in (first, None)] == [first, second]
    at(mesh["c"], "check")
    mesh.start()
    at(mesh["c"], "drop", "--round", second, "--yes")
    assert "no round" in at(mesh["c"], "results", second, status=1)
    assert second not in at(mesh["c"], "results")


def test_a_large_result_comes_in_pieces(mesh):
    rng = random.Random(0)
    for name in "ab":
        mesh[name].ingest([list(map(str, rng.sample(range(400), 20))) for _ in range(3000)], "large", replace=True)
    mined = connection(mesh["a"]).mine("large", min_count=5, max_len=3, without="c")
    assert len(mined) > 70_000
    assert connection(mesh["c"]).results().itemsets == mined.itemsets


@pytest.mark.parametrize(
    ("where", "change"),
    [
        ("ab", {"sharing": "private"}),
        ("c", {"sharing": "private"}),
        ("ab", {"policy.datasets": ["other"]}),
        ("ab", {"policy.askers": ["a", "b"]}),
        ("ab", {"policy.approve_every_round": True}),
    ],
)
def test_only_open_sites_fetch_and_only_what_the_policy_shares(mesh, where, change):
    missed = connection(mesh["a"]).mine(min_count=30, without="c").stats["round"]
    assert "no round" in at(analyst("ana", mesh["c"]), "results", missed, status=1)
    for name in where:
        mesh[name].home.change_settings(change)
    assert "no round" in at(mesh["c"], "results", missed, status=1)
