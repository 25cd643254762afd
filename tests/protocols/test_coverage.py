"""Late data and mixed grains, on rounds that run in this process."""

import random
from dataclasses import replace
from fractions import Fraction

import brute
import pytest
from meshes import run_together

from peerd.errors import Code, RoundError
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.mining.window import DAY
from peerd.protocols.core.participant import DeclaredGrain, Extent, Participant
from peerd.protocols.registry import PROTOCOLS

NOW = 1000 * DAY
SKU, STOCK_CODE, UNKNOWN = DeclaredGrain("SKU"), DeclaredGrain("StockCode"), DeclaredGrain()
CATEGORY, DEPARTMENT = DeclaredGrain("category", True), DeclaredGrain("department", True)


def run(sites, protocol="lean", support=Fraction(1, 50), **options):
    """Each site is its baskets and its other fields. Returns every site's outcome."""
    names, query = [f"s{number:02}" for number in range(len(sites))], Query(Threshold(support), **options)
    query, starters = replace(query, protocol=protocol, max_len=2), sites[0][1].get("grain", UNKNOWN).digest
    return run_together(
        Participant(names, me, 0, query, Counter(brute.as_baskets(baskets)), now=NOW, starter_grain=starters, **fields)
        for me, (baskets, fields) in enumerate(sites)
    )


def refusal(code, *arguments, **options):
    with pytest.raises(RoundError) as raised:
        run(*arguments, **options)
    assert raised.value.code is code
    return raised.value


def ending(*days):
    return [([["a", "b"]] * 9, {"extent": Extent(int(day * DAY), int(day * DAY))}) for day in days]


@pytest.mark.parametrize(
    ("days", "until", "late"),
    [
        ((20, 19, 20), 20, ""),
        ((20, 18.75, 20), 20, "s01"),
        ((12, 20, 13), 20, "s00, s02"),
        ((15, 15, 14.5), 20, ""),
        ((90, 19.5, 60), 20, ""),
        ((30, 29, 27), None, "s02"),
        ((30, 30, 30), None, ""),
        ((9000, 999.5, 999.5), None, ""),
    ],
)
def test_a_site_is_behind_the_window_or_the_newest_site_by_over_a_day(days, until, late):
    asked = {"since": 10 * DAY, "until": until and until * DAY}
    if late:
        assert refusal(Code.DATA_BEHIND, ending(*days), **asked).site == late
    for outcome in run(ending(*days), allow_behind=bool(late), **asked):
        assert ", ".join(site.name for site in outcome.sites if site.behind) == late
        assert [site.latest for site in outcome.sites] == [int(day * DAY) for day in days]


def test_nobody_is_behind_without_since_or_without_data():
    assert not run(ending(1, 50, 90), until=60 * DAY)[0].any_behind
    assert not run([*ending(20, 20), ([], {})], since=DAY)[0].any_behind


def test_a_private_round_fails_in_the_same_words_whoever_is_behind():
    asked = {"protocol": "private", "since": DAY, "until": 20 * DAY}
    errors = [refusal(Code.DATA_BEHIND, ending(*days), **asked) for days in [(5, 20, 20), (20, 9, 20), (20, 3, 4)]]
    assert len(set(map(str, errors))) == 1
    assert not run(ending(20, 19, 99), **asked)[0].any_behind
    for outcome in run(ending(20, 9, 20), allow_behind=True, **asked):
        assert outcome.any_behind
        assert {(site.latest, site.behind) for site in outcome.sites} == {(None, False)}


def test_times_cost_a_site_of_a_large_round_the_same_at_any_size():
    def extra_bytes(count):
        timed, timeless = (run(sites)[0].sites for sites in (ending(*[5] * count), [([["a", "b"]] * 9, {})] * count))
        return timed[1].bytes_sent - timeless[1].bytes_sent, timed[0].bytes_sent - timeless[0].bytes_sent

    assert extra_bytes(20) == extra_bytes(40) == (6, 0)
    assert all(outcome.any_behind for outcome in run(ending(5, *[9] * 19), since=DAY, allow_behind=True))


def shop(seed, grain, spelled, baskets=300):
    """Sixty products in twelve categories and four departments. No table lists the product 7."""
    rng, weights = random.Random(seed), [1 / (3 + product) for product in range(60)]
    rows = [rng.choices(range(60), weights, k=5) for _ in range(baskets)]
    return [sorted({"code 7" if item == 7 else spelled(item) for item in row}) for row in rows], {"grain": grain}


def shops(kinds, **options):
    spellings = {
        "p": (SKU, "code {}".format),
        "q": (STOCK_CODE, "code {}".format),
        "u": (UNKNOWN, "code {}".format),
        "f": (STOCK_CODE, lambda item: f"code {item}" if item % 5 == 0 else f"own {item}"),
        "k": (STOCK_CODE, lambda item: f"code {20 + item % 2}"),
        "c": (CATEGORY, lambda item: f"category {item % 12}"),
        "i": (DeclaredGrain("Category"), lambda item: f"category {item % 12}"),
        "r": (DeclaredGrain("group", True), lambda item: f"category {item % 12}"),
        "d": (DEPARTMENT, lambda item: f"department {item % 4}"),
        "h": (DEPARTMENT, lambda item: f"category {item % 4}"),
    }
    return [shop(seed, *spellings[kind], **options) for seed, kind in enumerate(kinds)]


@pytest.mark.parametrize("support", [Fraction(1, 100), Fraction(1, 10)])
@pytest.mark.parametrize(
    ("kinds", "odd"),
    [
        ("pccc", "s00"),
        ("ccpc", "s02"),
        ("cccu", "s03"),
        ("ppcp", "s02"),
        ("cppp", "s00"),
        ("pqqc", "s03"),
        ("iiip", "s03"),
        ("cdcc", "s01"),
        ("dddc", "s03"),
        ("ccch", "s03"),
        ("hccc", "s00"),
        ("ppcc", None),
        ("ccpp", None),
        ("cdcd", None),
    ],
)
def test_mixed_grains_are_refused(kinds, odd, support):
    named = refusal(Code.GRAINS_DIFFER, shops(kinds), support=support).site
    assert named == odd or (odd is None and named.count(",") == 1)
    assert "s0" not in str(refusal(Code.GRAINS_DIFFER, shops(kinds), "private", support))


@pytest.mark.parametrize("protocol", ["lean", "private"])
@pytest.mark.parametrize("kinds", ["pqpq", "upuq", "cicc", "iccc", "crcr", "pppf", "fppp", "pppk"])
def test_other_names_for_the_same_grain_are_no_reason_to_refuse(kinds, protocol):
    assert run(shops(kinds), protocol)[0].lattice.names


@pytest.mark.parametrize("protocol", ["lean", "private"])
@pytest.mark.parametrize("baskets", [0, 1, 2, 5])
def test_nor_is_a_tiny_site(baskets, protocol):
    for seed in range(5):
        assert run([*shops("ppp"), shop(seed, STOCK_CODE, "code {}".format, baskets)], protocol)[0].lattice.names


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_checks_grains_and_pays_only_if_they_differ(protocol):
    refusal(Code.GRAINS_DIFFER, shops("ccp"), protocol)
    assert run(shops("ccp"), protocol, allow_mixed_grains=True)[0].lattice.baskets == 900
    declared, undeclared = (run(shops(kinds), protocol)[0] for kinds in ("ppp", "uuu"))
    assert [site.messages_sent for site in declared.sites] == [site.messages_sent for site in undeclared.sites]
    assert protocol == "private" or declared.sites == undeclared.sites
