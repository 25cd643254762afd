import random
import time
from fractions import Fraction

import brute
import pytest

import peerd
from peerd.api.query import build_query
from peerd.kernels.parallel import thread_count
from peerd.mesh.simulator import simulate
from peerd.mining.search import BasketMiner


@pytest.mark.parametrize("seed", range(25))
def test_recommend_gives_each_missing_item_its_most_confident_rule(seed):
    rng = random.Random(seed)
    baskets = brute.random_baskets(rng, 40, "abcdefg")
    counts, frequent = brute.all_counts(baskets), brute.itemsets(baskets, 3)
    result = peerd.mine(baskets, min_count=3, target=rng.choice(["all", "closed", "maximal"]))
    for cart in (set(rng.sample("abcdefgz", size)) for size in (0, 1, 2, 4)):
        best = {}
        for (left, right), count in brute.rules(baskets, frequent, 0, 1).items():
            if left <= cart and not right <= cart and Fraction(count, counts[left]) >= Fraction(counts[right], 40):
                best[min(right)] = max(best.get(min(right), 0), count / counts[left])
        offers = result.recommend(cart).to_pylist()
        assert {offer["item"]: offer["confidence"] for offer in offers} == best
        assert [offer["confidence"] for offer in offers] == sorted(best.values(), reverse=True)
        assert all(set(offer["because"]) <= cart for offer in offers)
        assert result.recommend(cart, top=1).to_pylist() == offers[:1]


def test_recommend_takes_one_name_and_the_options_of_rules():
    result = peerd.mine([["tea", "milk"]] * 3 + [["tea", "jam"], ["rice"]], min_count=1)
    offers = result.recommend("tea")
    assert offers.column_names == ["item", "because", "count", "support", "confidence", "lift"]
    assert offers["item"].to_pylist() == ["milk", "jam"]
    assert result.recommend("tea", exclude="milk")["item"].to_pylist() == ["jam"]
    assert result.recommend("tea", min_confidence=0.5)["item"].to_pylist() == ["milk"]


def test_a_result_describes_itself_with_names_as_text():
    result = peerd.mine([["<script>", "b"]] * 3 + [["c"]], min_count=2, target="closed")
    assert repr(result) == "<peerd result: 1 closed itemset in 4 baskets, with a count of at least 2 (50.0%)>"
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    assert "No item is in 9 baskets" in peerd.mine([["a"]], min_count=9)._repr_html_()


def test_threads_hold_for_later_work(monkeypatch, tmp_path):
    result = peerd.mine([["a", "b"]], min_count=1, threads=5)
    seen = []
    monkeypatch.setattr("peerd.mining.answer.thread_count", lambda: seen.append(thread_count()) or 1)
    for work in result.rules, lambda: result.write_itemsets(tmp_path / "i.csv"), lambda: result.recommend("a"):
        seen.clear()
        work()
        assert set(seen) == {5}


@pytest.mark.parametrize("output", [None, "itemsets", "rules"])
def test_seconds_include_one_sites_search(output, monkeypatch, tmp_path):
    blocks = BasketMiner.blocks
    monkeypatch.setattr(BasketMiner, "blocks", lambda *arguments: time.sleep(0.1) or blocks(*arguments))
    result = peerd.mine([["a", "b"]], min_count=1, **({output: tmp_path / "out.csv"} if output else {}))
    assert result.stats["seconds"] >= 0.1


def test_keywords_become_the_defaults_of_rules():
    result = peerd.mine([["a", "b"], ["a"], ["a"]], min_count=1, min_confidence=0.1, measures=["lift"])
    assert result.rules().shape == (2, 4)
    assert result.rules(0.9).shape == (1, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--min-support .* or --min-count .* or --top K"),
        ({"min_suport": 0.1}, "no option min_suport. Did you mean min_support"),
        ({"min_count": 1, "min_support": 0.1}, "either"),
        ({"top": 0}, "--top must be a whole number"),
        ({"top": 1, "max_len": 1}, "raise --max-len"),
        ({"top": 1, "threads": "two"}, "--threads must be a whole number"),
        ({"top": 1, "min_lift": -1}, "--min-lift must look like"),
        ({"top": 1, "min_lift": "1/0"}, "--min-lift must look like"),
        ({"top": 1, "max_p": 2}, "--max-p must be above 0"),
        ({"top": 1, "sort": "size"}, "cannot sort by 'size'"),
        ({"top": 1, "measures": ["lfit"]}, "no measure 'lfit'"),
        ({"top": 1, "rules": True}, "rules is the path of a file"),
        ({"top": 1, "report": "report.pdf"}, "end the name report.pdf in .html"),
        ({"top": 1, "by_site": True, "protocol": "private"}, "which a private round hides"),
        ({"top": 1, "sites": 2, "split": "random"}, "split"),
        ({"top": 1, "sites": 2, "seed": "x"}, "--seed"),
    ],
)
def test_bad_keywords_are_named(options, message):
    with pytest.raises(peerd.InputError, match=message):
        peerd.mine([["a", "b"]], **options)


def test_a_site_column_makes_sites_and_their_spellings_are_compared(tmp_path):
    (tmp_path / "till.csv").write_text("shop,id,item\nnorth,1,Whole Milk\nsouth,1,whole milk\n")
    with pytest.warns(UserWarning, match="spell 1 item differently") as caught:
        result = peerd.mine(
            tmp_path / "till.csv", min_count=1, basket_column="id", item_column="item", site_column="shop"
        )
    assert [site["name"] for site in result.stats["sites"]] == ["north", "south"]
    assert caught[0].filename == __file__


def test_a_stored_round_with_too_many_itemsets_still_has_a_repr():
    outcome = simulate({"north": brute.as_baskets([list(map(str, range(60)))])}, build_query(min_count=1)).outcome
    result = peerd.Result.of_round(outcome, 0)
    assert "--target closed" in repr(result)
    assert "--target closed" in result._repr_html_()
