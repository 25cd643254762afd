"""Prints what `private` costs, as Markdown tables.

    python benchmarks/private_cost.py traffic [--cells 1,2,9]    bytes beside cd and lean, in the simulator
    python benchmarks/private_cost.py time [--runs 5] [CELL ...] rounds beside lean, on 4 running daemons
    python benchmarks/private_cost.py names [--names 1000000]    rounds over many distinct names, in the simulator

Each stops if `private` and `lean` disagree.
"""

import argparse
import statistics
import sys
import time

import numpy as np
import traffic
from cells import CELLS, MILLION, chosen
from tables import print_table
from traffic import fingerprint

from peerd.mesh.local import feed, throwaway_mesh
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.baskets import Baskets
from peerd.mining.query import Query
from peerd.mining.rows import Rows
from peerd.mining.thresholds import Threshold
from peerd.readers.read import read

SITES = 4


def check_agreement(outcomes, cell):
    if len({fingerprint(outcome) for outcome in outcomes}) != 1:
        sys.exit(f"{cell}: the protocols disagree")


def kilobytes(outcome):
    return statistics.mean(site.bytes_sent for site in outcome.sites) / 1000


def compare_traffic(options):
    cells = [cell for cell in traffic.CELLS if cell.sites >= 8]
    if options.cells:
        cells = [traffic.CELLS[int(number) - 1] for number in options.cells.split(",")]
    rows = []
    for cell in cells:
        sites = cell.counters()
        runs = [traffic.run(sites, cell.support, protocol) for protocol in ("cd", "lean", "private")]
        check_agreement([run.outcome for run in runs], cell)
        sent = [kilobytes(run.outcome) for run in runs]
        trips = [f"{run.round_trips:g}" for run in runs[1:]]
        rows.append([*cell.columns(), *(f"{size:,.1f}" for size in sent), f"{sent[2] / sent[0]:.2f}", *trips])
    header = ["Data", "Sites", "Support", "cd", "lean", "private", "private / cd", "Round trips, lean", "private"]
    print_table("Kilobytes sent per site", header, rows)


def compare_time(options):
    rows = []
    for cell in chosen(CELLS, options.cells) if options.cells else MILLION:
        sites = deal(read(cell.path).baskets, SITES)
        seconds = {"lean": [], "private": []}
        with throwaway_mesh(sites) as mesh:
            feed(mesh, sites)
            outcomes = {}
            for _ in range(1 + options.runs):
                for protocol, times in seconds.items():
                    started = time.perf_counter()
                    answered = mesh[min(mesh)].client.mine(Query(Threshold(cell.min_count), protocol=protocol))
                    times.append(time.perf_counter() - started)
                    outcomes[protocol] = answered.outcome
        check_agreement(outcomes.values(), cell)
        lean, private = (statistics.median(times[1:]) for times in seconds.values())
        rows.append([str(cell), f"{lean:.2f}", f"{private:.2f}", f"{private / lean:.2f}"])
    print_table(f"Seconds for a round on {SITES} daemons", ["Cell", "lean", "private", "private / lean"], rows)


def long_tail(names):
    """Baskets of 4 items. Every name occurs, and as many occurrences again follow a power law."""
    rng = np.random.default_rng(0)
    items = rng.permutation(np.append(np.arange(names), (names ** rng.random(names)).astype(int) - 1))
    rows = np.sort(items[: len(items) // 4 * 4].reshape(-1, 4), axis=1)
    distinct = np.diff(rows, axis=1, prepend=-1) > 0
    offsets = np.append(0, np.cumsum(distinct.sum(axis=1)))
    return Baskets(Rows(offsets, rows[distinct].astype(np.uint32)), [f"item {name:x}" for name in range(names)])


def compare_names(options):
    sites, rows = deal(long_tail(options.names), SITES), []
    for min_count in options.min_counts:
        outcomes, row = [], []
        for protocol in ("lean", "private"):
            started = time.process_time()
            outcomes.append(simulate(sites, Query(Threshold(min_count), protocol=protocol)).outcome)
            row += [f"{time.process_time() - started:.1f}", f"{kilobytes(outcomes[-1]):,.0f}"]
        check_agreement(outcomes, min_count)
        rows.append([min_count, f"{len(outcomes[0].lattice.names):,}", *row])
    header = ["Minimum count", "Frequent items", "lean, s", "lean, KB", "private, s", "private, KB"]
    print_table(f"{options.names:,} names: CPU seconds of all {SITES} sites, and kilobytes per site", header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tables = parser.add_subparsers(required=True)
    table = tables.add_parser("traffic")
    table.add_argument("--cells", help="numbers of traffic.py's cells; default: those with 8 sites or more")
    table.set_defaults(compare=compare_traffic)
    table = tables.add_parser("time")
    table.add_argument("cells", nargs="*", help="parts of the names of cells; default: the million-basket ones")
    table.add_argument("--runs", type=int, default=5)
    table.set_defaults(compare=compare_time)
    table = tables.add_parser("names")
    table.add_argument("--names", type=int, default=1_000_000)
    table.add_argument("--min-counts", type=int, nargs="+", default=[1000, 20, 3])
    table.set_defaults(compare=compare_names)
    options = parser.parse_args()
    options.compare(options)


if __name__ == "__main__":
    main()
