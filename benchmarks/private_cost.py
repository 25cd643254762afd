"""Prints what `private` costs, as Markdown tables.

    python benchmarks/private_cost.py traffic [--cells 1,2,9]    bytes beside cd and lean, in the simulator
    python benchmarks/private_cost.py time [--runs 5] [CELL ...] rounds beside lean, on 4 running daemons
    python benchmarks/private_cost.py names [--names 1000000]    rounds over many distinct names, in the simulator
    python benchmarks/private_cost.py comparison [--sizes N ...] the comparison on shares beside MPyC's, on loopback

`private` has a floor of 10. Each stops if it releases an itemset or a count that `lean` does not find.
"""

import argparse
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import traffic
from cells import CELLS, MILLION, chosen
from tables import print_table

from peerd.mesh.local import feed, throwaway_mesh
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.baskets import Baskets
from peerd.mining.query import Query
from peerd.mining.rows import Rows
from peerd.mining.thresholds import Threshold
from peerd.readers.read import read

SITES = 4
FLOOR = 10


def query(threshold, protocol):
    return Query(threshold, protocol=protocol, least_group=FLOOR if protocol == "private" else 0)


def hashed_rows(lattice):
    """A hash of each row's items and count."""
    items, above, rows = np.array(list(map(hash, lattice.names)), np.int64), np.zeros(1, np.int64), [np.empty(0, int)]
    for level in lattice.levels:
        above = above[level.parents] + items[level.items]
        rows.append(above + level.counts)
    return np.concatenate(rows)


def share_released(lean, private, cell):
    """Of the itemsets that `lean` counts and finds frequent."""
    frequent, released = hashed_rows(lean.lattice), hashed_rows(private.lattice)
    if not np.isin(released, frequent).all():
        sys.exit(f"{cell}: the protocols disagree")
    return f"{len(released) / len(frequent):.1%}"


def kilobytes(outcome):
    return statistics.mean(site.bytes_sent for site in outcome.sites) / 1000


def compare_traffic(options):
    cells = [cell for cell in traffic.CELLS if cell.sites >= 8]
    if options.cells:
        cells = [traffic.CELLS[int(number) - 1] for number in options.cells.split(",")]
    rows = []
    for cell in cells:
        sites = cell.counters()
        threshold = Threshold.read(cell.support, None)
        cd, lean, private = (simulate(sites, query(threshold, protocol)) for protocol in ("cd", "lean", "private"))
        sent = [kilobytes(run.outcome) for run in (cd, lean, private)]
        row = [*cell.columns(), *(f"{size:,.1f}" for size in sent), f"{sent[2] / sent[0]:.2f}"]
        row += [f"{private.round_trips:g}", f"{private.seconds:.1f}"]
        rows.append([*row, share_released(lean.outcome, private.outcome, cell)])
    header = ["Data", "Sites", "Support", "cd", "lean", "private", "private / cd"]
    header += ["Round trips", "Modelled seconds", "Released"]
    print_table("Kilobytes sent per site, and then figures of private", header, rows)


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
                    answered = mesh[min(mesh)].client.mine(query(Threshold(cell.min_count), protocol))
                    times.append(time.perf_counter() - started)
                    outcomes[protocol] = answered.outcome
        released = share_released(*outcomes.values(), cell)
        lean, private = (statistics.median(times[1:]) for times in seconds.values())
        rows.append([str(cell), f"{lean:.2f}", f"{private:.2f}", f"{private / lean:.2f}", released])
    header = ["Cell", "lean", "private", "private / lean", "Released"]
    print_table(f"Seconds for a round on {SITES} daemons", header, rows)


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
            outcomes.append(simulate(sites, query(Threshold(min_count), protocol)).outcome)
            row += [f"{time.process_time() - started:.1f}", f"{kilobytes(outcomes[-1]):,.0f}"]
        share_released(*outcomes, min_count)
        rows.append([min_count, *(len(outcome.lattice.names) for outcome in outcomes), *row])
    header = ["Minimum count", "Frequent items", "Released", "lean, s", "lean, KB", "private, s", "private, KB"]
    print_table(f"{options.names:,} names: CPU seconds of all {SITES} sites, and kilobytes per site", header, rows)


def run_parties(system, size, runs):
    """The median wall seconds and CPU seconds of all three parties, and the bytes that they send."""
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(3)]
    with ExitStack() as stack:
        parties = []
        for party in range(3):
            command = [sys.executable, Path(__file__).with_name("comparison_party.py"), system, size, runs, party]
            process = subprocess.Popen([*map(str, command + ports)], stdout=subprocess.PIPE, text=True)
            parties.append(stack.enter_context(process))
            stack.callback(process.kill)
        figures = []
        for process in parties:
            figures.append(process.communicate()[0].split())
            if process.returncode:
                sys.exit(f"a party of {system} failed")
    sent, times = np.split(np.array(figures, float), [1], axis=1)
    return np.median(times[:, ::2].max(axis=0)), np.median(times[:, 1::2].sum(axis=0)), sent.sum()


def compare_with_mpyc(options):
    rows = []
    for size in options.sizes:
        ours, theirs = (run_parties(system, size, options.runs) for system in ("peerd", "mpyc"))
        seconds = [f"{side[column]:.3g}" for column in range(2) for side in (ours, theirs)]
        rows.append([size, *seconds, *(f"{side[2] / size:,.1f}" for side in (ours, theirs))])
    header = ["Sums", "peerd, s", "MPyC, s", "peerd, CPU s", "MPyC, CPU s", "peerd, bytes a sum", "MPyC, bytes a sum"]
    print_table("Three parties open which 12-bit sums reach a threshold", header, rows)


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
    table = tables.add_parser("comparison")
    table.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000])
    table.add_argument("--runs", type=int, default=3)
    table.set_defaults(compare=compare_with_mpyc)
    options = parser.parse_args()
    options.compare(options)


if __name__ == "__main__":
    main()
