"""The `memory` setting on real daemons, and the cache of counters."""

import gc
import random
import weakref
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import brute
import numpy as np
import pytest
from real_mesh import OPEN, RealMesh, found, in_background, shops

from peerd.errors import Code, PeerdError
from peerd.kernels.budget import Budget
from peerd.mesh.simulator import simulate
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise import chunks
from peerd.mining.query import Query
from peerd.mining.rows import Rows
from peerd.mining.selection import Selection
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.closing import digest
from peerd.readers.quest import Quest
from peerd.site.rounds.cache import CounterCache
from peerd.site.store.segments import Segment

SIZE = 240 * 10**6


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("mesh"), "ab", OPEN | {"memory": "240MB"}) as mesh:
        mesh.ingest(shops("ab"))
        yield mesh


def many_items(count):
    """Each item is in two baskets."""
    values = (np.arange(count)[:, None] + np.arange(2)) % count
    return Baskets(Rows(np.arange(count + 1) * 2, values.astype(np.uint32).ravel()), list(map(str, range(count))))


def dense():
    rng = random.Random(1)
    return [[f"i{item}" for item in range(60) if rng.random() < 0.7] for _ in range(300)]


@pytest.mark.parametrize(("make", "least", "protocol"), [(lambda: many_items(20_000), 2, "cd"), (dense, 20, "lean")])
def test_a_question_that_needs_more_fails_by_name_within_the_setting(mesh, make, least, protocol):
    mesh.ingest(dict.fromkeys("ab", make()), protocol)
    with pytest.raises(PeerdError, match=r"site [ab]: .* memory=240MB .*peerd set memory=") as failure:
        mesh["a"].mine(least, protocol, protocol=protocol)
    assert failure.value.code == Code.OUT_OF_MEMORY
    assert found(mesh["a"].mine(24)) == brute.itemsets([one for site in shops("ab").values() for one in site], 24)
    assert max(site.peak_bytes() for site in mesh.values()) <= SIZE


def test_baskets_beyond_the_setting_stream_beside_an_ingest(mesh):
    baskets, support = Quest.named("T10I4D2M").baskets(), Fraction(1, 400)
    site = mesh["a"]
    site.ingest(baskets, "large")
    ingest = in_background(site.ingest, baskets.slice(0, 300_000), "more")
    lattice = site.mine(support, "large", without=["b"]).outcome.lattice
    assert ingest.result().baskets == 300_000
    assert digest(lattice) == digest(simulate({"a": baskets}, Query(Threshold(support))).outcome.lattice)
    with pytest.raises(PeerdError, match="darci needs all the baskets in memory"):
        site.mine(support, "large", without=["b"], protocol="darci")
    assert site.peak_bytes() <= SIZE


def test_a_change_applies_from_the_next_round(mesh):
    site = mesh["b"]
    site.ingest(many_items(7000), "wide")
    with pytest.raises(PeerdError, match="memory=240MB"):
        site.mine(2, "wide", without=["a"], protocol="cd")
    assert "200MB" in site.run("set", "memory=1MB").stderr
    assert site.run("set", "memory=2GB").returncode == 0
    assert len(found(site.mine(2, "wide", without=["a"], protocol="cd"))) == 7000


def test_a_stored_result_that_no_longer_fits_is_refused_by_name(mesh):
    site = mesh["b"]
    site.home.change_settings({"memory": "2GB"})
    site.ingest([[f"i{item}" for item in range(22)]] * 2, "deep")
    site.mine(2, "deep", without=["a"], protocol="cd")
    site.home.change_settings({"memory": "200MB"})
    assert "memory=200MB" in site.run("results").stderr


@pytest.fixture
def days(tmp_path, monkeypatch):
    """Three segments, of a time and a chunk each."""
    monkeypatch.setattr(chunks, "_KEPT_CHUNK_BYTES", 1)
    parts = [brute.as_baskets(brute.random_baskets(random.Random(day), 20)) for day in range(3)]
    return [Segment.write(tmp_path, replace(one, times=np.full(20, day)), day) for day, one in enumerate(parts)]


def snapshot_of(segments):
    return SimpleNamespace(segments=tuple(segments))


def test_the_cache_keeps_baskets_through_an_ingest_and_not_through_a_drop(days):
    cache = CounterCache(Budget(10**12))
    before = [weakref.ref(chunk.load()) for chunk in cache.of(snapshot_of(days[:2]), Selection()).chunks]
    after = [weakref.ref(chunk.load()) for chunk in cache.of(snapshot_of(days), Selection()).chunks]
    assert [block() for block in before] == [block() for block in after[:2]] != [None, None]
    cache.release([days[0].name])
    gc.collect()
    assert after[0]() is None
