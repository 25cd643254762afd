"""Times a site that is fed every night, with a month's history and with three years', and the rate of a large ingest.

A day has 2,000 baskets of about 10 items out of 30,000, with ids, times and labels.
"""

import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from tables import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from real_mesh import RealSite

from peerd.mining.baskets import Baskets
from peerd.mining.window import DAY
from peerd.readers.options import ReadOptions
from peerd.readers.read import read
from peerd.records.datasets import DropRequest

MONTH, THREE_YEARS = 30, 1095
BASKETS_A_DAY = 2000
ITEMS = 30_000
CORRECTED_SHARE = 0.005
FIRST_DAY = 18_262
ID_KINDS = "rising", "random"
COLUMNS = {"basket_column": "id", "item_column": "item", "time_column": "time", "label_column": "label"}
OPTIONS = [f"--{name.replace('_', '-')}={column}" for name, column in COLUMNS.items()]

CODES = pa.array([str(1_000_000 + 37 * item) for item in range(ITEMS)])
LABELS = pa.array([f"Own brand product {item} 500 g" for item in range(ITEMS)])

Timer = Callable[[RealSite, Callable[[], object]], float]


def sales(day: int, ids: str, size: int = BASKETS_A_DAY, exported: int | None = None) -> pa.Table:
    """A row per item, with popularity after Zipf's law. Each day of export corrects a few other baskets."""
    rng = np.random.default_rng(day)
    lengths = 1 + rng.poisson(9, size)
    basket = np.repeat(np.arange(size), lengths)
    items = (20 * ((ITEMS / 20 + 1) ** rng.random(len(basket)) - 1)).astype(np.int64)
    if exported is not None:
        corrected = np.random.default_rng([day, exported]).random(size) < CORRECTED_SHARE
        items[np.cumsum(lengths)[corrected] - 1] //= 2
    seconds = (FIRST_DAY + day) * 86_400 + np.sort(rng.integers(8 * 3600, 22 * 3600, size))
    if ids == "rising":
        texts = pa.array(day * size + np.arange(size)).cast(pa.string())
    else:
        digits = np.frombuffer(rng.bytes(18 * size).hex().encode(), np.uint8).reshape(size, 36).copy()
        digits[:, [8, 13, 18, 23]] = ord("-")
        texts = pa.array(digits.view("S36").ravel()).cast(pa.string())
    times = seconds.astype("datetime64[s]")[basket]
    return pa.table({"id": texts.take(basket), "time": times, "item": CODES.take(items), "label": LABELS.take(items)})


def baskets_of(table: pa.Table) -> Baskets:
    return read(table, ReadOptions(**COLUMNS, keep_ids=True)).baskets


def command(site: RealSite, *arguments: object) -> None:
    done = site.run(*arguments)
    assert done.returncode == 0, done.stderr


