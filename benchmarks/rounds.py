"""Times `lean` rounds on 4 running daemons that hold the data, beside the fastest peer on the pooled baskets.

python benchmarks/rounds.py [--runs 5] [PART OF A CELL'S NAME ...]
"""

import argparse
import statistics
import sys
import time

from cells import DENSE, MILLION, Cell, chosen
from contenders import Inputs
from speed import Timing, fastest_of_each_peer, timed

SITES = 4


def fastest_peer(cell: Cell, runs: int) -> tuple[Timing, Timing]:
    """Its timing, and pyfim's, whose answer can be trusted."""
    inputs = Inputs(cell)
    timings = {peer.miner: timed(peer, inputs, runs) for peer in fastest_of_each_peer(cell, inputs)}
    return min(timings.values(), key=lambda timing: timing.seconds), timings["pyfim"]


def compare(cell: Cell, runs: int, peer: Timing, pyfim: Timing) -> None:
    import peerd
    from peerd.mesh.local import feed, throwaway_mesh
    from peerd.mesh.partition import deal
    from peerd.readers.read import read

    sites = deal(read(cell.path).baskets, SITES)
    with throwaway_mesh(sites) as mesh:
        started = time.perf_counter()
        feed(mesh, sites)
        ingest_seconds = time.perf_counter() - started
        connection = peerd.connect(mesh[min(mesh)].client.home.folder)
        rounds, totals = [], []
        for _ in range(1 + runs):
            started = time.perf_counter()
            result = connection.mine(min_count=cell.min_count)
            table = result.itemsets
            totals.append(time.perf_counter() - started)
            rounds.append(result.facts.seconds)
            if (len(table), table["count"].to_numpy().sum()) != pyfim.totals:
                sys.exit(f"{cell}: the answer differs from pyfim's")
    warm, whole = statistics.median(rounds[1:]), statistics.median(totals[1:])
    figures = " | ".join(f"{seconds:.2f}" for seconds in (peer.seconds, ingest_seconds, rounds[0], warm, whole))
    print(f"| {cell} | {figures} | **{peer.seconds / warm:.2f}×** | {peer.seconds / whole:.2f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    cells = chosen([*MILLION, *DENSE], options.cells)
    # The peers run in forked processes, so they all go before this one starts gRPC.
    peers = [fastest_peer(cell, options.runs) for cell in cells]
    print("| Cell | Peer, s | Ingest | First round | Round | To a table | Ratio, round | Ratio, to a table |")
    print("|" + " --- |" * 8)
    for cell, timings in zip(cells, peers, strict=True):
        compare(cell, options.runs, *timings)


if __name__ == "__main__":
    main()
