"""Evidence on real daemons: kills at random moments, also of a migration, many rounds in a row, and many sites.

Every answer is compared with that of the one-site miner on the pooled baskets. Any breach ends the run with an error.
"""

import gzip
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import cycle
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from answers import itemsets_of
from real_mesh import PEERD, RealMesh, RealSite, found, free_port, in_background, wait_until

import peerd
from peerd.mesh.partition import deal
from peerd.mining.baskets import Baskets
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts
from peerd.protocols.registry import PROTOCOLS
from peerd.readers.quest import Quest
from peerd.records.datasets import DropRequest
from peerd.site.store import catalog, format_1, hashes
from peerd.site.store.check import damage_in, opened, verified_audit_head
from peerd.site.store.database import Database
from peerd.site.store.migrations import MIGRATIONS
from peerd.site.store.segments import FOLDER, Segment

SUPPORT = Fraction(1, 100)
HANG_SECONDS = 60
MOST_GROWTH_BYTES = 8 << 20
MOST_THREADS_MORE = 4
MINUTE = 60_000_000
CUSTOMERS = 997
# Enough small ingests at once to start a merge.
SMALL_INGESTS = 36
RELEASED_STORES = Path(__file__).parents[1] / "tests" / "daemon" / "released" / "format-1"

# A daemon that kills itself a delay after its nth step. From the migration's first segment file on, a step is the
# opening of a segment file, of their folder or of a connection to SQLite.
SELF_KILLING = """
import os, runpy, signal, sys, threading
last, delay, steps = int(sys.argv.pop(1)), float(sys.argv.pop(1)), 0
def count(event, arguments):
    global steps
    # Only os.open gives no mode. The built-in open would count a file twice.
    path = str(arguments[0]) if event == "open" and arguments[1] is None else ""
    if "/segments/" in path or steps and (path.endswith("/segments") or event == "sqlite3.connect"):
        steps += 1
        if steps == last:
            kill = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))
            kill.start() if delay else kill.run()
sys.addaudithook(count)
runpy.run_module("peerd", run_name="__main__")
"""
# The commits, the checkpoints and the rewrite of the SQLite file come within this many steps of the last segment file.
STEPS_AFTER_THE_FILES = 13


def synthetic(baskets: int, seed: int = 0) -> Baskets:
    return Quest.named(f"T8I4D{baskets}", seed=seed, items=200, patterns=100).baskets()


def pooled_answer(parts: Iterable[Baskets], support: Fraction = SUPPORT) -> dict[frozenset[str], int]:
    return itemsets_of(peerd.mine(Baskets.concatenate(list(parts)), min_support=support))


def digest(parts: Iterable[Baskets]) -> tuple[int, int]:
    """The number of baskets and a hash of all that they hold, in any order."""
    count = total = 0
    for part in parts:
        contents = hashes.of_contents(part, hashes.of_items(part))
        count += len(part)
        total += int((contents if part.ids is None else contents * (hashes.of_texts(part.ids) | np.uint64(1))).sum())
    return count, total % 2**64


def segments_in(database: Database) -> dict[str, list[Segment]]:
    with database.reading() as connection:
        folder, names = database.path.parent / FOLDER, catalog.names(connection)
        return {name: list(catalog.read_snapshot(connection, folder, name).segments) for name in names}


def digests_in(store: Path) -> dict[str, tuple[int, int]]:
    with opened(store) as database:
        return {name: digest(map(Segment.load_all, segments)) for name, segments in segments_in(database).items()}


def segment_files(store: Path) -> set[str]:
    return {path.name for path in (store.parent / FOLDER).glob("*")}


def stray_files(store: Path) -> set[str]:
    with closing(Database(store)) as database:
        listed = segments_in(database).values() if database.format > 1 else []
    return segment_files(store) - {segment.name for segments in listed for segment in segments}


