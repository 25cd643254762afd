"""Nothing stored is lost, doubled or mined when damaged; what is dropped is gone."""

import json
import random
import resource
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace

import brute
import grpc
import numpy as np
import pyarrow
import pytest
from commands import run
from feeds import Sale, as_block
from real_mesh import RealMesh, channel_as, found, in_background, query, shops, wait_until

import peerd
from peerd.errors import InputError, LimitError, PeerdError
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.mining.window import ALL_TIME, DAY
from peerd.packing.arrays import pack_arrays
from peerd.packing.baskets import pack_columns
from peerd.records.approvals import ApprovalRequest
from peerd.records.datasets import DropRequest, IngestPlan
from peerd.records.rounds import State
from peerd.site.config.home import Home
from peerd.site.context import SiteContext
from peerd.site.rpc.control_channel import control_channel
from peerd.site.rpc.control_client import Client
from peerd.site.store import approvals, catalog, rounds
from peerd.site.store.approvals import Filed
from peerd.site.store.backup import back_up
from peerd.site.store.check import damage_in, opened
from peerd.site.store.database import Database, now
from peerd.site.store.drop import drop
from peerd.site.store.ingest.session import IngestSession
from peerd.site.store.migrations import migrate
from peerd.site.store.read_baskets import ReadBaskets
from peerd.site.store.store import Store
from peerd.wire.chunks import chunks_of
from peerd.wire.v1.control_pb2_grpc import ControlStub
from peerd.wire.v1.datasets_pb2 import IngestStep

LISTS, MORE = shops("ab").values()


@pytest.fixture
def own_site(tmp_path):
    with RealMesh(tmp_path, "a") as mesh:
        yield mesh["a"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("mesh"), "a") as mesh:
        yield mesh["a"]


def size_of(site, name):
    return next((dataset.baskets for dataset in site.client.datasets() if dataset.name == name), None)


def bulk(count, seed=0):
    """Baskets of ten items that hardly compress."""
    values = np.random.default_rng(seed).integers(0, 6000, (count, 10), np.uint32) + np.arange(
        0, 60000, 6000, np.uint32
    )
    return Baskets(Rows(np.arange(count + 1) * 10, values.ravel()), list(map(str, range(60000))))


def store_bytes(site):
    """All that the site's files hold, with the segments decompressed."""
    files = [path.read_bytes() for path in site.home.folder.glob("store.sqlite*")]
    for path in segment_files(site):
        with pyarrow.CompressedInputStream(pyarrow.BufferReader(path.read_bytes()), "zstd") as stream:
            files.append(stream.read())
    return b"".join(files)


def segment_files(site):
    return set((site.home.folder / "segments").iterdir())


def stored_results(site):
    with closing(sqlite3.connect(site.home.store_path)) as connection:
        return {data for (data,) in connection.execute("SELECT data FROM results")}


def test_ingest_appends_and_replace_starts_afresh(site):
    site.ingest(LISTS, "grown")
    assert site.ingest(MORE, "grown").snapshot == 2
    assert found(site.mine(24, "grown")) == brute.itemsets(LISTS + MORE, 24)
    assert site.ingest(MORE, "grown", replace=True).baskets == len(MORE)
    assert found(site.mine(24, "grown")) == brute.itemsets(MORE, 24)


def test_a_site_that_trusts_nobody_says_that_it_mined_alone(site):
    site.ingest(LISTS, "alone")
    with pytest.warns(UserWarning, match="a trusts no other site"):
        peerd.connect(site.home.folder).mine("alone", min_count=12)


@pytest.mark.parametrize(
    ("names", "items"),
    [("ab", [[2], [0, 2]]), ("ab", [[2], [1, 1]]), ("ab", [[3], [0, 1]]), ("aa", [[1, 1], [0, 1]]), ("ab", None)],
    ids=["unknown item", "item twice", "wrong lengths", "name twice", "cut short"],
)
def test_a_malformed_ingest_stores_nothing(site, names, items):
    before = segment_files(site)
    sound = pack_columns(brute.as_baskets([["a", "b"]]))
    steps = [IngestStep(plan={"dataset": "malformed"}), IngestStep(source="x"), IngestStep(block=sound)]
    if items:
        block = {
            "names": pack_arrays([np.ones(2, int), np.array(list(names.encode()))]),
            "items": pack_arrays(map(np.array, items)),
        }
        steps += [IngestStep(block=block), IngestStep(commit=0)]
    with channel_as(site.home, site) as channel, pytest.raises(grpc.RpcError) as refusal:
        next(ControlStub(channel).Ingest(chunk for step in steps for chunk in chunks_of(step.SerializeToString())))
    assert refusal.value.code() == (grpc.StatusCode.INVALID_ARGUMENT if items else grpc.StatusCode.CANCELLED)
    assert size_of(site, "malformed") is None
    wait_until(lambda: segment_files(site) == before)


