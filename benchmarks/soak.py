"""Evidence on real daemons: kills at random moments, many rounds in a row, and many sites in one round.

Every answer is compared with that of the one-site miner on the pooled baskets. Any breach ends the run with an error.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from answers import itemsets_of
from real_mesh import RealMesh, RealSite, found, in_background

import peerd
from peerd.mesh.partition import deal
from peerd.mining.baskets import Baskets
from peerd.protocols.registry import PROTOCOLS
from peerd.readers.quest import Quest
from peerd.site.store.check import damage_in

SUPPORT = Fraction(1, 100)
HANG_SECONDS = 60
MOST_GROWTH_BYTES = 8 << 20
MOST_THREADS_MORE = 4


def synthetic(baskets: int, seed: int = 0) -> Baskets:
    return Quest.named(f"T8I4D{baskets}", seed=seed, items=200, patterns=100).baskets()


def pooled_answer(parts: Iterable[Baskets], support: Fraction = SUPPORT) -> dict[frozenset[str], int]:
    return itemsets_of(peerd.mine(Baskets.concatenate(list(parts)), min_support=support))


class Killings:
    """Kills a daemon at a random moment of an ingest or a round, restarts it, and checks what the mesh then holds."""

    def __init__(self, mesh: RealMesh, seed: int) -> None:
        self.mesh, self.rng = mesh, random.Random(seed)
        self.pool = synthetic(200_000, seed)
        self.held = {name: [self.part()] for name in mesh}
        self.tally: Counter[str] = Counter()
        self.slowest_failure = 0.0
        mesh.ingest({name: parts[0] for name, parts in self.held.items()})
        self.check_a_round()

    def part(self) -> Baskets:
        start = self.rng.randrange(len(self.pool) - 20_000)
        return self.pool.slice(start, start + self.rng.randrange(10_000, 20_000))

    def check_a_round(self) -> None:
        self.right = pooled_answer(part for parts in self.held.values() for part in parts)
        assert found(self.rng.choice(list(self.mesh.values())).mine(SUPPORT)) == self.right

    def kill_within(self, seconds: float, victim: RealSite) -> None:
        time.sleep(self.rng.uniform(0, 1.1 * seconds))
        victim.kill()

    def during_an_ingest(self, victim: RealSite) -> None:
        parts, before = [self.part(), self.part()], self.held[victim.name]
        sources = [(f"part {number}", part) for number, part in enumerate(parts)]
        replace = len(before) > 2 or self.rng.random() < 0.3
        after = parts if replace else before + parts
        began = time.monotonic()
        victim.client.ingest(sources, "rehearsal", replace=True)
        ingest = in_background(victim.client.ingest, sources, replace=replace, again=True)
        self.kill_within(time.monotonic() - began, victim)
        error = ingest.exception(HANG_SECONDS)
        assert error is None or isinstance(error, peerd.PeerdError), error
        victim.start()
        [size] = [dataset.baskets for dataset in victim.client.datasets() if dataset.name == "default"]
        if size == sum(map(len, after)):
            self.held[victim.name] = after
            self.tally[f"ingest: all stored, {'unacknowledged' if error else 'acknowledged'}"] += 1
        else:
            assert error and size == sum(map(len, before)), "an ingest was lost, or stored in part"
            self.tally["ingest: none stored"] += 1

    def during_a_round(self, victim: RealSite) -> None:
        starter, protocol = self.rng.choice(list(self.mesh.values())), self.rng.choice(PROTOCOLS)
        seconds = starter.mine(SUPPORT, protocol=protocol).seconds
        answer = in_background(starter.mine, SUPPORT, protocol=protocol)
        self.kill_within(seconds, victim)
        killed = time.monotonic()
        victim.start()
        if error := answer.exception(HANG_SECONDS):
            assert isinstance(error, peerd.PeerdError), error
            assert f"at site {victim.name}:" in str(error) or f"daemon of {victim.name} " in str(error), error
            self.slowest_failure = max(self.slowest_failure, time.monotonic() - killed)
        else:
            assert found(answer.result()) == self.right
        self.tally[f"round: {'failed, naming the site' if error else 'right answer'}"] += 1
        for site in self.mesh.values():
            assert found(site.client.result()) == self.right


@click.group(help=__doc__)
@click.pass_context
def soak(context: click.Context) -> None:
    context.obj = context.with_resource(tempfile.TemporaryDirectory())


@soak.command(help="kill -9 in turn during ingests and rounds, on three daemons.")
@click.option("--count", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.pass_obj
def kills(folder: str, count: int, seed: int) -> None:
    with RealMesh(folder, ["north", "south", "west"]) as mesh:
        killings = Killings(mesh, seed)
        for number in range(count):
            kill = killings.during_a_round if number % 2 else killings.during_an_ingest
            kill(killings.rng.choice(list(mesh.values())))
            killings.check_a_round()
        assert not any(damage_in(site.home.store_path) for site in mesh.values())
    for outcome, times in sorted(killings.tally.items()):
        print(f"{times:5} {outcome}")
    print(f"{count} kills, no damage. The slowest failure came {killings.slowest_failure:.1f} s after its kill.")


@soak.command(help="Rounds in a row on three daemons, with the starter, the protocol and the support in rotation.")
@click.option("--count", type=click.IntRange(50), default=1000, show_default=True)
@click.pass_obj
def rounds(folder: str, count: int) -> None:
    baskets = synthetic(6000)
    right = {Fraction(1, share): pooled_answer([baskets], Fraction(1, share)) for share in (20, 25, 30, 35, 40)}
    samples = []
    sites = deal(baskets, 3, "contiguous", 0)
    with RealMesh(folder, sites) as mesh:
        mesh.ingest(sites)
        turns = zip(range(1, count + 1), cycle(mesh.values()), cycle(PROTOCOLS), cycle(right))
        for number, starter, protocol, support in turns:
            assert found(starter.mine(support, protocol=protocol)) == right[support]
            if number % (count // 5) == 0:
                samples.append([(site.resident_bytes(), site.threads(), open_files(site)) for site in mesh.values()])
                shown = (
                    f"{size / 1e6:.1f} MB, {threads} threads, {files} files" for size, threads, files in samples[-1]
                )
                print(f"round {number:5}: {' | '.join(shown)}", flush=True)
    # The first fifth is for imports and caches. A single sample can be a few MB high.
    for (size, threads, _), *last in zip(samples[0], *samples[-2:], strict=True):
        last_size, last_threads, _ = map(min, zip(*last, strict=True))
        assert last_size - size < MOST_GROWTH_BYTES and last_threads - threads <= MOST_THREADS_MORE, "a daemon grew"
    print(f"{count} rounds, all right.")


def open_files(site: RealSite) -> int:
    return len(list(Path(f"/proc/{site.process.pid}/fd").iterdir()))


@soak.command(help="Many daemons in one round, twice: the first round also makes every connection.")
@click.option("--count", default=40, show_default=True)
@click.option("--protocol", default="lean", show_default=True)
@click.pass_obj
def sites(folder: str, count: int, protocol: str) -> None:
    baskets = synthetic(2500 * count)
    right, dealt = pooled_answer([baskets]), deal(baskets, count, "contiguous", 0)
    with RealMesh(folder, dealt) as mesh:
        mesh.ingest(dealt)
        for starter in min(mesh), max(mesh):
            seconds = mesh[starter].mine(SUPPORT, protocol=protocol).seconds
            assert all(found(site.client.result()) == right for site in mesh.values())
            print(f"{count} sites all hold the right {len(right):,} itemsets after {seconds:.1f} s.", flush=True)
        print(f"The largest daemon takes {max(site.resident_bytes() for site in mesh.values()) / 1e6:.0f} MB.")


if __name__ == "__main__":
    soak()
