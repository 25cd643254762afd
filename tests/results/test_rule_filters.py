import random
from fractions import Fraction

import brute
import pytest
from answers import rules_of

import peerd
from peerd import limits
from peerd.results.rules import search as rule_search

SIDES = {"": slice(0, 2), "_antecedent": slice(0, 1), "_consequent": slice(1, 2)}


def random_case(seed):
    rng = random.Random(seed)
    baskets = brute.random_baskets(rng, rng.randint(5, 40), "abcdefg")
    query = {"min_count": rng.randint(1, 4), "target": rng.choice(["all", "all", "closed", "maximal"])}
    return rng, baskets, query


def in_order(table):
    return [(rule["antecedents"], rule["consequents"]) for rule in table.to_pylist()]


@pytest.mark.parametrize("seed", range(120))
def test_filtered_rules_are_the_brute_forces(seed):
    rng, baskets, query = random_case(seed)
    counts = brute.all_counts(baskets)
    frequent = sorted(item for items in brute.itemsets(baskets, query["min_count"], max_len=1) for item in items)
    options = {"non_redundant": rng.random() < 0.5, "min_lift": rng.choice([None, 1, "1.25", Fraction(10, 9)])}
    for name in rng.sample([verb + side for verb in ("require", "exclude") for side in SIDES], rng.randint(0, 2)):
        options[name] = rng.sample(frequent, min(len(frequent), rng.randint(1, 2)))

    def wanted(left, right):
        confidence = Fraction(counts[left | right], counts[left])
        simpler = brute.subsets(left, range(1, len(left)))
        if options["non_redundant"] and any(Fraction(counts[s | right], counts[s]) >= confidence for s in simpler):
            return False
        for side, part in SIDES.items():
            items = frozenset().union(*(left, right)[part])
            if not items >= set(options.get("require" + side, ())) or items & set(options.get("exclude" + side, ())):
                return False
        return confidence * len(baskets) / counts[right] >= Fraction(options["min_lift"] or 0)

    rules = brute.rules(baskets, brute.itemsets(baskets, **query), "0.3")
    expected = {rule: count for rule, count in rules.items() if wanted(*rule)}
    assert rules_of(peerd.mine(baskets, **query).rules(0.3, **options)) == expected


def test_a_rule_is_redundant_beside_one_two_antecedents_shorter():
    baskets = [[*"az"]] * 50 + [[*"abcz"]] * 3 + [[*"abc"], [*"ab"], [*"ac"], [*"bc"]]
    rules = peerd.mine(baskets, min_count=1).rules(0, non_redundant=True, require_consequent="z", max_consequent=1)
    assert ["a"] in rules["antecedents"].to_pylist()
    assert [*"abc"] not in rules["antecedents"].to_pylist()


def test_min_lift_is_exact():
    result = peerd.mine([["a", "b"]] * 3 + [["c"]], min_count=1)
    assert len(result.rules(min_lift="4/3")) == 2
    assert len(result.rules(min_lift="1.333333333333333333")) == 2
    assert len(result.rules(min_lift="1.333333333333333334")) == 0


def test_max_p_keeps_the_significant_rules():
    result = peerd.mine([["a", "b"]] * 20 + [["c", "d"], ["c"], ["d"], ["a", "c"]] * 3, min_count=2)
    significant = [rule for rule in result.rules(0).to_pylist() if rule["p_adjusted"] <= 0.05]
    assert 0 < len(significant) < len(result.rules(0))
    assert result.rules(0, max_p=0.05).to_pylist() == significant


@pytest.mark.parametrize("seed", range(25))
def test_order_is_total_and_top_is_its_start(seed, monkeypatch):
    monkeypatch.setattr("peerd.mining.rules._BATCH_RULES", 7)
    rng, baskets, query = random_case(seed)
    sort, top = rng.choice(["count", "lift", "confidence", "conviction", "leverage"]), rng.randint(1, 30)
    result = peerd.mine(baskets, **query)

    def key(rule):
        sides = rule["antecedents"], rule["consequents"]
        return -rule[sort], -rule["count"], sum(map(len, sides)), *sides

    expected = sorted(result.rules().to_pylist(), key=key)
    assert result.rules(sort=sort).to_pylist() == expected
    assert result.rules(sort=sort, top=top).to_pylist() == expected[:top]


@pytest.mark.filterwarnings("ignore:--top")
@pytest.mark.parametrize("seed", range(25))
def test_top_alone_finds_the_highest_threshold_with_that_many_rules(seed):
    rng, baskets, _ = random_case(seed)
    top, sites = rng.randint(1, 40), rng.choice([None, 17])
    counts = sorted(brute.rules(baskets, brute.itemsets(baskets, 1), "0.5").values(), reverse=True)
    result = peerd.mine(baskets, top=top, sites=sites)
    assert result.rules()["count"].to_pylist() == counts[:top]
    assert result.stats["min_count"] == (counts[top - 1] if len(counts) >= top else 1)
    assert in_order(result.rules()) == in_order(peerd.mine(baskets, min_count=1).rules(top=top, sort="support"))


