"""Rounds over slow links and through relays, on real daemons. Prints Markdown tables.

    python benchmarks/links.py slow [CASE ...]          slow links, side by side in network namespaces; needs root
    python benchmarks/links.py relayed [--runs 7] [CELL ...]   5 sites on loopback, 4 relayed, beside all direct
    python benchmarks/links.py many [--sites 40]        sites that dial out to one relay, on loopback

Each stops with an error if an answer is wrong, or a frozen site is not named within 30 s.
"""

import argparse
import json
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import brute
from cells import CELLS, MILLION, chosen
from namespaces import HostedMesh, HostedSite, Internet
from private_cost import hashed_rows
from real_mesh import RealMesh, found, in_background, shops, wait_until
from tables import print_table

from peerd.mesh.partition import deal
from peerd.readers.read import read
from peerd.site.identity.cards import CardRole

FROZEN_SECONDS = 30
NAME_BYTES = 102


@dataclass(frozen=True)
class Case:
    megabytes: float
    kilobits: int
    path: str
    """direct, relayed, proxy (relayed, and by a proxy) or analyst (who fetches a result of that size)."""
    fault: str = ""
    """In mid-transfer: "frozen" stops one site, and "cut" silently drops its connections that carry the data."""
    queue_ms: int = 400

    def __str__(self):
        queue = f", {self.queue_ms} ms of queue" * (self.queue_ms != Case.queue_ms)
        return f"{self.megabytes:g} MB at {self.kilobits} kbit/s, {self.path}{queue}{self.fault and ', '}{self.fault}"


CASES = [
    *(Case(*link, path) for link in ((1.5, 512), (7, 2000), (1.5, 256)) for path in ("direct", "relayed")),
    Case(1.5, 256, "proxy"),
    Case(1.5, 256, "analyst"),
    *(Case(1.5, 256, path, queue_ms=2000) for path in ("direct", "relayed")),
    *(Case(1.5, 256, path, fault) for fault in ("frozen", "cut") for path in ("direct", "relayed")),
]


def wide_baskets(megabytes, seed):
    """Pairs of items whose random names, which `cd` sends to every site, take about that much."""
    rng = random.Random(seed)
    names = [rng.randbytes(50).hex() for _ in range(int(megabytes * 1e6 / NAME_BYTES))]
    return [["common", name] for name in names]


def run_case(case, folder):
    """Three sites, each behind a link of that rate. The relay has a fast one, and no data."""
    with Internet() as internet:
        dials_out = case.path in ("relayed", "proxy")
        proxy = internet.proxy(folder, "user", "secret") if case.path == "proxy" else None
        host = internet.host_behind_nat if dials_out else internet.public_host
        sites = [HostedSite(folder / name, host(), dials_out=dials_out) for name in "abc"]
        relays = [HostedSite(folder / "relay", internet.public_host(), role=CardRole.RELAY)] if dials_out else []
        for site in sites if proxy else ():
            site.environment["https_proxy"] = f"http://user:secret@{proxy.address}:8888"
        with HostedMesh(*sites, *relays) as mesh:
            asker, slow, least, options = sites[0], sites, 2, ["--protocol=cd"]
            baskets = {site.name: wide_baskets(case.megabytes / 2, site.name) for site in sites}
            if case.path == "analyst":
                asker = HostedSite(folder / "ana", internet.public_host(), {}, dials_out=True, role=CardRole.ANALYST)
                asker.home.trust([sites[0].home.card()])
                sites[0].home.trust([asker.home.card()])
                baskets = {site.name: wide_baskets(case.megabytes / 3, site.name) for site in sites}
                slow, least, options = [asker], 1, ["--max-len=1"]
            mesh.ingest(baskets)
            for site in slow:
                internet.slow_down(site.host, case.kilobits, case.queue_ms)
            counts = Counter(item for own in baskets.values() for basket in own for item in basket)
            right = {frozenset([item]): count for item, count in counts.items() if count >= least}
            began = time.monotonic()
            answer = in_background(asker.mine, least, *options)
            if case.fault:
                wait_until(lambda: carried(sites[2].host) > 200_000, 300)
            if case.fault == "cut":
                cut_busy_connections(sites[2].host)
            if frozen := case.fault == "frozen":
                sites[2].freeze()
                began = time.monotonic()
            answer, seconds = answer.result(), time.monotonic() - began
            passed = "at site c:" in answer and seconds < FROZEN_SECONDS if frozen else answer == right
            outcome = answer.strip() if isinstance(answer, str) else "right" if passed else "wrong"
            megabytes = min(carried(site.host, "rx" if case.path == "analyst" else "tx") for site in slow) / 1e6
            return passed, [str(case), f"{megabytes:.2f}", f"{seconds:.0f}", outcome]


def carried(host, direction="tx"):
    return json.loads(host.run("ip", "-j", "-s", "link", "show", "uplink").stdout)[0]["stats64"][direction]["bytes"]