@contextmanager
def as_left_by(site: RealSite) -> Iterator[Path]:
    """A copy of a killed daemon's store. Opening the store itself would do the next start's recovery for it."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copytree(site.home.folder, Path(folder, "copy")), site.home.store_path.name)


def check_sound(site: RealSite) -> None:
    assert not damage_in(site.home.store_path)
    # A merge may be under way.
    wait_until(lambda: not stray_files(site.home.store_path))


@dataclass(frozen=True)
class Sales:
    """What a site should hold. A basket's id is a number, which also gives its time and its customer."""

    held: dict[int, int] = field(default_factory=dict)
    """Each id's row in the pool of baskets."""
    next_id: int = 0
    erased_ids: frozenset[int] = frozenset()
    erased_customers: frozenset[int] = frozenset()

    def updated(self, export: dict[int, int], deleted: range = range(0)) -> "Sales":
        rows = {at: row for at, row in self.held.items() if at not in deleted} | export
        erased_ids, erased_customers = self.erased_ids, self.erased_customers
        held = {at: row for at, row in rows.items() if at not in erased_ids and at % CUSTOMERS not in erased_customers}
        return replace(self, held=held, next_id=max(self.next_id, max(export, default=0) + 1))


Step = tuple[Callable[[], object], Sales]
"""A call to a daemon, and what its site should hold after it."""


