"""Mines Quest baskets that do not fit in a size of memory, beside a tenth as many that are held in memory.

python benchmarks/memory.py FOLDER [--baskets 100000000] [--memory 2GB] [--only daemon|command]

The generated files stay in FOLDER for the next run. At the default size they take about 4.3 GB.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from math import ceil
from pathlib import Path

from commands import run
from tables import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from answers import itemsets_of
from real_mesh import OPEN, PEERD, RealMesh

from peerd.api.local_mining import mine_sites
from peerd.api.reporter import Reporter
from peerd.mining.baskets import Baskets
from peerd.mining.query import Query
from peerd.mining.rows import Rows
from peerd.mining.thresholds import Threshold
from peerd.readers.quest import Quest

SUPPORT, ONE_IN = "0.1%", 1000
UNBOUNDED = "1000TB"
BLOCKS_PER_SLICE = 100


def generated(folder: Path, baskets: int) -> Path:
    path = folder / f"T10I4D{baskets}.dat"
    if not path.exists():
        run([*PEERD, "generate", path.stem, "--out", path])
    return path


def by_slices(baskets: int) -> dict[frozenset, int]:
    """The answer, with no level-wise code: the depth-first search mines each slice at half the support."""
    quest, min_count = Quest(10, 4, baskets), ceil(baskets / ONE_IN)
    blocks, sums, seen_bounds, all_bounds = quest.blocks(), Counter(), Counter(), 0
    while rows := list(islice(blocks, BLOCKS_PER_SLICE)):
        part = Baskets(Rows.concatenate(rows), quest.names)
        least = max(len(part) // ONE_IN // 2, 2)
        found = itemsets_of(mine_sites({"slice": part}, Query(Threshold(least)), Reporter()))
        sums.update(found)
        seen_bounds.update(dict.fromkeys(found, least - 1))
        all_bounds += least - 1
    for items, count in sums.items():
        if (unseen := all_bounds - seen_bounds[items]) and count + unseen >= min_count:
            sys.exit(f"the slices leave the count of {set(items)} open: try another number of baskets")
    return {items: count for items, count in sums.items() if count >= min_count}


def saved(path: Path) -> dict[frozenset, int]:
    lines = (line.split() for line in path.read_text().splitlines())
    answer = {frozenset(items): int(count.strip("()")) for *items, count in lines}
    path.unlink()
    return answer


def on_a_daemon(path: Path, memory: str, out: Path) -> list[tuple[str, float, int]]:
    """Each step's seconds, and the daemon's peak bytes. It is restarted after the ingest, to part the peaks."""
    steps = []
    with RealMesh(out.parent / f"{path.stem}-mesh", ["site"], OPEN | {"memory": memory}) as mesh:
        site = mesh["site"]

        def step(name: str, command: str, *arguments: object) -> None:
            started = time.perf_counter()
            done = subprocess.run([*PEERD, command, "--home", site.home.folder, *arguments], capture_output=True)
            if done.returncode:
                sys.exit(done.stderr.decode())
            seconds = site.last_round().seconds if command == "mine" else time.perf_counter() - started
            steps.append((f"daemon, {name}", seconds, site.peak_bytes()))

        step("ingest", "ingest", path)
        site.stop()
        site.start()
        for name in "first round", "second round":
            step(name, "mine", "--min-support", SUPPORT, "--itemsets", out)
    return steps


def with_the_command(path: Path, memory: str, out: Path) -> list[tuple[str, float, int]]:
    bound = [] if memory == UNBOUNDED else ["--memory", memory]
    seconds, mebibytes = run([*PEERD, "mine", path, "--min-support", SUPPORT, "--itemsets", out, *bound])
    return [("`peerd mine FILE`", seconds, int(mebibytes * 2**20))]


def main() -> None:
    ways = {"daemon": on_a_daemon, "command": with_the_command}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--baskets", type=int, default=100_000_000)
    parser.add_argument("--memory", default="2GB")
    parser.add_argument("--only", choices=ways)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    rows, answers = [], {}
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        out = Path(scratch, "itemsets.txt")
        for name in [options.only] if options.only else ways:
            for baskets, memory in (options.baskets // 10, UNBOUNDED), (options.baskets, options.memory):
                for step, seconds, peak in ways[name](generated(options.folder, baskets), memory, out):
                    bound = "none" if memory == UNBOUNDED else memory
                    rows.append([step, baskets, bound, f"{seconds:.1f}", f"{seconds / baskets * 1e6:.3f}", peak / 1e6])
                answers.setdefault(baskets, []).append(saved(out))
    header = ["Step", "Baskets", "Bound", "Seconds", "Seconds per million", "Peak, MB"]
    print_table(f"T10I4 at {SUPPORT}", header, sorted(rows, key=lambda row: row[0]))
    # Last, since a process's peak starts from the size of its parent.
    for baskets, found in answers.items():
        expected = by_slices(baskets)
        if any(answer != expected for answer in found):
            sys.exit(f"the answer for {baskets:,} baskets is wrong")
        print(f"{baskets:,} baskets: all {len(expected):,} itemsets and their counts are right")


if __name__ == "__main__":
    main()
