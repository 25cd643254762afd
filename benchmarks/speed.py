"""Times peerd.mine beside pyfim, rusket and mlxtend, from baskets in memory to a complete result in memory.

python benchmarks/speed.py [--runs 5] [--tiers] [PART OF A CELL'S NAME ...]

Each contender runs in a process of its own, with the garbage collector off. Needs Linux, for the peak memory.
"""

import argparse
import ctypes
import gc
import json
import math
import multiprocessing
import os
import re
import signal
import statistics
import sys
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import contenders
import rusket  # noqa: F401  (once here, not in each contender's process)
from cells import CELLS, GENERATED, SMALL, Cell, chosen
from contenders import Contender, Inputs, Totals

_FIRST_TRIAL_SECONDS = 60
_LEAST_SECONDS = 0.2
_FASTEST = GENERATED / "fastest-algorithms.json"


@dataclass(frozen=True)
class Timing:
    seconds: float
    best_seconds: float
    megabytes: float
    totals: Totals


def _megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _measure(contender: Contender, data: object, runs: int, patience: float, tier: str, pipe: Connection) -> None:
    gc.disable()
    os.environ["PEERD_CPU"] = tier
    call = contender.prepare(data)
    # Memory that was freed earlier would otherwise be reused unseen.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, seconds = _megabytes("VmRSS"), []
    # A short call is repeated more, since one run of it is mostly noise.
    while len(seconds) < runs or sum(seconds) < _LEAST_SECONDS:
        # The first run also pays for memory that the process has never touched.
        signal.setitimer(signal.ITIMER_REAL, patience * (1.5 if seconds else 5))
        started = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - started)
        signal.setitimer(signal.ITIMER_REAL, 0)
        if len(seconds) == 1:
            peak, totals = _megabytes("VmHWM") - before, contender.totals(answer)
        del answer
    pipe.send(Timing(statistics.median(seconds), min(seconds), peak, totals))


def timed(contender: Contender, inputs: Inputs, runs: int, patience: float = 0, tier: str = "") -> Timing | None:
    """None if a run took well over `patience`, or the miner crashed."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    arguments = contender, getattr(inputs, contender.form), runs, patience, tier, writer
    child = multiprocessing.get_context("fork").Process(target=_measure, args=arguments)
    child.start()
    child.join()
    return reader.recv() if reader.poll() else None


def _remembered() -> dict[str, list[list[str]]]:
    return json.loads(_FASTEST.read_text()) if _FASTEST.exists() else {}


def fastest_of_each_peer(cell: Cell, inputs: Inputs) -> list[Contender]:
    """Tries every algorithm and input, and remembers the winners for later runs on this machine."""
    entrants = list(contenders.peers(cell, inputs, with_mlxtend=cell in SMALL))
    remembered = _remembered()
    if str(cell) not in remembered:
        best: dict[str, tuple[float, Contender]] = {}
        for entrant in entrants:
            bounds = [seconds + 0.05 for seconds, _ in best.values()]
            patience = _FIRST_TRIAL_SECONDS if cell in SMALL else min(bounds, default=_FIRST_TRIAL_SECONDS)
            timing = timed(entrant, inputs, 3, patience)
            if timing and timing.best_seconds < best.get(entrant.miner, (math.inf,))[0]:
                best[entrant.miner] = timing.best_seconds, entrant
        remembered[str(cell)] = [[winner.miner, winner.algorithm, winner.form] for _, winner in best.values()]
        _FASTEST.parent.mkdir(parents=True, exist_ok=True)
        _FASTEST.write_text(json.dumps(remembered))
    return [
        entrant for entrant in entrants if [entrant.miner, entrant.algorithm, entrant.form] in remembered[str(cell)]
    ]


def remembered_algorithm(cell: Cell, miner: str) -> str:
    if str(cell) not in _remembered():
        fastest_of_each_peer(cell, Inputs(cell))
    return next(algorithm for name, algorithm, _ in _remembered()[str(cell)] if name == miner)


def compare(cell: Cell, runs: int, tiers: list[str]) -> float:
    """Prints the cell's row, and returns how many times faster peerd is than the fastest peer on that peer's input."""
    inputs = Inputs(cell)
    peers = {peer.miner: (peer, timed(peer, inputs, runs)) for peer in fastest_of_each_peer(cell, inputs)}
    rival, theirs = min(peers.values(), key=lambda entry: entry[1].seconds)
    ours = timed(contenders.peerd(cell, rival.form), inputs, runs)
    variants = [timed(contenders.peerd(cell, rival.form, threads=1), inputs, runs)]
    variants += [timed(contenders.peerd(cell, rival.form), inputs, runs, tier=tier) for tier in tiers]
    pyfim = peers["pyfim"][1]
    if any(timing.totals != pyfim.totals for timing in (ours, *variants)):
        sys.exit(f"{cell}: peerd's totals are {ours.totals}, but pyfim's are {pyfim.totals}")

    def peer_cell(miner: str) -> str:
        if miner not in peers:
            return "–"
        peer, timing = peers[miner]
        milliseconds = f"{timing.seconds * 1000:,.{1 if timing.seconds < 0.1 else 0}f}"
        return f"{milliseconds} {peer.algorithm}{'' if timing.totals == ours.totals else ' ≠'}"

    row = [str(cell), f"{ours.totals[0]:,}", *map(peer_cell, ("pyfim", "rusket", "mlxtend"))]
    row += [f"{ours.seconds * 1000:,.1f}", f"**{theirs.seconds / ours.seconds:.1f}×**"]
    row += [f"{theirs.seconds / timing.seconds:.1f}×" for timing in variants]
    print("|", " | ".join([*row, f"{ours.megabytes:,.0f} / {pyfim.megabytes:,.0f}"]), "|", flush=True)
    return theirs.seconds / ours.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--tiers", action="store_const", const=["avx2", "portable"], default=[], help="time these too")
    options = parser.parse_args()
    header = ["Cell", "Rows", "pyfim, ms", "rusket, ms", "mlxtend, ms", "peerd, ms", "Ratio", "One thread"]
    header += [*options.tiers, "MB, peerd / pyfim"]
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header), flush=True)
    ratios = [compare(cell, options.runs, options.tiers) for cell in chosen(CELLS, options.cells)]
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}×, least {min(ratios):.1f}×.")
    print("≠: that peer's answer differs from peerd's and pyfim's.")
    print("–: clearly slower than pyfim, or it cannot answer.")


if __name__ == "__main__":
    main()
