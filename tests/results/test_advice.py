"""A message advises only what can help, given the options that are already set."""

import pytest

import peerd
from peerd import limits
from peerd.results.overview import overview_of

# Each basket lacks one item, so every itemset is closed, and those of 6 items are maximal at a count of 2.
ALL_BUT_ONE = [[item for item in "abcdefgh" if item != absent] for absent in "abcdefgh"]


def refusal(work):
    """The last sentence."""
    with pytest.raises(peerd.LimitError) as raised:
        work()
    return str(raised.value).rpartition(". ")[2]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, "Raise the support, ask for --target closed or maximal, or set --max-len."),
        ({"max_len": 4}, "Raise the support, ask for --target closed or maximal, or lower --max-len."),
        ({"target": "closed"}, "Raise the support, ask for --target maximal, or set --max-len."),
        ({"target": "closed", "max_len": 2}, "Raise the support, or ask for --target maximal."),
        ({"target": "maximal"}, "Raise the support, or set --max-len."),
    ],
)
def test_too_many_itemsets(options, advice, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEMSETS_IN_MEMORY", 20)
    assert refusal(lambda: peerd.mine(ALL_BUT_ONE, min_count=2, **options)) == advice


def test_a_support_of_every_basket_cannot_be_raised():
    advice = refusal(lambda: peerd.mine([list(range(50))], min_count=1))
    assert advice == "Ask for --target closed or maximal, or set --max-len."


def test_no_target_helps_what_needs_every_frequent_itemset(monkeypatch):
    result = peerd.mine(ALL_BUT_ONE, min_count=2, target="maximal", max_len=6)
    monkeypatch.setattr(limits, "MAX_ITEMSETS_IN_MEMORY", 40)
    for work in result.rules, lambda: result.recommend("a"), lambda: result.to_pandas("all"):
        assert refusal(work) == "Raise the support, or lower --max-len."


@pytest.mark.parametrize(
    ("query", "options", "advice"),
    [
        ({}, {}, "Pass --top K, raise the support, raise --min-confidence, set --max-consequent 1, or set --max-len."),
        ({"max_len": 3}, {"max_consequent": 1}, "Pass --top K, raise the support, raise --min-confidence, or lower"),
        ({"max_len": 2}, {"top": 50}, "Lower --top, raise the support, or raise --min-confidence."),
    ],
)
def test_too_many_rules(query, options, advice, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RULES_IN_MEMORY", 20)
    assert refusal(lambda: peerd.mine(ALL_BUT_ONE, min_count=2, **query).rules(**options)).startswith(advice)


def test_top_is_not_advised_where_it_would_be_refused_too(monkeypatch):
    monkeypatch.setattr(limits, "MAX_RULES_IN_MEMORY", 20)
    result = peerd.mine([[*"abcdef"], ["z"]], min_count=1, min_confidence=1)
    assert refusal(lambda: result.diff(result)) == "Raise the support, set --max-consequent 1, or set --max-len."
    assert refusal(lambda: result.recommend("a")) == "Raise the support, raise --min-confidence, or set --max-len."
    monkeypatch.setattr(limits, "MAX_RULES_IN_FILE", 20)
    assert refusal(result.rules) == "Raise the support, set --max-consequent 1, or set --max-len."


@pytest.mark.parametrize(("target", "max_len"), [("all", 3), ("closed", 2)])
def test_the_length_that_a_round_advises_gets_it_through(target, max_len, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEMSETS_PER_LEVEL", 60)
    options = {"min_count": 2, "protocol": "fdm", "target": target}
    advice = refusal(lambda: peerd.mine(ALL_BUT_ONE, **options))
    assert advice == "Raise the support, or pass --max-len 3 (2 for closed or maximal itemsets)."
    assert len(peerd.mine(ALL_BUT_ONE, max_len=max_len, **options))


@pytest.mark.parametrize(
    ("baskets", "options", "ending"),
    [
        ([["a"], ["b"]], {}, "in 1 basket. Check the options that split the input into baskets and items."),
        ([["a"], ["b"]], {"target": "closed", "max_len": 3}, "split the input into baskets and items."),
        ([["a", "b", "c"]], {"target": "closed", "max_len": 2}, "Raise --max-len."),
        ([["a", "b"]], {"min_count": 2, "max_len": 1}, "or more. Lower the support."),
        ([["a", "b"], ["a"], ["b"]], {"min_confidence": 1}, "50.0%. Lower --min-confidence."),
    ],
)
def test_no_rules(baskets, options, ending):
    assert overview_of(peerd.mine(baskets, **{"min_count": 1, **options}), 1).advice.endswith(ending)


@pytest.mark.parametrize(("name", "ending"), [("zzz", "Check its spelling."), ("mlik", "Did you mean 'milk'?")])
def test_a_count_of_one_cannot_be_lowered_to_find_an_item(name, ending):
    with pytest.raises(peerd.InputError) as raised:
        peerd.mine([["milk", "tea"]], min_count=1, require=name)
    assert str(raised.value).endswith(ending)


@pytest.mark.parametrize(("protocol", "advised"), [("lean", True), ("private", False)])
def test_the_report_advises_by_site_only_where_the_protocol_allows_it(protocol, advised, tmp_path):
    peerd.mine([["a", "b"]] * 20, min_count=2, sites=17, protocol=protocol, report=tmp_path / "r.html")
    assert ("<code>--by-site</code>" in (tmp_path / "r.html").read_text("utf-8")) == advised


def test_times_that_were_read_but_are_partly_missing(tmp_path):
    (tmp_path / "till.csv").write_text("id,item,day\n1,tea,2020-01-01\n2,tea,\n")
    options = {"min_count": 1, "basket_column": "id", "item_column": "item", "since": "2019-01-01"}
    with pytest.raises(peerd.InputError, match=r"2 of 2 have none\. Read them with --time-column"):
        peerd.mine(tmp_path / "till.csv", **options)
    with pytest.raises(peerd.InputError, match=r"1 of 2 have none\. Fill in their times or leave them out"):
        peerd.mine(tmp_path / "till.csv", time_column="day", **options)
