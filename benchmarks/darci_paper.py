"""Repeats the experiment of the DARCI paper: draws its Figures 3 and 4, and sets our numbers beside its tables.

    python benchmarks/darci_paper.py [--figures docs/figures] [--seconds S]

Each cell is kept in build/ as it finishes, so a run that is stopped, or given only S seconds, resumes where it was.
"""

import argparse
import json
import sys
import time
from collections import defaultdict
from functools import lru_cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from tables import print_table

from peerd.mesh.partition import site_names
from peerd.mesh.simulator import simulate
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import darci, ddm
from peerd.protocols.core.closing import digest
from peerd.protocols.core.messages import Kind
from peerd.protocols.core.roster import Roster
from peerd.readers.quest import Quest

ROOT = Path(__file__).parents[1]
DATA = {"DS1": "T10.I4", "DS2": "T20.I6"}
SITES = (20, 40, 60, 80, 100)
SUPPORTS = ("2%", "1.5%", "1%", "0.5%")
BASKETS_A_SITE = 100_000
# To show how much rests on the generator's draw: (patterns, seed), for DS2 at 1%.
DRAWS = list(product((2000, 1000, 500), range(3)))
DRAW_SITES = 10

# As printed in the paper. Table 4's rows are level 1, the LFCI, and levels 2 to 10.
TABLE_4_ROWS = ["1", "LFCI", *map(str, range(2, 11))]
TABLE_4 = {
    ("DS1", "darci"): [366, 651, 11, 29, 18, 2, 1, 1, 0, 0, 0],
    ("DS1", "ddm"): [368, 0, 240, 254, 197, 110, 42, 10, 1, 0, 0],
    ("DS2", "darci"): [554, 4669, 81, 68, 104, 62, 14, 6, 2, 0, 0],
    ("DS2", "ddm"): [555, 0, 1587, 1456, 1693, 1561, 1047, 586, 240, 68, 12],
}
TABLE_5 = {
    "Case 1: frequent at all sites": 1232,
    "Case 2: frequent at none": 148_601,
    "Case 3: frequent at some": 593,
    "Case 3-1: frequent here, so in the LFCI": 267,
    "Case 3-2: pruned by its best scenario": 245,
    "Case 3-3: DARCI broadcasts it": 81,
    "Case 3: DDM broadcasts it": 355,
}


def generate(data, sites, **settings):
    baskets = Quest.named(f"{DATA[data]}.D{sites * BASKETS_A_SITE}", **settings).baskets()
    starts = range(0, len(baskets), BASKETS_A_SITE)
    return [Counter(baskets.slice(start, start + BASKETS_A_SITE)) for start in starts]


def measure(counters, support):
    """Counts per site, by level. DDM with one sender at a time is worked out from what DARCI's sites count."""
    sites, threshold = dict(zip(site_names(len(counters)), counters, strict=True)), Threshold.read(support, None)
    sent, own_counts, levels = defaultdict(int), defaultdict(list), []

    def tally(_, send):
        if send.counts:
            sent["LFCI" if send.message.kind is Kind.LFCI else str(send.message.step)] += send.counts

    def best_scenario(known, site, counts, work=darci.best_scenario):
        own_counts[site].append(counts)
        return work(known, site, counts)

    with patch.object(darci, "best_scenario", best_scenario):
        run = simulate(sites, Query(threshold, protocol="darci"), tap=tally, on_progress=levels.append)
    roster = Roster(threshold, len(sites) * BASKETS_A_SITE, [BASKETS_A_SITE] * len(sites))
    counts = [np.array(level) for level in zip(*(own_counts[site] for site in range(len(sites))), strict=True)]
    told = [ddm.one_at_a_time(roster, level) for level in counts]
    cell = {
        "darci": {level: total / len(sites) for level, total in sent.items()},
        "ddm": {str(level): reported.sum() / len(sites) for level, reported in enumerate(told, 1)},
        "frequent": sum(level.frequent for level in levels),
        "darci_bytes": np.mean([site.bytes_sent for site in run.outcome.sites]),
    }
    if len(counts) > 1:
        large = counts[1] >= roster.local_min_counts[0]
        some, broadcast = ~large.all(axis=0), sent["2"] / len(sites)
        here = large[:, some].sum() / len(sites)
        cases = [(~some).sum(), levels[1].candidates - len(some), some.sum(), here, some.sum() - here - broadcast]
        cell["cases"] = [*map(float, cases), broadcast, told[1][:, some].sum() / len(sites)]
    if len(sites) == SITES[-1]:
        batched = simulate(sites, Query(threshold, protocol="ddm")).outcome
        assert digest(batched.lattice) == digest(run.outcome.lattice)
        cell["batched"] = np.mean([site.counts_sent for site in batched.sites])
        cell["batched_bytes"] = np.mean([site.bytes_sent for site in batched.sites])
    return cell


