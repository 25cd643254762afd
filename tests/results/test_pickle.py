"""Results and errors can be pickled and copied, as process pools and caches do."""

import copy
import pickle
import random

import brute
import numpy as np
import pytest
from answers import itemsets_of
from real_mesh import RealMesh, shops

import peerd
from peerd import limits
from peerd.errors import Code, RoundError
from peerd.kernels.tiers import SUPPORTED
from peerd.mining.query import TARGETS
from peerd.mining.rows import VECTOR_SLACK

BASKETS = brute.random_baskets(random.Random(2), 60, "abcdef") + [[*"abcdef"]] * 5


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def answers_of(result):
    """As text, in which NaN equals NaN."""
    tables = result.itemsets, result.rules(), result.rules(0.1, non_redundant=True), result.recommend(result.names[0])
    assert all(map(len, tables))
    return str([[table.to_pylist() for table in tables], result.to_pandas("all").to_dict("list")["support"], result])


def check_copies(result):
    unused = pickled(result), copy.deepcopy(result)
    expected = answers_of(result)
    for each in *unused, pickled(result), copy.deepcopy(result):
        assert answers_of(each) == expected
        assert each.stats == result.stats


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("options", [{}, {"sites": 17}, {"sites": 17, "by_site": True}, {"protocol": "fdm"}], ids=str)
def test_a_copy_gives_the_same_answers_before_and_after_use(target, options):
    check_copies(peerd.mine(BASKETS, min_count=3, target=target, min_confidence=0.2, **options))


def test_results_from_daemons(tmp_path):
    check_copies(peerd.mine(BASKETS, min_count=3, sites=2, by_site=True))
    with RealMesh(tmp_path, "abc") as mesh:
        mesh.ingest(shops("abc"))
        connection = peerd.connect(mesh["a"].home.folder)
        results = connection.mine(min_count=3, by_site=True, without="c"), connection.results()
    for result in results:
        check_copies(result)


def test_tables_are_not_part_of_a_pickle():
    result = peerd.mine([list(range(14))] * 2, min_count=1)
    size = len(pickle.dumps(result))
    assert len(result.itemsets) == 2**14 - 1
    assert len(result.recommend(0)) == 10
    assert len(pickle.dumps(result)) < 2 * size


@pytest.mark.parametrize("baskets", [40, 100, 300, 600])
def test_a_result_pickled_on_one_cpu_tier_is_searched_on_another(baskets, tier, monkeypatch, tmp_path):
    rng = random.Random(baskets)
    baskets = [rng.sample("abcdefgh", 4) for _ in range(baskets)]
    # With a file for the itemsets, the result keeps none and searches again.
    saved = pickle.dumps(peerd.mine(baskets, min_count=2, itemsets=tmp_path / "i.csv"))
    for other in SUPPORTED:
        monkeypatch.setenv("PEERD_CPU", other)
        assert itemsets_of(pickle.loads(saved)) == brute.itemsets(baskets, 2)


def test_occurrence_lists_keep_the_padding_that_the_search_reads(tmp_path):
    baskets = [[str(item), str(item + 1)] for item in range(3000)]
    result = pickled(peerd.mine(baskets, min_count=1, itemsets=tmp_path / "i.csv"))
    entries = result.answer.miner._layout.rows.values
    assert isinstance(entries.base, np.ndarray)
    assert len(entries.base) >= len(entries) + VECTOR_SLACK
    assert itemsets_of(result) == brute.itemsets(baskets, 1)


def test_errors_keep_their_type_message_and_code(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RULES_IN_MEMORY", 1)
    with pytest.raises(peerd.LimitError) as too_many_rules:
        peerd.mine(BASKETS, min_count=1).rules()
    for error, code in [
        (too_many_rules.value, Code.PAST_LIMIT),
        (peerd.InputError("no such data set", code=Code.NO_DATASET), Code.NO_DATASET),
        (RoundError("north", "it is busy", Code.BUSY), Code.BUSY),
    ]:
        for each in pickled(error), copy.deepcopy(error):
            assert (type(each), str(each), each.code, vars(each)) == (type(error), str(error), code, vars(error))