def cut_busy_connections(host):
    listed = host.run("ss", "-HOtni").stdout
    sent = re.findall(r":(\d+) +\S+:\d+ .*bytes_sent:(\d+)", listed)
    ports = ", ".join(port for port, size in sent if int(size) > 30_000)
    host.firewall(f"""
        chain in {{ type filter hook input priority 0; tcp dport {{ {ports} }} drop; }}
        chain out {{ type filter hook postrouting priority 0; tcp sport {{ {ports} }} drop; }}""")


def slow_links(options, folder):
    runs = []
    for number, case in enumerate(chosen(CASES, options.cases)):
        (folder / str(number)).mkdir()
        runs.append(in_background(run_case, case, folder / str(number)))
        # They mostly wait, once their daemons have started.
        time.sleep(options.apart)
    passed, rows = zip(*(run.result() for run in runs), strict=True)
    header = ["Case", "MB on a slow link, one way", "Seconds (since the freeze)", "Outcome"]
    print_table("Three sites on slow links", header, rows)
    if not all(passed):
        sys.exit("a case failed")


def cpu_seconds(mesh):
    stats = (Path(f"/proc/{site.process.pid}/stat").read_text().split() for site in mesh.values())
    return sum(int(fields[13]) + int(fields[14]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def relayed_time(options, folder):
    rows = []
    for number, cell in enumerate(chosen(CELLS, options.cells) if options.cells else MILLION):
        sites = deal(read(cell.path).baskets, 5)
        starter, *others = sorted(sites)
        with ExitStack() as stack:
            meshes = [
                stack.enter_context(RealMesh(folder / f"{number}-{len(dial_out)}", sites, dial_out=dial_out))
                for dial_out in ((), others)
            ]
            for mesh in meshes:
                mesh.ingest(sites)
            runs, answers = ([], []), set()
            for _ in range(1 + options.runs):
                for mesh, figures in zip(meshes, runs, strict=True):
                    began, cpu = time.perf_counter(), cpu_seconds(mesh)
                    answered = mesh[starter].mine(cell.min_count, protocol=options.protocol)
                    figures.append((time.perf_counter() - began, cpu_seconds(mesh) - cpu))
                    answers.add(int(hashed_rows(answered.outcome.lattice).sum()))
        if len(answers) > 1:
            sys.exit(f"{cell}: the answers differ")
        row = [str(cell)]
        for column in range(2):
            direct, relayed = (statistics.median(run[column] for run in figures[1:]) for figures in runs)
            row += [f"{direct:.2f}", f"{relayed:.2f}", f"{relayed / direct:.2f}"]
        rows.append(row)
    header = ["Cell", "Direct, s", "Relayed, s", "Ratio", "Direct, CPU s", "Relayed, CPU s", "Ratio"]
    print_table(f"A round of {options.protocol} on 5 daemons: medians of {options.runs}, taken in turn", header, rows)


def many_sites(options, folder):
    baskets = shops([f"shop{number:02}" for number in range(options.sites)])
    least = 12 * options.sites
    right = brute.itemsets([basket for own in baskets.values() for basket in own], least)
    with RealMesh(folder, ["relay", *baskets], dial_out=baskets, relays=["relay"]) as mesh:
        mesh.ingest(baskets)
        rows, relay = [], {"relay": mesh["relay"]}
        for protocol in options.protocols:
            began, cpu = time.perf_counter(), cpu_seconds(relay)
            if found(mesh["shop00"].mine(least, protocol=protocol)) != right:
                sys.exit(f"{protocol}: the answer is wrong")
            seconds = time.perf_counter() - began, cpu_seconds(relay) - cpu
            rows.append([protocol, *(f"{figure:.1f}" for figure in seconds), mesh["relay"].peak_bytes() / 1e6])
        status = mesh["shop00"].run("status")
    header = ["Protocol", "Seconds", "The relay's CPU s", "The relay's peak MB"]
    print_table(f"Rounds of {options.sites} sites on one relay, one after another", header, rows)
    print("\n" + status.stdout.partition("\n\n")[2])
    if status.returncode:
        sys.exit(status.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    tables = parser.add_subparsers(required=True)
    table = tables.add_parser("slow")
    table.add_argument("cases", nargs="*", help="parts of the names of cases; default: all")
    table.add_argument("--apart", type=float, default=10, help="seconds between the starts of two cases")
    table.set_defaults(measure=slow_links)
    table = tables.add_parser("relayed")
    table.add_argument("cells", nargs="*", help="parts of the names of cells; default: the million-basket ones")
    table.add_argument("--runs", type=int, default=7)
    table.add_argument("--protocol", default="lean")
    table.set_defaults(measure=relayed_time)
    table = tables.add_parser("many")
    table.add_argument("--sites", type=int, default=40)
    table.add_argument("--protocols", nargs="+", default=["lean", "lean", "darci"])
    table.set_defaults(measure=many_sites)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.measure(options, Path(folder))


if __name__ == "__main__":
    main()
