"""A float is the simplest fraction that rounds to it; text is exact."""

from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import peerd
from peerd.mining.thresholds import read_share
from peerd.results.rules.query import RuleQuery

# Each width tells apart all fractions up to 1 with at most this denominator.
DENOMINATORS = {float: 10**7, np.float16: 40, np.float32: 4000, np.float64: 10**7, np.longdouble: 10**7}
widths = pytest.mark.parametrize("width", DENOMINATORS)


def share(value):
    return read_share(value, "--share", zero_allowed=True)


@widths
@given(st.data())
def test_a_quotient_is_read_as_the_fraction_it_came_from(width, data):
    fraction = data.draw(st.fractions(0, 1, max_denominator=DENOMINATORS[width]))
    assert share(width(fraction.numerator) / width(fraction.denominator)) == fraction


@given(st.floats(0, 1))
def test_the_fraction_rounds_to_the_float_and_no_simpler_one_does(value):
    fraction = share(value)
    assert float(fraction) == value
    if fraction.denominator > 1:
        assert float(Fraction(value).limit_denominator(fraction.denominator - 1)) != value


def test_half_precision_floats_agree_with_trying_every_denominator():
    simplest = {}
    for denominator in range(1, 300):
        for numerator in range(denominator + 1):
            simplest.setdefault(np.float16(numerator / denominator), (numerator, denominator))
    assert {value: share(value).as_integer_ratio() for value in simplest} == simplest


def test_text_stays_an_exact_decimal():
    assert share(0.28) == share("0.28") == Fraction(7, 25)
    assert share(str(1 / 11)) == Fraction(9090909090909091, 10**17) > share(1 / 11)


@widths
def test_an_itemset_or_rule_exactly_at_a_float_threshold_is_kept(width):
    for baskets in range(2, 30):
        assert len(peerd.mine([["a"]] + [["b"]] * (baskets - 1), min_support=width(1) / width(baskets))) == 2
        result = peerd.mine([["a", "b"]] * (baskets - 1) + [["a"]], min_count=1)
        assert len(result.rules(width(baskets - 1) / width(baskets))) == 2
        result = peerd.mine([["a", "b"]] * (baskets - 1) + [["c"]], min_count=1)
        assert len(result.rules(min_lift=width(baskets) / width(baskets - 1))) == 2


@widths
def test_a_rule_that_moved_by_exactly_a_float_min_change_has_moved(width):
    for both in range(2, 30):
        # Support rises by 1/both, and lift falls by a little less.
        before, after = (peerd.mine([["a", "b"]] * n + [["c"]] * (30 - n), min_count=1) for n in (both, both + 1))
        assert before.diff(after, width(1) / width(both))["moved"].to_pylist() == [1, 1]


def test_floats_that_text_would_spell_with_an_exponent():
    assert RuleQuery(min_lift=1e-5).lift == Fraction(1, 10**5)
    assert float(RuleQuery(max_p=1e-300).significance) == 1e-300
    assert len(peerd.mine([["a"], ["b"]], min_support=5e-324, sites=2)) == 2


@pytest.mark.parametrize("option", ["min_support", "min_confidence", "min_lift", "max_p"])
@pytest.mark.parametrize("value", [nan, inf, -0.5, np.float32(nan), np.finfo(float).max])
def test_a_float_out_of_range_is_refused(option, value):
    with pytest.raises(peerd.InputError, match=f"--{option.replace('_', '-')} must"):
        peerd.mine([["a"]], **{"min_support": 1, option: value})