def test_an_item_name_past_the_limit_is_refused(site):
    with pytest.raises(LimitError, match="4,096"):
        site.ingest([["é" * 2049]], "long")


def test_kill_9_at_any_point_of_an_ingest_leaves_all_or_none(own_site):
    site, baskets = own_site, bulk(300_000)
    site.ingest(LISTS)
    began = time.monotonic()
    site.ingest(baskets, "timing")
    seconds = time.monotonic() - began
    for share in (0.3, 0.7, 0.9, 1.1, 1.4):
        before = size_of(site, "default")
        ingest = in_background(site.ingest, baskets, again=True)
        time.sleep(share * seconds)
        site.kill()
        acknowledged = ingest.exception() is None
        site.start()
        assert size_of(site, "default") - before in ([len(baskets)] if acknowledged else [0, len(baskets)])
    assert damage_in(site.home.store_path) == []
    with closing(sqlite3.connect(site.home.store_path)) as connection:
        assert connection.execute("SELECT count(*) FROM segments").fetchone() == (len(segment_files(site)),)


def test_a_write_that_fails_stores_none_and_loses_nothing(own_site):
    site = own_site
    site.ingest(LISTS)
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    for replacing in (False, True):
        with pytest.raises(PeerdError, match="File too large"):
            site.ingest(bulk(100_000), replace=replacing)
        assert found(site.mine(12)) == brute.itemsets(LISTS, 12)
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert site.ingest(bulk(100_000)).baskets == 100_120


def test_a_damaged_store_is_named_never_mined_and_can_be_mended(own_site, tmp_path):
    site = own_site
    site.ingest(LISTS, "sound")
    sound = segment_files(site)
    site.ingest(MORE)
    site.mine(12)
    [segment], result = segment_files(site) - sound, max(stored_results(site), key=len)
    site.stop()
    for path, part in (segment, segment.read_bytes()[:100]), (site.home.store_path, result):
        content = bytearray(path.read_bytes())
        content[content.index(part) + len(part) - 3] ^= 1
        path.write_bytes(content)
    site.start()
    for use in (lambda: site.mine(12), site.client.result, lambda: back_up(site.home, tmp_path / "copy")):
        with pytest.raises(PeerdError, match="damaged"):
            use()
    assert not list(tmp_path.glob("*copy*"))
    checked = site.run("check")
    assert (checked.returncode, "data set 'default'" in checked.stderr, "'sound'" in checked.stderr) == (1, True, False)
    assert found(site.mine(12, "sound")) == brute.itemsets(LISTS, 12)
    site.ingest(MORE, replace=True)
    assert found(site.mine(12)) == brute.itemsets(MORE, 12)


def test_no_changed_byte_gives_other_baskets(own_site):
    own_site.ingest(LISTS)
    own_site.ingest(replace(brute.as_baskets(MORE), times=np.arange(120)), again=True)
    own_site.stop()

    def is_refused():
        with (
            suppress(PeerdError),
            closing(Database(own_site.home.store_path)) as database,
            database.reading() as connection,
        ):
            snapshot = catalog.read_snapshot(connection, own_site.home.folder / "segments", "default")
            if snapshot.id:
                baskets = Baskets.concatenate([segment.load_all() for segment in snapshot.segments])
                assert sorted(sorted(baskets.names[item] for item in row) for row in baskets.rows.tolist()) == right
                assert (snapshot.earliest, snapshot.latest, baskets.times.max()) == (0, 119, 119)
                return False
        return True

    rng, refusals, right = random.Random(0), 0, sorted(map(sorted, LISTS + MORE))
    for path in (own_site.home.store_path, *segment_files(own_site)):
        content = path.read_bytes()
        for at in rng.sample(np.flatnonzero(np.frombuffer(content, np.uint8)).tolist(), 150):
            path.write_bytes(content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :])
            refusals += is_refused()
        path.write_bytes(content)
    assert refusals > 200


