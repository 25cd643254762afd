"""Prints the bytes that each protocol sends over a whole round, and its modelled time, as Markdown tables.

    python benchmarks/traffic.py [--cells 1,2,9]

Rounds run in the simulator, through the daemons' codec, on links of 50 ms and 10 Mbit/s.
"""

import argparse
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

from cells import DATA
from tables import print_table

from peerd.errors import LimitError
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import lean
from peerd.protocols.lean.heuristics import Heuristics
from peerd.readers.quest import Quest
from peerd.readers.read import read
from peerd.results.result import Result

# On data that already lives at its sites, wbdm is fdm.
PAPERS = ("cd", "fpm", "ddm", "darci", "fdm")
RECODED = "fdm, lean's coding"
QUEST_BASKETS = 100_000


@dataclass(frozen=True)
class Cell:
    data: str
    """A file in the data folder, or a Quest name without its size."""
    sites: int
    support: str
    split: str = "stratified"

    def counters(self):
        if "." in self.data:
            sites = deal(read(DATA / self.data).baskets, self.sites, self.split)
        else:
            sites = deal(Quest.named(f"{self.data}D{QUEST_BASKETS * self.sites}").baskets(), self.sites, "contiguous")
        return {name: Counter(baskets) for name, baskets in sites.items()}

    def columns(self):
        name = Path(self.data).stem + (", contiguous" if self.split == "contiguous" else "")
        return [name if "." in self.data else f"{name}, {QUEST_BASKETS:,} a site", self.sites, self.support]


CELLS = [
    Cell("T10I4", 20, "0.5%"),
    Cell("T20I6", 20, "0.5%"),
    Cell("T10I4D100K.dat", 8, "0.25%"),
    Cell("retail.dat", 8, "0.2%", "contiguous"),
    Cell("BMS-WebView-2.dat", 8, "0.2%", "contiguous"),
    Cell("mushroom.dat", 8, "20%"),
    Cell("chess.dat", 8, "70%"),
    Cell("connect.dat", 8, "90%"),
    Cell("retail.dat", 3, "0.1%"),
    Cell("T10I4D100K.dat", 3, "0.1%"),
    Cell("groceries.csv", 4, "0.5%"),
    Cell("onlineretail.dat", 5, "1%", "contiguous"),
    Cell("accidents_first10k.dat", 12, "50%"),
    Cell("T40I10D100K_first10k.dat", 6, "1.5%"),
    Cell("T10I4", 50, "0.5%"),
    Cell("T10I4", 100, "0.5%"),
]


class FdmHeuristics(Heuristics):
    """FDM in lean's coding: all itemsets, the local thresholds, every site a polling site and every level polled.

    FDM's distributed pruning saves counting but no message, so it and the lists of large sites that feed it are left
    out. That, and a single polling site for level 1, only makes this column smaller.
    """

    generators_only = False

    def plans(self, candidates, min_count):
        return []

    def report_thresholds(self, roster):
        return roster.local_min_counts

    def polling_aggregators(self, rotation, candidates):
        return rotation.take(min(rotation.sites, len(candidates)))


def run(sites, support, protocol):
    if protocol != RECODED:
        return simulate(sites, Query(Threshold.read(support, None), protocol=protocol))
    with patch.object(lean, "mine", partial(lean.mine, heuristics=FdmHeuristics())):
        return run(sites, support, "lean")


@dataclass(frozen=True)
class Figures:
    kilobytes: float
    """This and `messages` are means over the sites."""
    messages: float
    seconds: float
    round_trips: float


def measure(cell):
    """Figures by protocol. One that stops at a limit has none."""
    sites, figures, answers = cell.counters(), {}, set()
    for protocol in (*PAPERS, RECODED, "lean"):
        try:
            simulation = run(sites, cell.support, protocol)
        except LimitError as error:
            print(f"{cell}: {protocol}: {error}", file=sys.stderr)
            continue
        sent = simulation.outcome.sites
        figures[protocol] = Figures(
            sum(site.bytes_sent for site in sent) / len(sent) / 1000,
            sum(site.messages_sent for site in sent) / len(sent),
            simulation.seconds,
            simulation.round_trips,
        )
        answers.add(fingerprint(simulation.outcome))
    if len(answers) != 1:
        sys.exit(f"{cell}: the protocols disagree")
    return figures


def fingerprint(outcome):
    table = Result.of_round(outcome, 0.0).itemsets
    return len(table), table["count"].to_numpy().sum(dtype="int64").item()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", help=f"which of the cells 1 to {len(CELLS)} to run, with commas")
    options = parser.parse_args()
    cells = [CELLS[int(number) - 1] for number in options.cells.split(",")] if options.cells else CELLS
    protocols, traffic, times = (*PAPERS, RECODED, "lean"), [], []
    for cell in cells:
        figures = measure(cell)
        ours, best = figures["lean"], min(figures[name].kilobytes for name in PAPERS if name in figures)
        sizes = [f"{figures[name].kilobytes:,.1f}" if name in figures else "limit" for name in protocols]
        seconds = [f"{figures[name].seconds:.2f}" if name in figures else "limit" for name in protocols]
        traffic.append([*cell.columns(), *sizes, f"{ours.kilobytes / best:.2f}"])
        times.append([*cell.columns(), *seconds, f"{ours.round_trips:g}", f"{ours.messages:.0f}"])
    header = ["Data", "Sites", "Support", *protocols]
    print_table("Kilobytes sent per site", [*header, "lean / best of the papers"], traffic)
    print_table("Modelled seconds", [*header, "lean's round trips", "lean's messages per site"], times)


if __name__ == "__main__":
    main()