def wall_seconds(_: RealSite, call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def cpu_seconds(site: RealSite, call: Callable[[], object]) -> float:
    """Of the daemon, this process and the commands that it runs."""
    # Linux's clock of another process's CPU time, as clock_getcpuclockid(3) gives it.
    daemon = ~site.process.pid << 3 | 2

    def spent() -> float:
        return time.clock_gettime(daemon) + time.process_time() + sum(os.times()[2:4])

    began = spent()
    call()
    return spent() - began


@contextmanager
def serving() -> Iterator[RealSite]:
    with tempfile.TemporaryDirectory() as folder:
        site = RealSite(Path(folder, "shop"), "shop")
        try:
            site.start()
            yield site
        finally:
            site.kill()


class Feed:
    """Each step prepares a call, through the command or the client, and gives it back to be timed."""

    def __init__(self, site: RealSite, ids: str, days: int) -> None:
        self.site, self.ids, self.days, self.today = site, ids, days, days
        # Each source is an ingest of its own. Sending several at once only shortens the wait.
        for start in range(0, days, 15):
            sources = [(f"day {day}", baskets_of(sales(day, ids))) for day in range(start, min(start + 15, days))]
            site.client.ingest(sources, repeated_ids="replace")

    def restart(self) -> None:
        """Also cuts the history back to its length."""
        self.site.client.drop(DropRequest("default", baskets_before=(FIRST_DAY + self.today - self.days) * DAY))
        self.site.stop()
        self.site.start()

    def daily_file(self, way: str) -> Callable[[], object]:
        return self._ingest(sales(self.today, self.ids), way)

    def rolling_export(self, way: str) -> Callable[[], object]:
        days = range(self.today - 6, self.today + 1)
        return self._ingest(pa.concat_tables(sales(day, self.ids, exported=self.today) for day in days), way)

    def round_on_the_last_week(self, way: str) -> Callable[[], object]:
        since, until = FIRST_DAY + self.today - 7, FIRST_DAY + self.today
        if way == "client":
            return partial(self.site.mine, Fraction(1, 1000), since=since * DAY, until=until * DAY)
        window = f"--since={np.datetime64(since, 'D')}", f"--until={np.datetime64(until, 'D')}"
        return partial(command, self.site, "mine", "--min-support=0.1%", *window)

    def round_after_a_period_replace(self, way: str) -> Callable[[], object]:
        self.today += 1
        days = range(self.today - 7, self.today)
        export = baskets_of(pa.concat_tables(sales(day, self.ids) for day in days))
        self.site.client.ingest([("export", export)], replace=True, since=(FIRST_DAY + days[0]) * DAY)
        return self.round_on_the_last_week(way)

    def _ingest(self, table: pa.Table, way: str) -> Callable[[], object]:
        self.today += 1
        if way == "client":
            return partial(self.site.client.ingest, [("export", baskets_of(table))])
        path = self.site.home.folder.with_name("export.csv")
        pyarrow.csv.write_csv(table, path)
        return partial(command, self.site, "ingest", path, *OPTIONS)


def time_nights(ids: str, days: int, runs: int, timer: Timer) -> dict[tuple[str, str, str], float]:
    """Medians by step, way and state of the daemon."""
    seconds = defaultdict(list)
    with serving() as site:
        feed = Feed(site, ids, days)
        for step in (
            feed.daily_file,
            feed.rolling_export,
            feed.round_on_the_last_week,
            feed.round_after_a_period_replace,
        ):
            name = step.__name__.replace("_", " ")
            for way in ("client", "command") * runs:
                feed.restart()
                seconds[name, way, "restarted"].append(timer(site, step(way)))
                if step == feed.round_on_the_last_week:
                    # Else the second round would find its baskets in memory.
                    feed.daily_file("client")()
                seconds[name, way, "warm"].append(timer(site, step(way)))
    return {key: statistics.median(values) for key, values in seconds.items()}


def history_rows(runs: int, timer: Timer) -> Iterator[list[str]]:
    for ids in ID_KINDS:
        month, years = (time_nights(ids, days, runs, timer) for days in (MONTH, THREE_YEARS))
        for step, way in dict.fromkeys(key[:2] for key in month):
            pairs = ((month[step, way, state], years[step, way, state]) for state in ("warm", "restarted"))
            yield [
                step,
                ids,
                way,
                *(f"{1e3 * one:.0f} → {1e3 * other:.0f} ({other / one:.1f}×)" for one, other in pairs),
            ]


def rate_rows(size: int, runs: int, timer: Timer) -> Iterator[list[str]]:
    for ids in ID_KINDS:
        with serving() as site:
            table = sales(0, ids, size).drop_columns("label")
            files = [site.home.folder.with_name(name) for name in ("sales.csv", "sales.parquet")]
            pyarrow.csv.write_csv(table, files[0])
            pyarrow.parquet.write_table(table, files[1])
            del table
            options = ReadOptions(**{**COLUMNS, "label_column": None}, keep_ids=True)
            calls = [partial(command, site, "ingest", path, *OPTIONS[:-1]) for path in files]
            calls.append(partial(site.client.ingest, [("sales", read(files[1], options).baskets)]))
            rates = []
            for call in calls:
                seconds = []
                for _ in range(runs):
                    seconds.append(timer(site, call))
                    assert site.client.drop(DropRequest("default", whole_dataset=True)).baskets == size
                rates.append(f"{size / statistics.median(seconds) / 1e6:.2f}")
        yield [ids, *rates]


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["history", "rate"]))
@click.option("--runs", default=3, show_default=True, help="Each figure is the median of so many.")
@click.option("--baskets", default=2_000_000, show_default=True, help="The size of the large ingest.")
@click.option("--cpu", is_flag=True, help="Count the CPU time of all processes, for a machine that is busy.")
def main(parts: tuple[str, ...], runs: int, baskets: int, cpu: bool) -> None:
    timer, unit = (cpu_seconds, " of CPU time") if cpu else (wall_seconds, "")
    if "history" in parts or not parts:
        header = ["Step", "Ids", "Through the", "Warm", "After a restart"]
        print_table(f"Milliseconds{unit}, with a month's history → three years'", header, history_rows(runs, timer))
    if "rate" in parts or not parts:
        header = ["Ids", "Command, CSV", "Command, Parquet", "Client, already read"]
        print_table(f"Million baskets a second{unit}", header, rate_rows(baskets, runs, timer))


if __name__ == "__main__":
    main()
