"""Rounds on a healthy mesh of real daemons."""

import json
import random
import warnings
from dataclasses import replace
from fractions import Fraction
from math import ceil

import brute
import numpy as np
import pytest
from answers import itemsets_of
from meshes import pooled
from real_mesh import RealMesh, found, in_background, query, shops

import peerd
from peerd.errors import InputError, PeerdError, RoundError
from peerd.mesh.simulator import simulate
from peerd.mining.baskets import Baskets
from peerd.mining.query import TARGETS
from peerd.mining.rows import Rows
from peerd.protocols.registry import PROTOCOLS
from peerd.records.datasets import DropRequest
from peerd.wire.chunks import CHUNK_BYTES

SHOPS = shops("abc")


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("mesh"), "abc") as mesh:
        mesh.ingest(SHOPS)
        yield mesh


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_any_site_starts_and_every_site_holds_the_pooled_answer(mesh, protocol):
    rng = random.Random(protocol)
    for starter, target in zip(mesh, TARGETS, strict=True):
        least_size = int(protocol == "private")
        lists = {name: brute.random_baskets(rng, rng.choice([least_size, 7, 40, 60])) for name in "ab"}
        lists["c"] = brute.random_baskets(rng, 30, names="efghijkl")
        mesh.ingest(lists, "random")
        share = Fraction(rng.randint(1, 8), 20)
        answered = mesh[starter].mine(share, "random", protocol=protocol, target=target)
        right = brute.itemsets(pooled(lists), ceil(share * len(pooled(lists))), target)
        assert found(answered) == right
        for site in mesh.values():
            stored = site.client.result()
            assert (stored.outcome.round_id, found(stored)) == (answered.outcome.round_id, right)


@pytest.mark.parametrize("protocol", [name for name in PROTOCOLS if name != "private"])
def test_traffic_is_what_the_simulator_says_and_what_each_site_audits(mesh, protocol):
    simulated = simulate({name: brute.as_baskets(lists) for name, lists in SHOPS.items()}, query(36, protocol=protocol))
    real = mesh["a"].mine(36, protocol=protocol).outcome.sites
    assert [replace(site, snapshot=0) for site in real] == list(simulated.outcome.sites)
    for figures in real:
        assert mesh[figures.name].client.result().outcome.sites == real
        sent = mesh[figures.name].last_round().sent
        assert (sum(one.size for one in sent), sum(one.messages for one in sent)) == (
            figures.bytes_sent,
            figures.messages_sent,
        )


def test_a_message_of_many_chunks_arrives(mesh):
    names = [f"{number:05}{random.Random(number).randbytes(1000).hex()}" for number in range(2500)]
    baskets = Baskets(Rows(np.arange(len(names) + 1), np.arange(len(names), dtype=np.uint32)), names)
    mesh.ingest(dict.fromkeys(mesh, baskets), "wordy")
    answered = mesh["a"].mine(3, "wordy", protocol="cd", max_len=1)
    assert answered.outcome.sites[1].bytes_sent > 8 * CHUNK_BYTES
    assert found(answered) == found(mesh["c"].client.result()) == {frozenset([name]): 3 for name in names}


def test_progress_comes_level_by_level(mesh):
    levels = []
    answered = mesh["b"].client.mine(query(36, protocol="fdm"), on_progress=levels.append)
    assert [level.level for level in levels] == list(range(1, len(levels) + 1))
    assert sum(level.frequent for level in levels) == len(found(answered))


def test_a_site_without_the_data_set_fails_the_round_by_name(mesh):
    mesh.ingest({"a": SHOPS["a"], "b": SHOPS["b"]}, "partial")
    for starter in "ac":
        with pytest.raises(RoundError, match="at site c: it has no data set 'partial'"):
            mesh[starter].mine(20, "partial")
    mesh["c"].ingest([], "partial")
    assert found(mesh["a"].mine(20, "partial")) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 20)


def test_a_data_set_whose_last_ingest_is_dropped_does_not_count_as_empty(mesh):
    mesh.ingest(SHOPS, "emptied")
    mesh["b"].ingest(replace(brute.as_baskets(SHOPS["b"]), times=np.arange(120)), "emptied", replace=True)
    [ingest] = next(dataset.ingests for dataset in mesh["c"].client.datasets() if dataset.name == "emptied")
    for name, what in [("c", {"ingest": ingest.number}), ("b", {"baskets_before": 120})]:
        assert mesh[name].client.drop(DropRequest(dataset="emptied", **what)).baskets == 120
        with pytest.raises(RoundError, match=f"at site {name}: it has no data set 'emptied'"):
            mesh[name].mine(20, "emptied")