def test_check_notices_a_change_to_any_stored_field_and_a_lost_row(own_site):
    site = own_site
    site.ingest(brute.with_every_field(brute.as_baskets(LISTS)))
    site.mine(12)
    site.client.drop(DropRequest("default", basket_ids=["#1"]))
    site.stop()
    with closing(Store(site.home.store_path)) as store:
        ReadBaskets(store, store.snapshot("default"), ALL_TIME).record(0)
        with store.database.writing() as connection:
            approvals.write(connection, Filed(ApprovalRequest("0a1b2c3d", "round"), expires=now() + DAY))
            # Damage does not ask the triggers that keep the audit log append-only.
            for change in "UPDATE", "DELETE":
                connection.execute(f"DROP TRIGGER audit_{change}")
    assert run("check", "--home", site.home.folder)[0] == 0
    content, harms = (
        site.home.store_path.read_bytes(),
        [f"DELETE FROM {table}" for table in ("datasets", "ingests", "segments", "erasures", "results", "audit")],
    )
    with closing(sqlite3.connect(site.home.store_path)) as connection:
        fields = connection.execute(
            "SELECT m.name, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'"
        ).fetchall()
    # The others only put rows in order, and say nothing of the baskets or the results.
    # A request's product table is checked against its question when it is shown.
    for table, column, kind in fields:
        if table not in ("sqlite_sequence", "unscrubbed") and (table, column) not in [
            ("rounds", "number"),
            ("erasures", "id"),
            ("approvals", "products"),
        ]:
            step = 1000 if (table, column) == ("audit", "number") else 1
            changed = f"{column} + {step}" if kind == "INTEGER" else f"CAST({column} || 'x' AS {kind})"
            harms.append(f"UPDATE {table} SET {column} = {changed}")
    for harm in harms:
        site.home.store_path.write_bytes(content)
        with closing(sqlite3.connect(site.home.store_path, isolation_level=None)) as connection:
            assert connection.execute(harm).rowcount, harm
        assert run("check", "--home", site.home.folder)[0] == 1, harm


@pytest.mark.parametrize(("harm", "words"), [("PRAGMA user_version = 99", "has format 99"), (None, "damaged")])
def test_serve_refuses_a_file_that_it_cannot_read(tmp_path, harm, words):
    site = RealMesh(tmp_path, "a")["a"]
    if harm:
        with closing(Database(site.home.store_path)) as database, database.connection() as connection:
            migrate(database)
            connection.execute(harm)
    else:
        site.home.store_path.write_bytes(b"not a database" * 100)
    served = site.run("serve")
    assert (served.returncode, words in served.stderr) == (1, True)


def test_segments_are_never_deleted_because_the_sqlite_file_is_missing(own_site):
    own_site.ingest(LISTS)
    own_site.stop()
    aside = own_site.home.store_path.rename(own_site.home.folder / "aside")
    assert "Put it back" in own_site.run("serve").stderr
    aside.rename(own_site.home.store_path)
    own_site.start()
    assert found(own_site.mine(12)) == brute.itemsets(LISTS, 12)


def test_a_folder_whose_name_is_not_utf8_can_take_a_backup_but_not_serve(site, tmp_path):
    copy = Home(tmp_path / "caf\udce9")
    back_up(site.home, copy.folder)
    assert copy.store_path.stat().st_size
    with pytest.raises(InputError, match="UTF-8"):
        SiteContext(copy)


def test_a_backup_made_amid_ingests_is_a_site_that_serves(own_site, tmp_path):
    site, done = own_site, []
    site.ingest(LISTS)
    site.mine(12)

    def keep_ingesting():
        while not done:
            site.ingest(MORE, again=True)

    ingesting = in_background(keep_ingesting)
    assert site.run("backup", tmp_path / "copy").returncode == 0
    done.append(True)
    ingesting.result()
    assert site.run("backup", tmp_path / "copy").returncode == 2
    # The copy has the same key and port, and must not pass for the site.
    with pytest.raises(PeerdError, match="not running in"), control_channel(Home(tmp_path / "copy"), 0):
        pass
    site.kill()
    original, site.home = site.home, Home(tmp_path / "copy")
    assert not any(path.stat().st_mode & 0o077 for path in (site.home.key_path, site.home.store_path))
    site.start()
    with pytest.raises(PeerdError, match="not running in"), control_channel(original, 0):
        pass
    restored = Client(site.home)
    assert found(restored.result()) == brute.itemsets(LISTS, 12)
    assert site.run("approve", "restore").returncode == 0
    copies = restored.datasets()[0].baskets // 120 - 1
    assert found(restored.mine(query(40))) == brute.itemsets(LISTS + MORE * copies, 40)


