"""Random meshes that are hard on a protocol, and their right answers."""

import random
from dataclasses import replace
from fractions import Fraction
from itertools import count
from math import ceil

import brute
import numpy as np
from answers import itemsets_of

from peerd.errors import Code, InputError, RoundError
from peerd.mesh.network import Network
from peerd.mesh.simulator import Simulator, simulate
from peerd.mining.cells import Cells
from peerd.mining.query import TARGETS, Query
from peerd.mining.texts import Texts
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.messages import Send
from peerd.protocols.core.round import Round
from peerd.results.result import Result
from peerd.wire.codec import message_bytes

VOCABULARIES = ["abcdefghi", "abcd", "efghi", ["007", "7", "crème", "crêpe", "日本", "a b"], "xyz"]


def random_sites(rng: random.Random, protocol="lean"):
    """Sites that are alike or skewed, tiny or empty, and that share some names or none."""
    fewest_with_data = 3 if protocol == "private" else 1
    site_count = rng.choice([1, 2, 3, 3, 4, 5, 9])
    sizes = [rng.choice([0, 1, 2, 5, 12, 30]) for _ in range(max(site_count, fewest_with_data))]
    for site in rng.sample(range(len(sizes)), fewest_with_data):
        sizes[site] = sizes[site] or 7
    if rng.random() < 0.4:
        pool = iter(brute.random_baskets(rng, sum(sizes)))
        return {f"s{site}": [next(pool) for _ in range(size)] for site, size in enumerate(sizes)}
    vocabularies = VOCABULARIES if rng.random() < 0.5 else VOCABULARIES[:1]
    return {f"s{site}": brute.random_baskets(rng, size, rng.choice(vocabularies)) for site, size in enumerate(sizes)}


def pooled(sites):
    return [basket for baskets in sites.values() for basket in baskets]


def random_query(rng: random.Random, sites, protocol):
    """Most thresholds tie with some itemset's count, or miss it by a hair."""
    baskets = pooled(sites)
    tie = rng.choice(sorted(set(brute.all_counts(baskets).values())))
    minimum = rng.choice(
        [
            tie,
            tie + 1,
            Fraction(tie, len(baskets)),
            Fraction(tie, len(baskets)) - Fraction(1, 10**40),
            min(Fraction(1), Fraction(tie, len(baskets)) + Fraction(1, 10**40)),
            Fraction(rng.randint(1, 60), 100),
        ]
    )
    return Query(Threshold(minimum), rng.choice(TARGETS), rng.choice([None, None, None, 1, 2, 3]), protocol)


def right_answer(sites, query, customers=None):
    baskets, minimum = pooled(sites), query.threshold.minimum
    min_count = minimum if isinstance(minimum, int) else ceil(minimum * len(baskets))
    if query.protocol == "private":
        return brute.released(sites, min_count, query.least_group, query.target, query.max_len, customers)
    return brute.itemsets(baskets, min_count, query.target, query.max_len)


def as_sites(sites, customers=None):
    """`customers` is {site: a number for each basket's customer}, for the sites that have customers."""
    converted = {name: brute.as_baskets(baskets) for name, baskets in sites.items()}
    for name, numbers in (customers or {}).items():
        texts = Texts.of(["", *(f"c{number}" for number in range(max(numbers, default=0) + 1))])
        converted[name] = replace(converted[name], customers=Cells(np.array(numbers, np.uint32) + 1, texts))
    return converted


def random_faults(rng: random.Random, sites):
    """Loss, duplication and reordering; and in one round of three, crashes."""
    crashing = rng.sample(sorted(sites), min(len(sites), rng.choice([0, 0, 0, 0, 1, 2])))
    return Network(
        jitter_seconds=rng.choice([0.01, 1.0, 10.0]),
        loss=rng.choice([0, 0.05, 0.3]),
        duplication=rng.choice([0, 0.2, 1]),
        crashes={name: rng.randrange(rng.choice([3, 10, 20]) * len(sites)) for name in crashing},
    )


def rows_of(lattice):
    """{frozenset of names: count} for the rows of a lattice, in their order."""
    found, above = {}, [frozenset()]
    for level in lattice.levels:
        above = [above[parent] | {lattice.names[item]} for parent, item in zip(level.parents, level.items, strict=True)]
        found.update(zip(above, level.counts.tolist(), strict=True))
    return found


def from_counts(size, counts):
    """`size` baskets in which each item occurs as often as `counts` says."""
    return [[item for item, times in counts.items() if basket < times] for basket in range(size)]


def answer_of(outcome):
    return itemsets_of(Result.of_round(outcome, 0.0))


def run_with_faults(protocol, seed):
    """One round on a bad network. Returns whether all sites finished; fails on a wrong answer, blame or a hang."""
    rng = random.Random(f"{protocol} {seed}")
    sites = random_sites(rng, protocol)
    query, network = random_query(rng, sites, protocol), random_faults(rng, sites)
    simulator = Simulator(as_sites(sites), query, network, seed=seed, share_work=False)
    try:
        simulator.run()
    except RoundError as error:
        assert error.site in simulator.crashed and error.code is Code.UNREACHABLE, f"{protocol}, seed {seed}: {error}"
    right = right_answer(sites, query)
    for outcome in filter(None, simulator.outcomes):
        assert answer_of(outcome) == right, f"{protocol}, seed {seed}: a wrong answer"
    return all(simulator.outcomes)


def run_together(participants, tap=lambda sender, send: None):
    """Every site's outcome, for sites with fields that the simulator does not set."""
    rounds = [Round(participant, message_bytes, 0) for participant in participants]
    while not all(running.outcome for running in rounds):
        assert any(not running.outcome and not running.waiting_for for running in rounds), "the round is stuck"
        for me, running in enumerate(rounds):
            for send in (step for step in running.advance() if isinstance(step, Send)):
                tap(me, send)
                for site in send.to:
                    rounds[site].deliver(me, send.message)
    return [running.outcome for running in rounds]


def sends_of(sites, query):
    """Each `Send` of a sound round, with its sender's number."""
    sends = []
    simulate(as_sites(sites), query, tap=lambda sender, send: sends.append((sender, send)))
    return sends


def failure_with_damage(sites, query, victim, damage):
    """The `RoundError`, if any, when the payload of `sends_of(...)[victim]` goes through `damage`."""
    numbers = count()

    def tap(_, send):
        if next(numbers) != victim:
            return None
        return replace(send, message=replace(send.message, payload=damage(send.message.payload)))

    try:
        simulate(as_sites(sites), query, share_work=False, tap=tap)
    except RoundError as error:
        return error
    except InputError as error:
        # Any bits are a well-formed share, and they may turn the test of the sites' sizes into a refusal.
        assert query.protocol == "private" and "sites with baskets" in str(error)
    return None


def check_malformed_messages_are_blamed(sites, query):
    """Spoils one message of each sender, kind and step in turn. Returns how many that was.

    A private round has too many for that, so one sender is picked for each kind and step.
    """
    sends = sends_of(sites, query)
    victims = {(sender, send.message.kind, send.message.step): at for at, (sender, send) in enumerate(sends)}
    if query.protocol == "private":
        picked = {which[1:]: which for which in random.Random(0).sample(list(victims), len(victims))}
        victims = {which: victims[which] for which in picked.values()}
    for (sender, *which), victim in victims.items():
        error = failure_with_damage(sites, query, victim, lambda payload: payload + b"\xff" * 200)
        assert error and (error.site, error.code) == (sorted(sites)[sender], Code.BAD_MESSAGE), (sender, which, error)
    return len(victims)
