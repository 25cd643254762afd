"""The oracle: frequent itemsets and rules by brute force, in integers, and helpers to compare with it."""

import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np

from peerd.mining.baskets import NO_TIME, Baskets
from peerd.mining.cells import Cells
from peerd.mining.rows import Rows
from peerd.mining.texts import Texts


def subsets(items, sizes):
    return (frozenset(subset) for size in sizes for subset in combinations(items, size))


def all_counts(baskets, longest=None):
    counts = Counter()
    for basket, copies in Counter(map(frozenset, baskets)).items():
        for subset in subsets(basket, range(1, min(len(basket), longest or len(basket)) + 1)):
            counts[subset] += copies
    return counts


def itemsets(baskets, min_count, target="all", max_len=None):
    """{frozenset of names: count}"""
    frequent = {items: count for items, count in all_counts(baskets).items() if count >= min_count}
    return of_target(frequent, target, max_len)


def released(sites, min_count, k, target="all", max_len=None, customers=None):
    """What a private round with the floor k gives for {site: baskets}, or None if the sites are too small for any.

    `customers` is {site: the customer of each basket}, for the sites that have customers.
    """
    totals, groups, sizes, least = Counter(), Counter(), 0, max(k, 1)
    longest = max_len and max_len + (target != "all")
    for site, baskets in sites.items():
        by_customer = {}
        for customer, basket in zip((customers or {}).get(site, range(len(baskets))), baskets, strict=True):
            by_customer.setdefault(customer, []).append(basket)
        holders = Counter()
        for own, copies in Counter(frozenset(map(frozenset, own)) for own in by_customer.values()).items():
            holders.update(dict.fromkeys(all_counts(own, longest), copies))
        totals.update(all_counts(baskets, longest))
        groups.update({items: min(count, k) for items, count in holders.items()})
        sizes += min(len(by_customer), least)
    passing = {items: count for items, count in totals.items() if count >= min_count and groups[items] >= 2 * k}
    return of_target(passing, target, max_len) if sizes >= 3 * least else None


def of_target(frequent, target, max_len):
    hidden = {
        items - {item}
        for items, count in frequent.items()
        for item in items
        if target == "maximal" or (target == "closed" and frequent.get(items - {item}) == count)
    }
    return {
        items: count
        for items, count in frequent.items()
        if items not in hidden and (max_len is None or len(items) <= max_len)
    }


def rules(baskets, reported, min_confidence, max_consequent=None):
    """{(antecedents, consequents): count} for the splits of the reported itemsets."""
    counts = all_counts(baskets)
    return {
        (items - consequents, consequents): count
        for items, count in reported.items()
        for consequents in subsets(items, range(1, min(len(items) - 1, max_consequent or len(items)) + 1))
        if Fraction(count, counts[items - consequents]) >= Fraction(min_confidence)
    }


def as_baskets(lists):
    positions = {}
    rows = [[positions.setdefault(item, len(positions)) for item in dict.fromkeys(basket)] for basket in lists]
    return Baskets(Rows.of(rows), list(positions))


def random_baskets(rng: random.Random, count, names="abcdefghi"):
    """Baskets with popular, rare and tied items, so that closed sets and perfect extensions occur. None is empty."""
    chances = {name: rng.choice([0.1, 0.3, 0.6, 0.9, 1.0]) for name in rng.sample(names, rng.randint(1, len(names)))}
    implied = {rng.choice(list(chances)): rng.choice(list(chances)) for _ in range(rng.randint(0, 3))}
    baskets = []
    for _ in range(count):
        basket = [name for name, chance in chances.items() if rng.random() < chance] or [rng.choice(list(chances))]
        baskets.append(list(dict.fromkeys(basket + [implied[name] for name in basket if name in implied])))
    return baskets


def with_every_field(baskets):
    numbers = np.arange(len(baskets))
    cells = Cells((numbers % 3).astype(np.uint32), Texts.of(["", "x", "é"]))
    times, amounts = np.where(numbers % 4, numbers * 7 - 20, NO_TIME), np.arange(len(baskets.rows.values)) - 3
    labels, ids = {baskets.names[0]: "First"}, Texts.of([f"#{number}" for number in numbers])
    return Baskets(baskets.rows, baskets.names, times, labels, ids, cells, {"till": cells}, amounts)
