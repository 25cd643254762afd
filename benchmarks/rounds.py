"""Times `lean` on 4 running daemons, from the query to a table, beside the fastest rival on the pooled baskets.

python benchmarks/rounds.py [--runs 3] [PART OF A CELL'S NAME ...]

The rivals' times are the latest that speed.py or rivals.py took.
"""

import argparse
import statistics
from functools import partial

import rivals
from cells import CELLS, Cell, chosen
from contenders import peerd_table, table_totals
from tables import print_header, print_ratios, print_row
from timing import Failure, Timing, isolated, repeat

SITES = 4


def _on_daemons(cell: Cell, runs: int, max_seconds: float) -> Timing | Failure:
    # Imported in the fork, since a process that has started gRPC cannot fork again.
    import peerd
    from peerd.errors import Code, PeerdError
    from peerd.mesh.local import feed, throwaway_mesh
    from peerd.mesh.partition import deal
    from peerd.readers.read import read

    sites = deal(read(cell.path).baskets, SITES)
    with throwaway_mesh(sites) as mesh:
        feed(mesh, sites)
        connection = peerd.connect(mesh[min(mesh)].client.home.folder)
        try:
            return repeat(partial(peerd_table, connection.mine, cell), table_totals, 1 + runs, max_seconds)
        except PeerdError as error:
            return Failure("refused" if error.code == Code.PAST_LIMIT else "failed", str(error))


def print_mesh_table(cells: list[Cell], runs: int) -> None:
    entries = {cell: rivals.remembered(cell) for cell in cells}
    print_header(f"A mesh of {SITES} daemons", ["Cell", "Fastest rival, s", "First query, s", "Mesh, s", "Ratio", "MB"])
    ratios, failures = [], {}
    for cell in cells:
        theirs, ours = rivals.fastest(entries[cell]).outcome.seconds, isolated(partial(_on_daemons, cell, runs))
        if isinstance(ours, Failure):
            failures[cell] = ours
            print_row([str(cell), f"{theirs:.3f}", "", ours.kind, "", ""])
            continue
        rivals.check(cell, ours, entries[cell])
        seconds = statistics.median(ours.runs[1:] or ours.runs)
        ratios.append(theirs / seconds)
        times = (f"{figure:.3f}" for figure in (theirs, ours.runs[0], seconds))
        print_row([str(cell), *times, f"**{ratios[-1]:.2f}×**", ours.megabytes])
    print()
    print_ratios("The mesh", ratios, len(cells))
    for cell, failure in failures.items():
        print(f"- {cell}: {failure.kind}. {' '.join(failure.detail.split())}".rstrip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print_mesh_table(chosen(CELLS, options.cells), options.runs)


if __name__ == "__main__":
    main()
