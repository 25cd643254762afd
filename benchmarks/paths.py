"""Times the paths that the other benchmarks leave out: each writer, `to_pandas`, and each protocol's own computing.

python benchmarks/paths.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas  # noqa: F401  (so that no row pays for importing it)
from cells import Cell
from tables import print_table

import peerd
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.registry import PROTOCOLS
from peerd.readers.read import read

WRITTEN = Cell("T10I4D100K.dat", 5)
SPLIT = Cell("chess.dat", 1918)
ROUNDS = [Cell("retail.dat", 88), Cell("T10I4D100K.dat", 100), Cell("chess.dat", 1918), Cell("T20I6D1000K", 2500)]


def milliseconds(work: Callable[[], object], runs: int = 3) -> float:
    """The median."""
    timings = []
    for _ in range(runs):
        started = time.perf_counter()
        kept = work()
        timings.append(time.perf_counter() - started)
        del kept
    return 1000 * sorted(timings)[runs // 2]


def outputs(folder: Path) -> None:
    many, ruled = (peerd.mine(cell.path, min_count=cell.min_count) for cell in (WRITTEN, SPLIT))

    def written(write: Callable[[Path], object], extension: str) -> float:
        paths = (folder / f"{run}.{extension}" for run in range(3))
        taken = milliseconds(lambda: write(next(paths)))
        for path in folder.iterdir():
            path.unlink()
        return taken

    write_rules = partial(ruled.write_rules, max_consequent=1)
    rows = [
        [f".{extension}", written(many.write_itemsets, extension), written(write_rules, extension)]
        for extension in ("txt", "csv", "jsonl", "parquet")
    ]
    rows.append(["pandas", milliseconds(many.to_pandas), milliseconds(lambda: ruled.rules_to_pandas(max_consequent=1))])
    rules = len(ruled.rules(max_consequent=1))
    print_table("Milliseconds:", ["To", f"{len(many):,} itemsets", f"{rules:,} rules, every measure"], rows)


def protocols() -> None:
    rows = []
    for cell in ROUNDS:
        sites = deal(read(cell.path).baskets, 4)
        queries = [Query(Threshold(cell.min_count), protocol=protocol) for protocol in PROTOCOLS]
        rows.append([str(cell), *(milliseconds(partial(simulate, sites, q, share_work=False), 1) for q in queries)])
    print_table("Milliseconds for all four sites of a round, one after another:", ["Cell", *PROTOCOLS], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        outputs(Path(scratch))
    protocols()
