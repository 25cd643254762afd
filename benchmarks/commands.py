"""Times whole processes: `peerd mine` from file to file beside a pyfim script, a small job, and a cold mesh.

python benchmarks/commands.py [--runs 3] [PART OF A CELL'S NAME ...]
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cells import DATA, TABLE, Cell, chosen
from rivals import fastest_algorithm

PEERD = [Path(sys.executable).with_name("peerd"), "mine"]
PYFIM_SCRIPT = """
import gc, sys, fim
gc.disable()
algorithm, source, target, min_count, out = sys.argv[1:]
with open(source) as lines:
    baskets = [line.split() for line in lines]
baskets.append([])
itemsets = getattr(fim, algorithm)(baskets, target, supp=-int(min_count))
with open(out, "w") as file:
    file.writelines(f"{' '.join(items)} ({count})\\n" for items, count in itemsets)
"""


def run(command: list) -> tuple[float, float]:
    """Seconds, and the peak in megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def in_turn(commands: list[list], runs: int, outputs: tuple[Path, ...] = ()) -> list[tuple[float, float]]:
    """The medians of each command."""
    figures = []
    for _ in range(runs):
        for output in outputs:
            output.unlink(missing_ok=True)
        figures.append([run(command) for command in commands])
    return [tuple(map(statistics.median, zip(*each, strict=True))) for each in zip(*figures, strict=True)]


def file_to_file(cell: Cell, runs: int, folder: Path) -> None:
    ours, theirs = folder / "peerd.txt", folder / "pyfim.txt"
    target = "s" if cell.target == "all" else cell.target[0]
    algorithm = fastest_algorithm(cell, "pyfim")
    commands = [
        [*PEERD, cell.path, "--min-count", cell.min_count, "--target", cell.target, "--itemsets", ours],
        [sys.executable, "-c", PYFIM_SCRIPT, algorithm, cell.path, target, cell.min_count, theirs],
    ]
    (seconds, peak), (their_seconds, their_peak) = in_turn(commands, runs, (ours, theirs))
    # The same lines, in another order of lines and of items.
    if ours.stat().st_size != theirs.stat().st_size:
        sys.exit(f"{cell}: the two files differ")
    sizes = f"{ours.stat().st_size / 2**20:,.0f} | {their_seconds:.2f} | {seconds:.2f}"
    print(f"| {cell} | {sizes} | **{their_seconds / seconds:.1f}×** | {peak:,.0f} / {their_peak:,.0f} |", flush=True)


def small_jobs(runs: int, folder: Path) -> None:
    job = [*PEERD, DATA / "groceries.csv", "--min-support", "1%"]
    commands = {
        '`python -c "import pandas"`': [sys.executable, "-c", "import pandas"],
        "groceries at 1%, rules on the terminal": job,
        "the same, itemsets and rules to files": [*job, "--itemsets", folder / "i.csv", "--rules", folder / "r.csv"],
        "the same on `--sites 4`, from cold": [*job, "--sites", 4],
    }
    print("\n| Whole process | Seconds |\n| --- | --- |")
    for name, (seconds, _) in zip(commands, in_turn(list(commands.values()), runs), strict=True):
        print(f"| {name} | {seconds:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    # As pip does on installing, which an editable install leaves out.
    compileall.compile_dir(Path(__file__).parents[1] / "peerd", quiet=1)
    print("| Cell | File, MB | pyfim script, s | peerd, s | Ratio | MB, peerd / pyfim |\n|" + " --- |" * 6)
    with tempfile.TemporaryDirectory() as folder:
        for cell in chosen(TABLE, options.cells):
            file_to_file(cell, options.runs, Path(folder))
        small_jobs(2 * options.runs + 1, Path(folder))


if __name__ == "__main__":
    main()