def test_top_says_when_there_are_fewer_rules():
    with pytest.warns(UserWarning, match="--top 5 found only 2 rules, down to a count of 1") as caught:
        assert len(peerd.mine([["a", "b"], ["c"]], top=5).rules()) == 2
    assert caught[0].filename == __file__


def test_top_stops_short_of_a_threshold_with_billions_of_itemsets():
    baskets = [["a", "b"]] * 9 + [[f"item {number}" for number in range(60)]] * 2
    with pytest.warns(UserWarning, match="only 2 rules, down to a count of 3, and the limits forbid a lower one"):
        assert len(peerd.mine(baskets, top=5).rules()) == 2


def test_top_goes_down_to_a_rare_required_item():
    baskets = [["a", "b"]] * 500 + [["saffron", "rice"]] * 3
    assert in_order(peerd.mine(baskets, top=1, require_consequent="saffron").rules()) == [(["rice"], ["saffron"])]


def test_an_item_can_be_named_by_its_label_or_its_code(tmp_path):
    (tmp_path / "till.csv").write_text("id,code,name\n1,7,Crème\n1,8,Tea\n2,8,Tea\n2,9,Jam\n", "utf-8")
    result = peerd.mine(tmp_path / "till.csv", min_count=1, basket_column="id", item_column="code", label_column="name")
    for name in 7, 7.0, "7", " Cre\u0300me":
        assert in_order(result.rules(require_antecedent=name)) == [(["Crème"], ["Tea"])]


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_sites_that_disagree_on_a_label_get_the_one_of_most_baskets(tmp_path, order):
    (tmp_path / "a.csv").write_text("id,code,name\n1,7,Mug\n2,7,Mug\n")
    (tmp_path / "b.csv").write_text("id,code,name\n1,7,damaged\n1,8,Tea\n")
    columns = {"basket_column": "id", "item_column": "code", "label_column": "name"}
    assert peerd.mine([tmp_path / f"{name}.csv" for name in order], min_count=1, sites=1, **columns).names == [
        "Mug",
        "Tea",
    ]


def test_the_rules_of_one_long_itemset_are_refused_before_many_are_made(monkeypatch):
    monkeypatch.setattr(rule_search, "_RULES_BEFORE_LOWER_BOUND", 10**18)
    monkeypatch.setattr(limits, "MAX_RULES_IN_MEMORY", 20_000)
    with pytest.raises(peerd.LimitError, match="to go through"):
        peerd.mine([list(range(100))], min_count=1, target="closed").rules()


def test_an_item_that_is_not_frequent_gets_advice():
    result = peerd.mine([["whole milk", "bread"]] * 2 + [["caviar"]], min_count=2)
    with pytest.raises(peerd.InputError, match=r"--require: no item 'Milk' .* Did you mean 'whole milk'"):
        result.rules(require="Milk")
    with pytest.raises(peerd.InputError, match=r"no item 'caviar' is in 2 baskets or more.*lower the support"):
        result.rules(require_consequent="caviar")
    with pytest.warns(UserWarning, match=r"--exclude: no item 'braed' .* Did you mean 'bread'"):
        assert len(result.rules(exclude="braed")) == 2


@pytest.mark.parametrize("options", [{}, {"sort": "lift"}, {"max_consequent": 1}])
def test_too_many_rules_are_refused_unless_top_or_a_filter_keeps_few(options, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RULES_IN_MEMORY", 20_000)
    monkeypatch.setattr(rule_search, "_UNCOUNTED_CELLS", 1)
    result = peerd.mine([[*"abcdefghijkl"]], min_count=1)
    with pytest.raises(peerd.LimitError, match=r"more than 20,000 rules.*--top K.*--max-len"):
        result.rules(**options)
    assert len(result.rules(top=3)) == 3
    assert len(result.rules(exclude=[*"abcdefghi"])) == 12


@pytest.mark.parametrize("seed", range(40))
def test_the_lower_bound_counts_the_rules_that_have_an_antecedent_confident_alone(seed):
    rng, baskets, query = random_case(seed)
    confidence, longest = rng.choice(["0", "0.4", "1"]), rng.choice([None, 2, 3])
    counts = brute.all_counts(baskets)
    rules = brute.rules(baskets, brute.itemsets(baskets, **query), confidence, longest)
    certain = [
        any(count >= Fraction(confidence) * counts[frozenset([item])] for item in left)
        for (left, _), count in rules.items()
    ]
    result = peerd.mine(baskets, min_confidence=confidence, max_consequent=longest, **query)
    assert rule_search.RuleSearch(result.answer, result.items, result.rule_query)._lower_bound == sum(certain)


def test_top_names_a_required_item_that_no_basket_has():
    with pytest.raises(peerd.InputError, match="Did you mean '17'"):
        peerd.mine([list(range(60))] * 9, top=1, require="17x")


def test_a_count_midway_loses_no_rule(monkeypatch):
    monkeypatch.setattr(rule_search, "_UNCOUNTED_CELLS", 1)
    assert len(peerd.mine([[*"abcdefghijk"]], min_count=1).rules()) == 3**11 - 2**12 + 1