def test_the_latest_result_says_when_a_later_round_has_failed(mesh, monkeypatch, tmp_path):
    monkeypatch.chdir(mesh["a"].home.folder)
    monkeypatch.setenv("PEERD_HOME", ".")
    connection = peerd.connect()
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="error", category=UserWarning):
        earlier = connection.mine(min_count=36).stats["round"]
        assert connection.results().stats["round"] == earlier
        with pytest.raises(RoundError):
            connection.mine("absent", min_count=36)
        connection.results(earlier)
    with pytest.warns(UserWarning, match=f"has failed, so this is the earlier round {earlier}"):
        assert itemsets_of(connection.results()) == brute.itemsets(pooled(SHOPS), 36)


def test_no_baskets_at_all_is_bad_input(mesh):
    mesh.ingest({name: [] for name in mesh}, "nothing")
    with pytest.raises(InputError, match="no baskets"):
        mesh["a"].mine(1, "nothing")


def test_without_leaves_a_site_out_and_says_so(mesh):
    before = mesh["c"].client.audit()
    result = peerd.connect(mesh["a"].home.folder).mine(min_count=24, without="c")
    assert itemsets_of(result) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 24)
    assert result.stats["left_out"] == peerd.connect(mesh["b"].home.folder).results().stats["left_out"] == ["c"]
    assert mesh["c"].client.audit() == before
    assert found(mesh["a"].mine(12, without=["b", "c"])) == brute.itemsets(SHOPS["a"], 12)
    for name, words in [("a", "cannot leave itself out"), ("z", "the members are a, b, c")]:
        with pytest.raises(InputError, match=words):
            mesh["a"].mine(24, without=[name])


def test_rounds_started_at_once_from_every_site_all_finish(mesh):
    asked = [(least, in_background(mesh["abc"[least % 3]].mine, least)) for least in range(30, 48)]
    for least, answer in asked:
        assert found(answer.result()) == brute.itemsets(pooled(SHOPS), least)


def test_a_span_of_time_cuts_every_site(mesh):
    timed = {name: replace(brute.as_baskets(lists), times=np.arange(len(lists)) - 50) for name, lists in SHOPS.items()}
    mesh.ingest(timed, "timed")
    inside = pooled({name: lists[40:90] for name, lists in SHOPS.items()})
    assert found(mesh["a"].mine(15, "timed", since=-10, until=40)) == brute.itemsets(inside, 15)
    mesh["b"].ingest([["tea"]], "timed")
    with pytest.raises(InputError, match=r"at site b: .* 1 of 121 have none\. Ingest .* again, .*--time-column"):
        mesh["a"].mine(15, "timed", since=-10)


def test_the_asker_gets_its_own_labels_and_no_others(mesh):
    labels = {"a": {"tea": "Assam", "a's own": "rare"}, "b": {"tea": "Sencha", "milk": "Whole"}, "c": {}}
    mesh.ingest({name: replace(brute.as_baskets(SHOPS[name]), labels=labels[name]) for name in mesh}, "labelled")
    assert mesh["a"].mine(36, "labelled").labels == {"tea": "Assam"}
    assert mesh["b"].client.result().labels == labels["b"]
    assert mesh["c"].client.result().labels == {}


def test_by_site_gives_the_starter_alone_each_sites_counts(mesh):
    outcome = mesh["b"].mine(36, by_site=True).outcome
    for lists, counts in zip(SHOPS.values(), outcome.site_counts, strict=True):
        assert counts[0].tolist() == [sum(name in basket for basket in lists) for name in outcome.lattice.names]
    assert mesh["a"].client.result().outcome.site_counts is None


def test_baskets_and_results_survive_a_restart(mesh, tmp_path):
    first = mesh["a"].mine(36)
    mesh["a"].mine(100)
    assert mesh["a"].stop() == 0
    assert [site.bytes_sent is None for site in mesh["c"].client.result().outcome.sites] == [True, True, False]
    mesh["b"].kill()
    mesh.start()
    written = tmp_path / "itemsets.jsonl"
    assert mesh["b"].run("results", first.outcome.round_id, "--itemsets", written).returncode == 0
    rows = map(json.loads, written.read_text().splitlines())
    assert {frozenset(row["items"]): row["count"] for row in rows} == brute.itemsets(pooled(SHOPS), 36)
    assert found(mesh["a"].client.result()) == brute.itemsets(pooled(SHOPS), 100)
    assert found(mesh["c"].mine(36)) == found(first)
    with pytest.raises(PeerdError, match="no round 0000002a"):
        mesh["a"].client.result(42)
