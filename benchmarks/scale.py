"""Shows how time and memory grow with the data, from file to file, on one site and on four.

python benchmarks/scale.py [PART OF A CASE'S NAME ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from cells import GENERATED, Cell
from commands import PEERD
from timing import family, megabytes


def quest(name: str) -> Callable[[], Path]:
    return lambda: Cell(name, 1).path


def widened(name: str, extra: Callable[[np.random.Generator], list[list[int]]]) -> Callable[[], Path]:
    """T10I4D1000K with more items in its baskets. They are numbered from 1,000, after its own."""

    def make() -> Path:
        path = GENERATED / f"{name}.dat"
        if not path.exists():
            with quest("T10I4D1000K")().open() as lines, path.open("w") as file:
                for line, items in zip(lines, extra(np.random.default_rng(0)), strict=True):
                    print(line.rstrip(), *items, file=file)
        return path

    return make


def with_random_items(distinct: int, each: int) -> Callable[[], Path]:
    return widened(f"plus-{distinct}", lambda rng: rng.integers(1000, 1000 + distinct, (10**6, each)).tolist())


CASES = {
    "1 million baskets": (quest("T10I4D1000K"), "0.01%"),
    "10 million baskets": (quest("T10I4D10M"), "0.01%"),
    "100,000 rare items more": (with_random_items(100_000, 3), "0.01%"),
    "1 million rare items more": (with_random_items(1_000_000, 3), "0.01%"),
    "one basket of 10,000 items": (widened("long", lambda _: [range(10_000), *[[]] * (10**6 - 1)]), "0.01%"),
    "50,000 frequent items": (with_random_items(50_000, 8), "0.01%"),
}


def measure(path: Path, support: str, sites: int) -> tuple[int, float, float]:
    """Itemsets, seconds, and the sum of the processes' peaks in megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = ["--itemsets", f"{folder}/itemsets.txt", "--stats", f"{folder}/stats.json"]
        started, peaks = time.perf_counter(), {}
        process = subprocess.Popen(
            [*PEERD, path, "--min-support", support, "--sites", str(sites), *outputs], stderr=subprocess.PIPE, text=True
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peaks |= {pid: peak for pid in family(process.pid) if (peak := megabytes(pid, "VmHWM"))}
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        if ended[1]:
            sys.exit(process.stderr.read())
        return json.loads(Path(folder, "stats.json").read_text())["itemsets"], seconds, sum(peaks.values())


def main() -> None:
    print("| T10I4 at 0.01% | Itemsets | One site, s | MB | Four sites, s | MB, all five processes |")
    print("|" + " --- |" * 6)
    for name, (make, support) in CASES.items():
        if any(part in name for part in sys.argv[1:] or [""]):
            one, four = (measure(make(), support, sites) for sites in (1, 4))
            if one[0] != four[0]:
                sys.exit(f"{name}: {one[0]} itemsets on one site, {four[0]} on four")
            print(
                f"| {name} | {one[0]:,} | {one[1]:.2f} | {one[2]:,.0f} | {four[1]:.2f} | {four[2]:,.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