def test_what_is_dropped_leaves_no_trace_in_the_files(own_site):
    site = own_site
    site.ingest(LISTS)

    def drops_cleanly(*arguments, secrets):
        assert all(secret in store_bytes(site) for secret in secrets)
        assert site.run("drop", *arguments, "--yes").returncode == 0
        assert not any(secret in store_bytes(site) for secret in secrets)

    site.ingest([["quinine"]] * 9, "hush-hush")
    round_id = site.mine(5, "hush-hush").outcome.round_id
    asked = site.run("drop", "--dataset", "hush-hush")
    assert (asked.returncode, "9 baskets" in asked.stderr, size_of(site, "hush-hush")) == (2, True, 9)
    drops_cleanly("--round", round_id, secrets=stored_results(site))
    drops_cleanly("--dataset", "hush-hush", secrets=[b"quinine"])
    dropped = [entry.subject for entry in site.client.audit() if entry.kind == "drop"]
    assert (dropped, site.last_round().question.dataset) == ([round_id, "hush-hush"], "hush-hush")

    site.client.ingest([("mistake.csv", brute.as_baskets([["laudanum"]]))])
    number = json.loads(site.run("datasets", "--json").stdout)[0]["ingests"][1]["ingest"]
    drops_cleanly("--ingest", number, secrets=[b"mistake.csv", b"laudanum"])
    assert found(site.mine(12)) == brute.itemsets(LISTS, 12)
    drops_cleanly("--rounds-before", "2999-01-01", secrets=stored_results(site))
    assert site.client.rounds() == []

    sales = [
        Sale("receipt-0", 0, ("arsenic", "x"), "", ""),
        Sale("receipt-1", 10**15, ("x", "y"), "ada", ""),
        Sale("receipt-2", 10**15, ("x", "digoxin"), "Mrs Marple", "ward 9"),
        Sale("receipt-3", 10**15, ("y",), "ada", ""),
        Sale("receipt-4", 10**15, ("opium",), "ada", ""),
    ]
    site.ingest(replace(as_block(sales), labels={"arsenic": "As-33"}), "timed")
    drops_cleanly("--dataset", "timed", "--before", "1990-01-01", secrets=[b"arsenic", b"As-33", b"receipt-0"])
    drops_cleanly("--customer", "Mrs Marple", secrets=[b"digoxin", b"Marple", b"ward 9", b"receipt-2"])
    drops_cleanly("--dataset", "timed", "--basket", "receipt-4", secrets=[b"opium", b"receipt-4"])
    assert found(site.mine(1, "timed", since=5)) == brute.itemsets([["x", "y"], ["y"]], 1)
    with pytest.raises(InputError, match="without a time"):
        site.client.drop(DropRequest(dataset="default", baskets_before=5))
    assert damage_in(site.home.store_path) == []


def test_a_drop_touches_only_what_it_drops_and_never_a_running_rounds_files(tmp_path):
    with closing(Store(tmp_path / "store.sqlite")) as store:
        for day in range(3):
            with closing(IngestSession(store, IngestPlan("a"))) as session:
                session.begin("file")
                session.add(replace(brute.as_baskets(LISTS), times=np.arange(120) + 120 * day))
                session.commit(0)
        with store.pinned("a") as snapshot:
            dropped = drop(store, DropRequest("a", baskets_before=130))
            assert (dropped.baskets, dropped.in_use) == (130, True)
            assert sum(len(segment.load()) for segment in snapshot.segments) == 360
        assert [segment.path.exists() for segment in snapshot.segments] == [False, False, True]
        with opened(store.database.path):
            assert drop(store, DropRequest("a", whole_dataset=True)).in_use
            assert snapshot.segments[2].path.exists()
        store.sweep()
        assert not list(store.files.folder.iterdir())


def test_retention_drops_old_baskets_and_rounds(own_site):
    site, today = own_site, time.time_ns() // 1000 // DAY * DAY
    site.ingest(replace(brute.as_baskets(LISTS), times=today - np.arange(120) * DAY))
    site.ingest(MORE, "timeless")
    site.mine(12)
    site.stop()
    with closing(Database(site.home.store_path)) as database, database.writing() as connection:
        old = replace(rounds.latest(connection, None), round=7, started=today - 31 * DAY, state=State.FAILED)
        rounds.write(connection, old)
    site.home.change_settings({"keep_baskets_days": 30, "keep_rounds_days": 30})
    site.start()
    wait_until(lambda: size_of(site, "default") == 31 and len(site.client.rounds()) == 1)
    assert (size_of(site, "timeless"), site.client.rounds()[0].state) == (120, State.DONE)
    assert found(site.mine(3)) == brute.itemsets(LISTS[:31], 3)
    with pytest.raises(PeerdError, match="keeps baskets only from"):
        site.mine(3, since=today - 31 * DAY)
    for window in {"since": today - 30 * DAY}, {"since": 0, "allow_behind": True}:
        assert found(site.mine(3, **window)) == brute.itemsets(LISTS[:31], 3)
    report = site.ingest(replace(brute.as_baskets(MORE[:2]), times=today + 1 - np.array([0, 40]) * DAY))
    assert (report.new, report.expired, report.baskets) == (2, 1, 32)