class Killings:
    """Kills a daemon at a random moment of its work, restarts it, and checks what the mesh then holds."""

    def __init__(self, mesh: RealMesh, seed: int) -> None:
        self.mesh, self.rng = mesh, random.Random(seed)
        self.pool = synthetic(50_000, seed)
        self.sales = {name: Sales() for name in mesh}
        self.tally: Counter[str] = Counter()
        self.slowest_failure = 0.0
        self.left_files = 0
        for site in mesh.values():
            self.do(site, self.ingest(site))
        self.check_a_round()

    def baskets(self, rows: dict[int, int]) -> Baskets:
        ids = np.fromiter(rows, np.int64)
        customers = Cells((1 + ids % CUSTOMERS).astype(np.uint32), Texts.of(["", *map(str, range(CUSTOMERS))]))
        baskets = self.pool.take(np.fromiter(rows.values(), np.int64))
        return replace(baskets, times=ids * MINUTE, ids=Texts.of(list(map(str, rows))), customers=customers)

    def export(self, sales: Sales, back: int, ahead: int, cancelled: float = 0) -> dict[int, int]:
        """The last ids again, erased ones too and a twentieth of them corrected, and then new ones."""
        rng, ids = self.rng, range(max(sales.next_id - back, 0), sales.next_id + ahead)
        return {
            at: sales.held[at] if at in sales.held and rng.random() > 0.05 else rng.randrange(len(self.pool))
            for at in ids
            if rng.random() >= cancelled
        }

    def sending(self, site: RealSite, export: dict[int, int], sources: int = 2, **plan: object) -> Callable[[], object]:
        parts = deal(self.baskets(export), sources, "contiguous", 0)
        return partial(site.client.ingest, list(parts.items()), repeated_ids="replace", **plan)

    def ingest(self, site: RealSite) -> Step:
        sales = self.sales[site.name]
        export = self.export(sales, 8000, 6000)
        return self.sending(site, export), sales.updated(export)

    def period_replace(self, site: RealSite) -> Step:
        sales = self.sales[site.name]
        export = self.export(sales, 5000, 1000, cancelled=0.02)
        since, until = min(export), max(export) + 1
        call = self.sending(site, export, replace=True, since=since * MINUTE, until=until * MINUTE)
        return call, sales.updated(export, range(since, until))

    def whole_replace(self, site: RealSite) -> Step:
        sales = self.sales[site.name]
        export = self.export(sales, 10_000, 1000, cancelled=0.02)
        return self.sending(site, export, replace=True), sales.updated(export, range(sales.next_id))

    def erasure(self, site: RealSite) -> Step:
        sales = self.sales[site.name]
        chosen = self.rng.sample(list(sales.held), 3)
        if self.rng.random() < 0.5:
            request = DropRequest("default", basket_ids=list(map(str, chosen)))
            sales = replace(sales, erased_ids=sales.erased_ids.union(chosen))
        else:
            request = DropRequest(customers=[str(chosen[0] % CUSTOMERS)])
            sales = replace(sales, erased_customers=sales.erased_customers | {chosen[0] % CUSTOMERS})
        return partial(site.client.drop, request), sales.updated({})

    def drop(self, site: RealSite) -> Step:
        sales = self.sales[site.name]
        if self.rng.random() < 0.5:
            before = sorted(sales.held)[len(sales.held) // 4]
            request, after = DropRequest("default", baskets_before=before * MINUTE), sales.updated({}, range(before))
        else:
            export = self.export(sales, 0, 3000)
            self.do(site, (self.sending(site, export, 1), sales.updated(export)))
            request, after = DropRequest("default", ingest=site.client.datasets()[0].ingests[-1].number), sales
        return partial(site.client.drop, request), after

    def do(self, site: RealSite, step: Step) -> float:
        """Gives how long it took."""
        began = time.monotonic()
        step[0]()
        self.sales[site.name] = step[1]
        return time.monotonic() - began

    def expected(self, sales: Sales) -> dict[str, tuple[int, int]]:
        return {"default": digest([self.baskets(sales.held)])}

    def check_a_round(self) -> None:
        self.right = pooled_answer(self.baskets(sales.held) for sales in self.sales.values())
        assert found(self.rng.choice(list(self.mesh.values())).mine(SUPPORT)) == self.right

    def kill_within(self, seconds: float, victim: RealSite) -> None:
        time.sleep(self.rng.uniform(0, 1.1 * seconds))
        victim.kill()

    def during_a_change(self, plan: Callable[[RealSite], Step], victim: RealSite) -> None:
        seconds = self.do(victim, plan(victim))
        call, after = plan(victim)
        answer = in_background(call)
        self.kill_within(seconds, victim)
        error = answer.exception(HANG_SECONDS)
        assert error is None or isinstance(error, peerd.PeerdError), error
        with as_left_by(victim) as store:
            self.left_files += bool(stray_files(store))
        victim.start()
        if (stored := digests_in(victim.home.store_path)) == self.expected(after):
            outcome = f"all done, {'unacknowledged' if error else 'acknowledged'}"
        else:
            assert error and stored == self.expected(self.sales[victim.name]), "a change was lost, or made in part"
            outcome = "nothing done"
        self.tally[f"{plan.__name__.replace('_', ' ')}: {outcome}"] += 1
        # Whoever gets an error tries again. Only the number of an ingest that is gone would be refused.
        if error and (outcome == "nothing done" or plan != self.drop):
            call()
        self.sales[victim.name] = after

    def during_a_merge(self, victim: RealSite) -> None:
        def start_a_merge() -> None:
            sales = self.sales[victim.name]
            export = self.export(sales, 0, 200 * SMALL_INGESTS)
            self.do(victim, (self.sending(victim, export, SMALL_INGESTS), sales.updated(export)))

        start_a_merge()
        began = time.monotonic()
        wait_until(lambda: len(segment_files(victim.home.store_path)) < SMALL_INGESTS)
        seconds = time.monotonic() - began
        start_a_merge()
        self.kill_within(seconds, victim)
        with as_left_by(victim) as store:
            strays = stray_files(store)
            merged = len(segment_files(store) - strays) < SMALL_INGESTS
        self.left_files += bool(strays)
        self.tally[f"merge: {'all' if merged else 'nothing'} done"] += 1
        victim.start()

    def during_a_round(self, victim: RealSite) -> None:
        starter, protocol = self.rng.choice(list(self.mesh.values())), self.rng.choice(PROTOCOLS)
        seconds = starter.mine(SUPPORT, protocol=protocol).seconds
        answer = in_background(starter.mine, SUPPORT, protocol=protocol)
        self.kill_within(seconds, victim)
        killed = time.monotonic()
        victim.start()
        if error := answer.exception(HANG_SECONDS):
            assert isinstance(error, peerd.PeerdError), error
            assert f"at site {victim.name}:" in str(error) or f"daemon of {victim.name} " in str(error), error
            self.slowest_failure = max(self.slowest_failure, time.monotonic() - killed)
        else:
            assert found(answer.result()) == self.right
        self.tally[f"round: {'failed, naming the site' if error else 'right answer'}"] += 1
        for site in self.mesh.values():
            assert found(site.client.result()) == self.right


@click.group(help=__doc__)
@click.pass_context
def soak(context: click.Context) -> None:
    context.obj = context.with_resource(tempfile.TemporaryDirectory())


@soak.command(help="kill -9 in turn during each kind of change to a store and during rounds, on three daemons.")
@click.option("--count", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.pass_obj
def kills(folder: str, count: int, seed: int) -> None:
    with RealMesh(folder, ["north", "south", "west"]) as mesh:
        run = Killings(mesh, seed)
        changes = run.ingest, run.period_replace, run.erasure, run.drop, run.whole_replace
        kinds = [*(partial(run.during_a_change, plan) for plan in changes), run.during_a_merge, run.during_a_round]
        for _, kill in zip(range(count), cycle(kinds)):
            victim = run.rng.choice(list(mesh.values()))
            kill(victim)
            assert digests_in(victim.home.store_path) == run.expected(run.sales[victim.name])
            run.check_a_round()
            check_sound(victim)
    print_tally(run.tally)
    print(f"{count} kills, no damage. {run.left_files} left segment files, which the next start deleted.")
    print(f"The slowest failure of a round came {run.slowest_failure:.1f} s after its kill.")


def print_tally(tally: Counter[str]) -> None:
    for outcome, times in sorted(tally.items()):
        print(f"{times:5} {outcome}")


def committed_stores(folder: Path) -> list[Path]:
    for packed in RELEASED_STORES.glob("*/store.*.gz"):
        (folder / packed.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / packed.parent.name / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    return sorted(folder.iterdir())


def store_written_by(command: str, folder: Path, size: int) -> Path:
    """Twelve ingests into two data sets, and a round on each."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PEERD_HOME"] = str(folder / "site")
    folder.mkdir()

    def run(*arguments: str) -> None:
        subprocess.run([command, *arguments], env=environment, check=True, capture_output=True)

    run("init", "--name=old", f"--address=127.0.0.1:{free_port()}")
    pool, path, rng = synthetic(50_000), folder / "sales.parquet", np.random.default_rng(0)
    with subprocess.Popen([command, "serve"], env=environment, stderr=subprocess.DEVNULL) as daemon:
        try:
            run("health", f"--wait={HANG_SECONDS}")
            for number, dataset in zip(range(12), cycle(["default", "default", "other"])):
                rows = pool.rows.take(rng.integers(len(pool), size=size // 12))
                ids = np.repeat(np.arange(len(rows)) + number * size, np.diff(rows.offsets))
                pq.write_table(pa.table({"id": ids, "item": rows.values, "at": ids.astype("datetime64[s]")}), path)
                run(
                    "ingest",
                    str(path),
                    "--dataset",
                    dataset,
                    "--basket-column=id",
                    "--item-column=item",
                    "--time-column=at",
                )
            for dataset in "default", "other":
                run("mine", "--min-support=2%", "--dataset", dataset)
        finally:
            daemon.terminate()
    return folder / "site"


class OldStore:
    """A format 1 store with what it holds, and the daemon of a site that is given copies of it."""

    def __init__(self, folder: Path, site: RealSite) -> None:
        self.folder, self.site = folder, site
        self.put_back()
        with closing(Database(site.home.store_path)) as database, database.reading() as connection:
            assert database.format == 1, "that release does not write format 1"
            batches: dict[str, list[Baskets]] = {}
            ingests = "SELECT name, ingests.id, ingests.baskets FROM ingests JOIN datasets ON dataset = datasets.id"
            for name, *ingest in connection.execute(ingests).fetchall():
                batches.setdefault(name, []).extend(format_1.read_batches(connection, *ingest))
            (self.rounds,) = connection.execute("SELECT count(*) FROM rounds").fetchone()
        self.digests = {name: digest(parts) for name, parts in batches.items()}
        self.right = pooled_answer((replace(batch, labels={}) for batch in batches["default"]), 5 * SUPPORT)
        self.files = sum(map(len, batches.values()))

    def put_back(self) -> None:
        home = self.site.home.folder
        shutil.rmtree(home / FOLDER, ignore_errors=True)
        for path in home.glob("store.*"):
            path.unlink()
        for path in self.folder.glob("store.*"):
            shutil.copy(path, home)

    def seconds_per_file(self) -> float:
        self.put_back()
        self.site.launch()
        wait_until(lambda: segment_files(self.site.home.store_path))
        began = time.monotonic()
        self.site.wait_until_serving()
        self.site.kill()
        return (time.monotonic() - began) / self.files

    def kill_in_migration(self, step: int, delay: float) -> str:
        """Gives how far it had come."""
        self.put_back()
        self.site.command = [sys.executable, "-c", SELF_KILLING, str(step), str(delay)]
        self.site.launch()
        self.site.command = PEERD
        assert self.site.process.wait(HANG_SECONDS) == -signal.SIGKILL
        with as_left_by(self.site) as store:
            assert not damage_in(store)
            with closing(Database(store)) as database, database.reading() as connection:
                if database.format < len(MIGRATIONS):
                    return f"still format {database.format}"
                unscrubbed = connection.execute("SELECT * FROM unscrubbed").fetchone()
        return f"format {database.format}, the SQLite file {'not yet ' if unscrubbed else ''}rewritten"

    def check_whole(self) -> None:
        self.site.start()
        assert digests_in(self.site.home.store_path) == self.digests
        assert len(self.site.audited_rounds()) == self.rounds
        verified_audit_head(self.site.home.store_path)
        assert found(self.site.mine(5 * SUPPORT)) == self.right
        check_sound(self.site)
        self.site.kill()


@soak.command(help="kill -9 while a daemon migrates a format 1 store, which must then open whole.")
@click.option("--count", default=40, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--released", metavar="PEERD", help="A released command, to write a large store. [default: small ones]")
@click.option("--baskets", default=2_400_000, show_default=True, help="The size of that store.")
@click.pass_obj
def migration(folder: str, count: int, seed: int, released: str | None, baskets: int) -> None:
    rng, old, site = random.Random(seed), Path(folder, "old"), RealSite(Path(folder, "site"), "site")
    tally: Counter[str] = Counter()
    try:
        folders = [store_written_by(released, old, baskets)] if released else committed_stores(old)
        stores = [OldStore(one, site) for one in folders]
        # A small store's steps are too short to aim between them.
        longest_delay = 2 * stores[0].seconds_per_file() if released else 0
        for number in range(count):
            store = rng.choice(stores)
            # Half of the kills come after the last file, or a large store would get few there.
            step = store.files + rng.randint(1, STEPS_AFTER_THE_FILES) if number % 2 else rng.randint(1, store.files)
            tally[store.kill_in_migration(step, longest_delay * rng.random() ** 3)] += 1
            store.check_whole()
    finally:
        site.kill()
    print_tally(tally)
    print(f"{count} kills, and the store opened whole after each.")


@soak.command(help="Rounds in a row on three daemons, with the starter, the protocol and the support in rotation.")
@click.option("--count", type=click.IntRange(50), default=1000, show_default=True)
@click.pass_obj
def rounds(folder: str, count: int) -> None:
    baskets = synthetic(6000)
    right = {Fraction(1, share): pooled_answer([baskets], Fraction(1, share)) for share in (20, 25, 30, 35, 40)}
    samples = []
    sites = deal(baskets, 3, "contiguous", 0)
    with RealMesh(folder, sites) as mesh:
        mesh.ingest(sites)
        turns = zip(range(1, count + 1), cycle(mesh.values()), cycle(PROTOCOLS), cycle(right))
        for number, starter, protocol, support in turns:
            assert found(starter.mine(support, protocol=protocol)) == right[support]
            if number % (count // 5) == 0:
                samples.append([(site.resident_bytes(), site.threads(), open_files(site)) for site in mesh.values()])
                shown = (
                    f"{size / 1e6:.1f} MB, {threads} threads, {files} files" for size, threads, files in samples[-1]
                )
                print(f"round {number:5}: {' | '.join(shown)}", flush=True)
    # The first fifth is for imports and caches. A single sample can be a few MB high.
    for (size, threads, _), *last in zip(samples[0], *samples[-2:], strict=True):
        last_size, last_threads, _ = map(min, zip(*last, strict=True))
        assert last_size - size < MOST_GROWTH_BYTES and last_threads - threads <= MOST_THREADS_MORE, "a daemon grew"
    print(f"{count} rounds, all right.")


def open_files(site: RealSite) -> int:
    return len(list(Path(f"/proc/{site.process.pid}/fd").iterdir()))


@soak.command(help="Many daemons in one round, twice: the first round also makes every connection.")
@click.option("--count", default=40, show_default=True)
@click.option("--protocol", default="lean", show_default=True)
@click.pass_obj
def sites(folder: str, count: int, protocol: str) -> None:
    baskets = synthetic(2500 * count)
    right, dealt = pooled_answer([baskets]), deal(baskets, count, "contiguous", 0)
    with RealMesh(folder, dealt) as mesh:
        mesh.ingest(dealt)
        for starter in min(mesh), max(mesh):
            seconds = mesh[starter].mine(SUPPORT, protocol=protocol).seconds
            assert all(found(site.client.result()) == right for site in mesh.values())
            print(f"{count} sites all hold the right {len(right):,} itemsets after {seconds:.1f} s.", flush=True)
        print(f"The largest daemon takes {max(site.resident_bytes() for site in mesh.values()) / 1e6:.0f} MB.")


if __name__ == "__main__":
    soak()