def measure_all(store, seconds):
    """Returns a function from the parts of a cell's name to its figures."""
    cells, stop = json.loads(store.read_text()) if store.exists() else {}, time.monotonic() + seconds
    generated = lru_cache(1)(generate)

    def fill(name, data, sites, support, most_sites, **settings):
        if name in cells:
            return
        if time.monotonic() > stop:
            sys.exit(f"{len(cells)} cells are done: run it again for the rest")
        print(name, file=sys.stderr)
        cells[name] = measure(generated(data, most_sites, **settings)[:sites], support)
        store.parent.mkdir(exist_ok=True)
        store.write_text(json.dumps(cells))

    for data, sites, support in product(DATA, SITES, SUPPORTS):
        fill(f"{data} {sites} {support}", data, sites, support, SITES[-1])
    for patterns, seed in DRAWS:
        fill(f"draw {patterns} {seed}", "DS2", DRAW_SITES, "1%", DRAW_SITES, patterns=patterns, seed=seed)
    return lambda *name: cells[" ".join(map(str, name))]


def total(cell, protocol):
    return sum(cell[protocol].values())


def print_tables(cell):
    columns = []
    for (data, protocol), printed in TABLE_4.items():
        ours = cell(data, 100, "1%")[protocol]
        listed = [ours.get(row, 0) for row in TABLE_4_ROWS[:-1]]
        columns += [[*printed, sum(printed)], [*listed, sum(ours.values()) - sum(listed), sum(ours.values())]]
    header = [f"{data} {protocol.upper()}, {whose}" for data, protocol in TABLE_4 for whose in ("paper", "ours")]
    labels = [*TABLE_4_ROWS[:-1], "10 and up", "Total"]
    print_table("Table 4", ["Level", *header], zip(labels, *columns, strict=True))
    cases = zip(TABLE_5, TABLE_5.values(), cell("DS2", 100, "1%")["cases"], strict=True)
    print_table("Table 5", ["Pairs", "Paper", "Ours"], cases)
    rows = []
    for data, support in product(DATA, SUPPORTS):
        ours = cell(data, 100, support)
        counts = [total(ours, "darci"), total(ours, "ddm"), ours["batched"]]
        shares = [f"{counts[0] / other:.0%}" for other in counts[1:]]
        kilobytes = [ours["darci_bytes"] / 1000, ours["batched_bytes"] / 1000]
        rows.append([data, support, ours["frequent"], *counts, *shares, *kilobytes])
    header = ["Data", "Support", "Frequent itemsets", "DARCI", "DDM", "Batched DDM", "DARCI / DDM", "DARCI / batched"]
    print_table("100 sites", [*header, "DARCI, KB", "Batched DDM, KB"], rows)
    rows = []
    for patterns, seed in DRAWS:
        ours = cell("draw", patterns, seed)
        counts = [total(ours, "darci"), total(ours, "ddm")]
        parts = [ours["darci"]["1"], ours["frequent"], ours["darci"]["LFCI"]]
        rows.append([patterns, seed, *parts, *counts, f"{counts[0] / counts[1]:.0%}"])
    header = ["Patterns", "Seed", "Level 1", "Frequent itemsets", "LFCI", "DARCI", "DDM", "DARCI / DDM"]
    print_table(f"Other draws of DS2, at {DRAW_SITES} sites and 1%", header, rows)


def draw(cell, folder):
    folder.mkdir(parents=True, exist_ok=True)
    by_sites, by_support = (Figure(figsize=(9, 3.4), layout="constrained") for _ in range(2))
    for data, left, right in zip(DATA, by_sites.subplots(1, 2), by_support.subplots(1, 2), strict=True):
        for protocol, style in (("darci", "C0o"), ("ddm", "C1s")):
            for support, line in (("0.5%", "-"), ("1%", "--")):
                counts = [sites * total(cell(data, sites, support), protocol) / 1000 for sites in SITES]
                left.plot(SITES, counts, style + line, label=f"{protocol.upper()}, {support}")
            counts = [100 * total(cell(data, 100, support), protocol) / 1000 for support in SUPPORTS]
            right.plot(SUPPORTS, counts, style + "-", label=protocol.upper())
        batched = [100 * cell(data, 100, support)["batched"] / 1000 for support in SUPPORTS]
        right.plot(SUPPORTS, batched, "C2^:", label="DDM, batched")
        left.set(xlabel="Sites", xticks=SITES)
        right.set(xlabel="Support, at 100 sites")
        for axes in (left, right):
            axes.set(title=f"{data}: {DATA[data]}", ylabel="Counts sent by all sites, thousands", ylim=0)
            axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "peerd"}):
        by_sites.savefig(folder / "darci-figure-3.svg", metadata={"Date": None})
        by_support.savefig(folder / "darci-figure-4.svg", metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figures", type=Path, default=ROOT / "docs" / "figures")
    parser.add_argument(
        "--store", type=Path, default=ROOT / "build" / "darci-paper.json", help="delete it to start anew"
    )
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no cell after this long")
    options = parser.parse_args()
    cell = measure_all(options.store, options.seconds)
    print_tables(cell)
    draw(cell, options.figures)


if __name__ == "__main__":
    main()
