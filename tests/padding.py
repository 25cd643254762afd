"""The padding attack: a member invents baskets that hold the whole catalogue, and rebuilds the others' records."""

import random
from collections import Counter

import brute

SEXES = ["sex:F", "sex:M"]
AGES = [f"age:{age}" for age in (20, 40, 60)]
DIAGNOSES = [f"diagnosis:{code}" for code in range(10)]
DRUGS = [f"drug:{code}" for code in range(6)]
CATALOGUE = [*SEXES, *AGES, *DIAGNOSES, *DRUGS]
LONGEST_RECORD = 5
"""Give the brute force this as `max_len`, or it lists every subset of the catalogue."""


def patients(rng: random.Random, count):
    """Each has a sex, an age, a diagnosis and up to two drugs. The later diagnoses and drugs are rare."""

    def skewed(names, count):
        return rng.choices(names, [0.55**rank for rank in range(len(names))], k=count)

    return [
        sorted({rng.choice(SEXES), rng.choice(AGES), *skewed(DIAGNOSES, 1), *skewed(DRUGS, rng.randrange(3))})
        for _ in range(count)
    ]


def padding(copies):
    return [CATALOGUE] * copies


def records_of(baskets):
    return Counter(map(frozenset, baskets))


def rebuilt(answer, copies):
    """The records that {itemset: count} implies, when the asker holds `padding(copies)` and nothing else."""
    left, records = {items: count - copies for items, count in answer.items() if count > copies}, Counter()
    for items in sorted(left, key=len, reverse=True):
        if (count := left[items]) > 0:
            records[items] = count
            for subset in brute.subsets(items, range(1, len(items))):
                left[subset] -= count
    return records
