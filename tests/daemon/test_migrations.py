"""Migrations run in order, and each is all or nothing."""

import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from released_sites import printed_then, unpack

from peerd.site.store import cohorts, migrations
from peerd.site.store.check import damage_in, verified_audit_head
from peerd.site.store.database import Database

PRESENT = len(migrations.MIGRATIONS)

# Two later formats. The second changes what the first made, and writes 20 MB, which spills into the log.
LATER_RELEASE = """
import os, pathlib, signal, sys
from peerd.errors import PeerdError
from peerd.site.store import database, migrations

def first(connection, folder):
    connection.execute("CREATE TABLE later AS SELECT 'first' AS step")

def second(connection, folder):
    connection.execute("UPDATE later SET step = 'second'")
    connection.execute("CREATE TABLE bulk AS SELECT randomblob(20000000)")
    if sys.argv[2] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)

migrations.MIGRATIONS = [*migrations.MIGRATIONS, first, second]
try:
    migrations.migrate(database.Database(pathlib.Path(sys.argv[1])))
except PeerdError as error:
    sys.exit(f"{error.code}: {error}")
"""

# The real step to format 3, which is killed or finds no room once it has done all its work.
FAILING_AT_FORMAT_3 = """
import os, pathlib, resource, signal, sys
from peerd.errors import PeerdError
from peerd.site.store import database, migrations

*earlier, step = migrations.MIGRATIONS[:3]

def failing(connection, folder):
    step(connection, folder)
    if sys.argv[2] == "kill":
        connection.execute("CREATE TABLE bulk AS SELECT randomblob(20000000)")
        os.kill(os.getpid(), signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))

migrations.MIGRATIONS = [*earlier, failing]
try:
    migrations.migrate(database.Database(pathlib.Path(sys.argv[1])))
except PeerdError as error:
    sys.exit(f"{error.code}: {error}")
"""


@pytest.fixture
def store(tmp_path):
    with closing(Database(tmp_path / "store.sqlite")) as database:
        migrations.migrate(database)
    return database.path


def migrate(store, how="", file_bytes=resource.RLIM_INFINITY):
    return subprocess.run(
        [sys.executable, "-c", LATER_RELEASE, store, how],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, resource.RLIM_INFINITY)),
    )


def state_of(store):
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return connection.execute(
            "SELECT user_version, step, (SELECT count(*) FROM sqlite_master WHERE name = 'bulk') "
            "FROM pragma_user_version, later"
        ).fetchone()


def test_each_step_runs_once_and_in_order(store):
    assert [migrate(store).returncode for _ in range(2)] == [0, 0]
    assert state_of(store) == (PRESENT + 2, "second", 1)


def test_kill_9_leaves_the_last_whole_format_and_the_next_start_goes_on(store):
    assert migrate(store, "kill").returncode == -signal.SIGKILL
    assert state_of(store) == (PRESENT + 1, "first", 0)
    assert migrate(store).returncode == 0
    assert state_of(store) == (PRESENT + 2, "second", 1)


def test_a_full_disk_leaves_the_last_whole_format_and_gives_the_space_back(store):
    refusal = migrate(store, file_bytes=5 << 20).stderr
    assert refusal.startswith("disk_full: ") and f"stays at format {PRESENT + 1}" in refusal
    assert sum(path.stat().st_size for path in store.parent.glob("store.*")) < 1 << 20
    assert state_of(store) == (PRESENT + 1, "first", 0)
    assert migrate(store).returncode == 0


@pytest.mark.parametrize(("how", "status", "said"), [("kill", -signal.SIGKILL, ""), ("full", 1, "stays at format 2")])
def test_the_step_to_format_3_is_all_or_nothing(tmp_path, how, status, said):
    unpack("east", tmp_path)
    store = tmp_path / "store.sqlite"
    failed = subprocess.run([sys.executable, "-c", FAILING_AT_FORMAT_3, store, how], capture_output=True, text=True)
    assert (failed.returncode, said in failed.stderr) == (status, True), failed.stderr
    assert damage_in(store) == []
    with closing(Database(store)) as database:
        with database.reading() as connection:
            assert database.format == 2
            assert connection.execute("SELECT * FROM sketches").fetchall()
            assert not connection.execute("SELECT * FROM sqlite_master WHERE tbl_name = 'audit'").fetchall()
        migrations.migrate(database)
        with database.reading() as connection:
            assert [cohort.last_ingest > 0 for cohort in cohorts.every(connection)] == [True]
    assert damage_in(store) == []
    assert verified_audit_head(store)[0] == len(printed_then("east")["audit"])


def test_opening_a_store_does_not_migrate_it(tmp_path):
    """`check` and `backup` open the store of a daemon that may be an older release, and still running."""
    with closing(Database(tmp_path / "store.sqlite")) as database, database.reading() as connection:
        assert connection.execute("SELECT count(*) FROM sqlite_master").fetchone() == (0,)
