import pandas as pd
import pytest
from reading import LONG, read_sets, reading_of, refusal, saved, sets_of

from peerd.readers.items.spelling import name_warnings, similar_names, spelling_warnings
from peerd.readers.read import read, sites_of

SALES = [[1, 2], [2, 3], [4]]
PRODUCTS = "sku,name,aisle\n1,Tea,drinks\n2,Cola,drinks\n3,Rye,bread\n4,,\n5,Jam,spreads\n"


def test_labels_and_roll_up(tmp_path):
    products = saved(tmp_path, "p.csv", PRODUCTS)
    labelled = reading_of(SALES, products=products, product_label="Name")
    assert labelled.baskets.labels == {"1": "Tea", "2": "Cola", "3": "Rye"}
    assert sets_of(labelled.baskets) == read_sets(SALES)
    rolled = reading_of(SALES, products=pd.read_csv(products), roll_up="aisle")
    assert sets_of(rolled.baskets) == [{"drinks"}, {"drinks", "bread"}, {"4"}]
    assert "no 'aisle' for 1 item" in rolled.warnings[0]


def test_the_key_is_the_item_column_unless_named(tmp_path):
    sales = saved(tmp_path, "s.csv", "id,item\n1,7\n")
    products = saved(tmp_path, "p.csv", "kind,Item,old\ncup,7,8\npot,8,7\n")
    assert read_sets(sales, **LONG, products=products, roll_up="kind") == [{"cup"}]
    assert read_sets(sales, **LONG, products=products, roll_up="kind", product_key="old") == [{"pot"}]


@pytest.mark.parametrize(
    ("text", "words"),
    [(PRODUCTS + "1,Tea,herbs\n", "'drinks' and 'herbs'"), ("sku,aisle\n9,x\n", "--product-key"), ("a,b\n", "'aisle'")],
)
def test_bad_product_tables(tmp_path, text, words):
    message = refusal(SALES, products=saved(tmp_path, "p.csv", text), roll_up="aisle")
    assert "p.csv" in message and words in message


def test_aliases(tmp_path):
    original = read([["Whole Milk", "milk"], ["whole milk", "tea"]]).baskets
    path = saved(tmp_path, "a.csv", "Whole Milk;whole milk\r\n\r\nwhole milk;milk;\r\nmilk;milk")
    wanted = [{"milk"}, {"milk", "tea"}]
    assert read_sets(original, aliases=path) == wanted
    assert read_sets(original, aliases={"Whole Milk": "milk", "whole milk": "milk"}) == wanted
    assert sets_of(original)[0] == {"Whole Milk", "milk"}


@pytest.mark.parametrize(
    ("text", "words"), [("a,b\nb,a\n", "each other"), ("a,b\na,c\n", "both"), ("a,b\nc\n", "line 2")]
)
def test_bad_aliases(tmp_path, text, words):
    assert words in refusal(SALES, aliases=saved(tmp_path, "a.csv", text))


def test_similar_names():
    names = [
        "Whole Milk",
        "whole-milk",
        "Café",
        "cafe",
        "1.5 l",
        "15 l",
        "1-23",
        "12-3",
        "007",
        "7",
        "+",
        "-",
        "C",
        "C++",
    ]
    assert similar_names(names) == [["Café", "cafe"], ["Whole Milk", "whole-milk"]]
    assert "2 items" in name_warnings(names)[0]


def test_similar_names_warn_only_if_no_site_uses_both():
    north, south = read([["Whole Milk", "85A", "85a"]]).baskets, read([["whole milk", "85a"]]).baskets
    [warning] = spelling_warnings({"north": north, "south": south})
    assert "1 item differently: 'Whole Milk' at north and 'whole milk' at south." in warning
    assert spelling_warnings({"north": north, "twin": north}) == []


def test_a_site_column_spans_files_but_ids_do_not(tmp_path):
    texts = {"jan": "s,id,item\nN,1,a\nS,1,b\n", "feb": "s,id,item\nN,1,c\n", "mar": ""}
    readings = {n: reading_of(saved(tmp_path, f"{n}.csv", text), **LONG, site_column="s") for n, text in texts.items()}
    assert {site: sets_of(part) for site, part in sites_of(readings).items()} == {"N": [{"a"}, {"c"}], "S": [{"b"}]}


def test_spellings_that_look_alike_are_pointed_out():
    assert "'whole\\xa0milk' and 'whole milk'" in reading_of([["whole milk"], ["whole\xa0milk"]]).warnings[0]
    assert not reading_of([["5\xa0kg", "café"]]).warnings
