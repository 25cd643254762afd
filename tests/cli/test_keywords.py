"""The values that Python's keywords take, which no command line can spell."""

from dataclasses import fields

import numpy as np
import pytest

import peerd
from peerd.mining.query import Query
from peerd.results.rules.query import RuleQuery

BASKETS = [["a", "b"], ["a", "b"], ["a"]]
FLAGS = [field.name for kind in (Query, RuleQuery) for field in fields(kind) if isinstance(field.default, bool)]


@pytest.mark.parametrize("name", FLAGS)
@pytest.mark.parametrize("value", ["no", "", 2, 0.5, [False], None])
def test_a_flag_refuses_what_is_not_a_boolean(name, value):
    with pytest.raises(peerd.InputError, match=f"{name} must be True or False"):
        peerd.mine(BASKETS, min_count=1, **{name: value})


@pytest.mark.parametrize("name", FLAGS)
@pytest.mark.parametrize("value", [True, False, 1, 0, np.True_, np.False_, np.int64(1)])
def test_a_flag_takes_booleans_of_any_type(name, value):
    result = peerd.mine(BASKETS, min_count=1, **{name: value})
    assert (vars(result.facts.query) | vars(result.rule_query))[name] is bool(value)


def test_a_results_methods_check_their_flags():
    with pytest.raises(peerd.InputError, match="non_redundant must be True or False"):
        peerd.mine(BASKETS, min_count=1).rules(non_redundant="no")


def test_memory_may_be_a_number_of_bytes():
    assert len(peerd.mine(BASKETS, min_count=1, memory=10**9)) == 3
    with pytest.raises(peerd.InputError, match="2,000 bytes is too little"):
        peerd.mine(BASKETS, min_count=1, memory=2000)


@pytest.mark.parametrize("name", ["home", "dataset", "without"])
def test_a_keyword_for_a_mesh_points_to_connect(name):
    with pytest.raises(peerd.InputError, match=r"peerd\.connect"):
        peerd.mine(BASKETS, min_count=1, **{name: "north"})
