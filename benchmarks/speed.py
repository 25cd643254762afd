"""Prints every table of docs/speed.md: peerd beside pyfim, rusket and mlxtend, on one site and on a mesh.

python benchmarks/speed.py [--runs 3] [--tiers] [--tables site,mesh] [PART OF A CELL'S NAME ...]

Each contender runs in a process of its own, with the garbage collector off. Needs Linux, for the peak memory.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import contenders
import rivals
from cells import CELLS, Cell, chosen
from contenders import Inputs
from rivals import RIVALS, Entry
from rounds import print_mesh_table
from tables import print_header, print_ratios, print_row
from timing import Failure, Timing, timed

_SCRIPTS = ("commands", "scale", "paths")
_TABLES = ("site", "mesh", *_SCRIPTS)


def _rival_column(entry: Entry, ours: Timing) -> str:
    timing = entry.outcome
    if isinstance(timing, Failure):
        return timing.kind
    milliseconds = f"{timing.seconds * 1000:,.{1 if timing.seconds < 0.1 else 0}f}"
    return f"{milliseconds} {entry.algorithm}{'' if timing.totals == ours.totals else ' ≠'}"


def _time_peerd(cell: Cell, inputs: Inputs, entries: dict[str, Entry], runs: int, options: dict) -> Timing:
    ours = timed(contenders.peerd(cell, rivals.fastest(entries).form, **options), inputs, runs)
    if isinstance(ours, Failure):
        sys.exit(f"{cell}: peerd gave no answer: {ours.kind} {ours.detail}")
    rivals.check(cell, ours, entries)
    return ours


def print_site_table(cells: list[Cell], runs: int, tiers: list[str]) -> None:
    variants = {"Two threads": {"threads": 2}, "One thread": {"threads": 1}}
    variants |= {tier: {"threads": 2, "tier": tier} for tier in tiers}
    times = [f"{miner}, ms" for miner in (*RIVALS, "peerd")]
    print_header("One site", ["Cell", "Rows", *times, *variants, "MB, peerd / pyfim"])
    ratios, notes = defaultdict(list), []
    for cell in cells:
        inputs = Inputs(cell)
        entries = rivals.timed_again(cell, inputs, runs)
        timings = {name: _time_peerd(cell, inputs, entries, runs, options) for name, options in variants.items()}
        for name, timing in timings.items():
            ratios[name].append(rivals.fastest(entries).outcome.seconds / timing.seconds)
        ours = timings["Two threads"]
        row = [str(cell), ours.totals[0], *(_rival_column(entries[rival], ours) for rival in RIVALS)]
        first, *others = (f"{column[-1]:.1f}×" for column in ratios.values())
        memory = f"{ours.megabytes:,.0f} / {entries['pyfim'].outcome.megabytes:,.0f}"
        print_row([*row, f"{ours.seconds * 1000:,.1f}", f"**{first}**", *others, memory])
        for rival, entry in entries.items():
            if isinstance(entry.outcome, Failure) and entry.outcome.detail:
                notes.append(f"- {cell}, {rival}: {entry.outcome.kind}. {entry.outcome.detail}")
        del inputs
    print()
    for name, column in ratios.items():
        print_ratios(name, column, len(cells))
    print(*notes, sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tiers", action="store_const", const=["avx2", "portable"], default=[], help="time these too")
    parser.add_argument("--tables", help=f"some of {','.join(_TABLES)}; default: all, or the first two of named cells")
    options = parser.parse_args()
    tables = options.tables.split(",") if options.tables else _TABLES[:2] if options.cells else _TABLES
    if not set(tables) <= set(_TABLES):
        parser.error(f"--tables takes {', '.join(_TABLES)}")
    if not (cells := chosen(CELLS, options.cells)):
        parser.error("no cell has such a name: benchmarks/cells.py lists them")
    if "site" in tables:
        print_site_table(cells, options.runs, options.tiers)
    if "mesh" in tables:
        print_mesh_table(cells, options.runs)
    for script in (name for name in _SCRIPTS if name in tables):
        print(flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{script}.py")], check=True)


if __name__ == "__main__":
    main()
