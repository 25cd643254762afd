"""Runs seeded rounds of every protocol with loss, duplication, reordering and crashes, against the brute force.

    python benchmarks/fault_simulation.py [--runs 10000] [--first-seed 0]

A wrong answer, a hang, or a failure that blames a living site stops it, and names the protocol and the seed.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from meshes import run_with_faults

from peerd.protocols.registry import PROTOCOLS


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--protocols", default=",".join(PROTOCOLS))
    options = parser.parse_args()
    protocols, endings = options.protocols.split(","), Counter()
    for seed in range(options.first_seed, options.first_seed + options.runs):
        protocol = protocols[seed % len(protocols)]
        endings[protocol, run_with_faults(protocol, seed)] += 1
    for protocol in protocols:
        print(f"{protocol:8} {endings[protocol, True]:6,} right, {endings[protocol, False]:6,} named a crashed site")
    print(f"{endings.total():,} runs: no wrong answer and no hang")


if __name__ == "__main__":
    main()
