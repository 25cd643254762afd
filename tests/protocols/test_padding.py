"""The padding attack gets every record from an open round, and from a private one only what the floor allows."""

import random

import brute
import pytest
from meshes import answer_of, as_sites, pooled
from padding import LONGEST_RECORD, padding, patients, rebuilt, records_of

from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold

MIN_COUNT = 50
FLOOR = 10


def clinics(sizes):
    rng = random.Random(0)
    return {f"clinic{site}": patients(rng, size) for site, size in enumerate(sizes)}


def ask(others, copies, customers=None, **options):
    # With σ copies or more, every subset of the catalogue is frequent.
    query = Query(Threshold(MIN_COUNT), max_len=LONGEST_RECORD if copies >= MIN_COUNT else None, **options)
    return answer_of(simulate(as_sites({"asker": padding(copies), **others}, customers), query).outcome)


@pytest.mark.parametrize("copies", [MIN_COUNT - 1, 3 * MIN_COUNT])
def test_an_open_round_gives_away_every_record(copies):
    others = clinics([300, 200, 100, 50])
    assert rebuilt(ask(others, copies), copies) == records_of(pooled(others))


@pytest.mark.parametrize(
    ("copies", "sizes", "visits"),
    [
        (MIN_COUNT - 1, [300, 200, 100, 50], 1),
        (MIN_COUNT - 1, [600, 14, 6, 0], 1),
        (MIN_COUNT, [100, 60, 30], 4),
        (3 * MIN_COUNT, [300, 300], 1),
    ],
)
def test_a_private_round_gives_only_what_ten_of_the_others_patients_hold(copies, sizes, visits):
    people = clinics(sizes)
    others = {name: records * visits for name, records in people.items()}
    customers = {name: [*range(len(records))] * visits for name, records in people.items() if visits > 1}
    answer = ask(others, copies, customers, protocol="private", least_group=FLOOR)
    sites = {"asker": padding(copies), **others}
    assert answer == brute.released(sites, MIN_COUNT, FLOOR, max_len=LONGEST_RECORD, customers=customers)
    holders = brute.all_counts(pooled(people))
    assert answer.keys() == {items for items, count in holders.items() if count >= FLOOR}
    assert 30 < len(answer) < len(holders) / 3
