"""Random histories of overlaps, corrections, replaced periods, erasures and restarts end as the feed means."""

import random
from collections import Counter
from contextlib import closing

import brute
import pytest
from feeds import History, as_sales
from real_mesh import RealMesh, found

from peerd.mining.window import DAY
from peerd.packing import baskets as packing
from peerd.readers.conditions import parse_condition
from peerd.site.store import merge
from peerd.site.store.check import damage_in
from peerd.site.store.drop import drop
from peerd.site.store.ingest.session import IngestSession
from peerd.site.store.store import Store


class StoreAlone:
    def __init__(self, path, memory_bytes):
        self.path, self.memory_bytes, self.store = path, memory_bytes, None
        self.restart()

    def restart(self):
        if self.store:
            self.store.close()
        self.store = Store(self.path)
        self.store.memory_bytes = self.memory_bytes

    def ingest(self, blocks, plan):
        with closing(IngestSession(self.store, plan)) as session:
            for number, baskets in enumerate(blocks):
                session.begin(f"file {number}")
                for block in packing.split_blocks(baskets):
                    session.add(block)
            return session.commit(10**9)

    def drop(self, request):
        return drop(self.store, request)


class Daemon:
    def __init__(self, site):
        self.site, self.drop = site, site.client.drop

    def ingest(self, blocks, plan):
        return self.site.client.ingest([(f"file {number}", block) for number, block in enumerate(blocks)], **vars(plan))

    def restart(self):
        self.site.kill()
        self.site.start()


@pytest.mark.parametrize("seed", range(6))
def test_a_store_holds_what_the_feed_means(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "BLOCK_BASKETS", [7, 1000][seed % 2])
    monkeypatch.setattr(merge, "_INGESTS_LEFT_APART", 2)
    monkeypatch.setattr(merge, "_SMALL_SEGMENTS_TO_MERGE", 4)
    # With so little memory the comparison goes through files.
    site = StoreAlone(tmp_path / "store.sqlite", [2000, 10**9][seed // 3 % 2])
    history, merged = History(site, seed), False
    for _ in range(60):
        history.step()
        merge.merge_small_segments(site.store, "default")
        segments = site.store.snapshot("default").segments
        assert sorted(sale for segment in segments for sale in as_sales(segment.load_all())) == sorted(
            history.model.sales
        )
        assert {path.name for path in site.store.files.folder.iterdir()} == {segment.name for segment in segments}
        merged |= any(len(segment.head.shares) > 1 for segment in segments)
    assert merged and {"refused", "unchanged", "erased", "deleted"} <= history.events.keys()
    assert damage_in(site.path) == []
    site.store.close()


def test_every_round_equals_a_brute_force_on_what_the_feeds_mean(tmp_path):
    rng, rounds = random.Random(0), Counter()
    with RealMesh(tmp_path, "ab") as mesh:
        histories = [History(Daemon(site), seed) for seed, site in enumerate(mesh.values(), 6)]
        for day in range(1, 40):
            for history in histories:
                history.step()
            since, till = rng.choice([None, rng.randrange(day) * DAY]), rng.choice([None, "1"])
            sales = [sale for history in histories for sale in history.model.sales]
            baskets = [sale.items for sale in sales if sale.time >= (since or 0) and till in (None, sale.till)]
            if baskets and all(history.model.sales for history in histories):
                options = {"since": since, "where": till and parse_condition("till = '1'"), "allow_behind": True}
                assert found(mesh[rng.choice("ab")].mine(2, **options)) == brute.itemsets(baskets, 2)
                rounds[since is None, till] += 1
    assert len(rounds) == 4
