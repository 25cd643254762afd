"""Filters, roll-ups, rule options and what a result covers, on real daemons."""

import csv
import json
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import brute
import pytest
from answers import itemsets_of
from commands import run
from real_mesh import OPEN, PRIVATE, RealMesh, channel_as, query

import peerd
from peerd.errors import Code, InputError, LimitError, RoundError
from peerd.mesh.simulator import simulate
from peerd.mining.roll_up import RollUp
from peerd.readers.options import ReadOptions
from peerd.readers.read import read
from peerd.records.datasets import Grain
from peerd.site.identity.cards import members_digest
from peerd.site.rpc import control_channel
from peerd.wire import products
from peerd.wire.codec import WIRE_VERSION
from peerd.wire.v1 import common_pb2, peer_pb2
from peerd.wire.v1.peer_pb2_grpc import PeerStub

NAMES = "east", "north", "west"
STORES = "mall", "high street", "<b>O'Hare</b>", ""
LONG = {"basket_column": "id", "item_column": "sku", "time_column": "time"}
# The category "3" is not the product 3, and the table lacks the product 9.
CATEGORIES = {str(product): ("fruit", "dairy", "3")[product % 3] for product in range(9)}
WEEK = "--since=2024-03-11", "--until=2024-03-18"


def day(number):
    return datetime(2024, 3, number, tzinfo=UTC)


def sales(site, last=17, hours=range(8, 20, 2)):
    """(time, store, items) for each basket of March until the day `last`."""
    rng = random.Random(site)
    times = [day(number) + timedelta(hours=hour) for number in range(1, last + 1) for hour in hours]
    return [(time, rng.choice(STORES), set(map(str, rng.choices(range(10), k=3)))) for time in times]


def write(path, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def feed(site, dataset, baskets, grain=Grain("sku"), keep_column=("store",), **plan):  # noqa: B008
    rows = [(at, item, f"label {item}", *rest) for at, (*rest, items) in enumerate(baskets) for item in items]
    path = write(f"{site.home.folder}-{dataset}.csv", [("id", "sku", "label", "time", "store"), *rows])
    reading = read(path, ReadOptions(**LONG, label_column="label", keep_column=keep_column))
    site.ingest(reading.baskets, dataset, replace=True, grain=grain, **plan)
    return path


def at(site, command, *arguments, status=0):
    done = run(command, "--home", site.home.folder, *arguments)
    assert done[0] == status, done[2]
    return done[1] + done[2]


def listed(site, command="rounds"):
    return json.loads(run(*command.split(), "--home", site.home.folder, "--json")[1])


def refusal(site, code, dataset="default", **options):
    with pytest.raises(RoundError) as raised:
        peerd.connect(site.home.folder).mine(dataset, min_count=5, **options)
    assert raised.value.code is code
    return raised.value


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("questions"), NAMES) as mesh:
        mesh.files = [feed(site, "default", sales(name)) for name, site in mesh.items()]
        yield mesh


@pytest.fixture
def mesh(daemons, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("products.csv", [("sku", "category", "title"), *((*row, f"title {row[0]}") for row in CATEGORIES.items())])
    yield daemons
    daemons.change_settings(OPEN)


def test_a_daemon_of_another_wire_version_is_refused(mesh, monkeypatch):
    monkeypatch.setattr(control_channel, "VERSIONED_SERVICE", "peerd.wire.3")
    assert "restart the daemon" in at(mesh["east"], "mine", "--min-count=5", status=1)


@pytest.mark.filterwarnings("ignore:.*the product table")
@pytest.mark.parametrize("protocol", ["lean", "private"])
@pytest.mark.parametrize("rolls_up", [False, True])
@pytest.mark.parametrize(
    ("where", "stores"),
    [("Store = 'mall' OR store IS NULL", {"mall", ""}), ("store NOT IN ('mall', 'x')", {*STORES[1:3]})],
)
def test_a_filter_and_a_roll_up_give_what_the_pooled_baskets_do(mesh, where, stores, rolls_up, protocol):
    asked = {"min_count": 4, "where": where, "since": day(3), "until": day(18)}
    asked |= {"products": "products.csv", "roll_up": "category"} if rolls_up else {}
    names = {item: f"label {item}" for item in "0123456789"} | (CATEGORIES if rolls_up else {})
    chosen = [items for name in NAMES for time, store, items in sales(name) if store in stores and time >= day(3)]
    expected = brute.itemsets([{names[item] for item in items} for items in chosen], 4)
    assert itemsets_of(peerd.connect(mesh["north"].home.folder).mine(protocol=protocol, **asked)) == expected
    assert itemsets_of(peerd.connect(mesh["west"].home.folder).results()) == expected
    rows = [[at, *row] for at, path in enumerate(mesh.files) for row in list(csv.reader(Path(path).open()))[1:]]  # noqa: SIM115
    pooled = write("pooled.csv", [("site", "id", "sku", "label", "time", "store"), *rows])
    reading = LONG | {"basket_column": ["site", "id"], "label_column": "label"}
    assert itemsets_of(peerd.mine(pooled, **reading, **asked)) == expected


def test_product_labels_stay_with_the_asker(mesh):
    result = peerd.connect(mesh["east"].home.folder).mine(min_count=5, products="products.csv", product_label="title")
    assert sorted(result.names) == ["label 9", *(f"title {item}" for item in CATEGORIES)]
    assert listed(mesh["west"])[-1]["question"]["roll_up"] is None


def test_a_large_product_table_is_counted_and_not_kept(mesh, monkeypatch):
    rng = random.Random(0)
    rows = [*CATEGORIES.items(), *((rng.randbytes(16).hex(), "other") for _ in range(92_000))]
    rolled = "--min-count=5", "--products", write("large.csv", [("sku", "kind"), *rows]), "--roll-up=kind"
    assert "does not list 1 frequent item" in at(mesh["east"], "mine", *rolled, "--stats=s.json")
    stats, sent = json.loads(Path("s.json").read_text()), listed(mesh["east"], "audit --rounds")[-1]["sent"]
    assert stats["sites"][0]["bytes_sent"] == sum(row["bytes"] for row in sent) > 2 * 16 * 92_000
    assert listed(mesh["west"])[-1]["question"]["roll_up"] == stats["roll_up"]
    assert (stats["roll_up"]["column"], stats["roll_up"]["items"]) == ("kind", 92_009)
    assert sum(path.stat().st_size for path in mesh["west"].home.folder.glob("store.sqlite*")) < 4_000_000
    monkeypatch.setattr(products, "MAX_PRODUCT_TABLE_BYTES", 50)
    with pytest.raises(LimitError, match="at most 50"):
        products.pack_products(RollUp.of("kind", dict(rows[:20])))


def test_a_site_without_the_column_or_the_products_fails_the_round_by_name(mesh):
    for name, site in mesh.items():
        odd = [(time, store, {f"x{item}" for item in items}) for time, store, items in sales(name)]
        feed(site, "odd", odd, keep_column=()) if name == "west" else feed(site, "odd", sales(name))
    said = at(mesh["east"], "mine", "--dataset=odd", "--min-count=5", "--where=store = 'mall'", status=2)
    assert "at site west" in said
    assert "--keep-column" in said
    assert refusal(mesh["east"], Code.GRAINS_DIFFER, "odd", products="products.csv", roll_up="category").site == "west"


def test_a_malformed_or_oversized_filter_is_refused_before_it_is_recorded(mesh):
    before = listed(mesh["east"])
    question = common_pb2.Question(threshold="5", where=common_pb2.Condition(operator="not"))
    digest = members_digest(site.home.card() for site in mesh.values())
    invitation = peer_pb2.Invitation(round=7, wire_version=WIRE_VERSION, members_digest=digest, question=question)
    with channel_as(mesh["west"].home, mesh["east"]) as channel:
        assert "malformed" in PeerStub(channel).StartRound(invitation).failure.cause
    long = f"store IN ({', '.join(repr(f'store {number:020}') for number in range(3000))})"
    assert "Shorten --where" in at(mesh["east"], "mine", "--min-count=5", "--where", long, status=1)
    with pytest.raises(InputError):
        peerd.connect(mesh["east"].home.folder).mine(min_count=5, where="store IN (SELECT 1)")
    assert listed(mesh["east"]) == before


def test_every_site_shows_what_a_result_covers(mesh):
    where, size = "store = '<b>O''Hare</b>'", sum(t >= day(11) and s == STORES[2] for t, s, _ in sales("west"))
    at(mesh["north"], "mine", "--min-count=2", *WEEK, "--where", where, "--products=products.csv", "--roll-up=category")
    for site in mesh["north"], mesh["east"]:
        for command in "results", "rounds", "audit":
            shown = at(site, command).split("\nRound ")[-1]
            parts = "2024-03-11", "2024-03-18", where, "category", f"west: {size} baskets, latest 2024-03-17 18:00:00"
            assert [part for part in parts if part not in shown] == []
        assert "asked by north" in at(site, "results")
        at(site, "results", "--stats=s.json", "--report=r.html")
        stats, page = json.loads(Path("s.json").read_text()), Path("r.html").read_text()
        assert (stats["starter"], stats["since"], stats["where"]) == ("north", "2024-03-11T00:00:00Z", where)
        west = {"baskets": size, "latest": "2024-03-17T18:00:00Z", "behind": False}
        assert stats["sites"][2].items() >= west.items()
        assert all(one["bytes_sent"] for one in stats["sites"])
        assert listed(site)[-1]["coverage"][2] == {"site": "west", **west}
        assert all(part in page for part in ("&lt;b&gt;O", "asked by north", "2024-03-17 18:00:00"))
    assert at(mesh["east"], "status").count("latest 2024-03-17T18:00:00Z") >= 3


def test_a_private_round_and_a_private_site_tell_no_size_or_time(mesh):
    shown = at(mesh["east"], "mine", "--protocol=private", "--min-count=5", *WEEK)
    assert "latest" not in shown + at(mesh["north"], "results")
    assert listed(mesh["east"])[-1]["coverage"] == []
    mesh["west"].home.change_settings(PRIVATE)
    assert {one["latest"] for one in listed(mesh["east"], "status")["sites"][2]["datasets"]} == {None}


def test_the_simulator_counts_the_same_bytes_on_data_with_times_and_grains(mesh):
    sites = {name: read(path, ReadOptions(**LONG)).baskets for name, path in zip(NAMES, mesh.files, strict=True)}
    for options in {}, {"since": int(day(4).timestamp()) * 10**6}:
        real = mesh["east"].mine(20, **options).outcome.sites
        assert [replace(site, snapshot=0) for site in real] == simulate(sites, query(20, **options)).outcome.sites


def test_late_sites_fail_the_round_until_that_is_allowed_or_they_are_complete(mesh):
    stray = (datetime(2099, 1, 1, tzinfo=UTC), "mall", {"1"})
    for name, baskets in {
        "east": sales("east"),
        "north": sales("north", 9),
        "west": [*sales("west", 13), stray],
    }.items():
        feed(mesh[name], "late", baskets)
    for window in {"since": day(11), "until": day(18)}, {"since": day(11)}:
        error = refusal(mesh["east"], Code.DATA_BEHIND, "late", **window)
        assert error.site == "north, west"
        assert "north at 2024-03-09 18:00:00 UTC, west at 2024-03-13 18:00:00 UTC" in error.cause
    asked = "mine", "--dataset=late", "--min-count=5", *WEEK
    at(mesh["east"], *asked, "--allow-behind")
    assert "missing: north (latest 2024-03-09 18:00:00 UTC), west" in at(mesh["west"], "results", "--itemsets=i.csv")

    said = at(mesh["east"], *asked, "--protocol=private", status=1) + json.dumps(listed(mesh["west"])[-1]["failure"])
    assert "--allow-behind" in said
    assert not any(word in said for word in (*NAMES, "2024"))

    for name in "north", "west":
        feed(mesh[name], "late", sales(name, 9), complete_until=int(day(18).timestamp()) * 10**6)
    assert "behind" not in at(mesh["east"], *asked).lower()


def test_a_date_stands_for_its_whole_day(mesh):
    asked = "mine", "--dataset=dates", "--min-count=2", "--since=2024-03-11", "--until=2024-03-18T15:00"
    for name, site in mesh.items():
        feed(site, "dates", sales(name, 17, [0]) if name == "west" else sales(name, 18))
    at(mesh["east"], *asked)
    feed(mesh["west"], "dates", sales("west", 16, [0]))
    assert "at site west: its data ends at 2024-03-16," in at(
        mesh["east"], *asked[:-1], WEEK[1], "--protocol=fdm", status=1
    )


def test_a_result_from_files_says_its_filter_and_roll_up(mesh):
    reading = {"products": "products.csv", "roll_up": "category", "where": "store = 'mall'", "min_count": 5}
    with pytest.warns(UserWarning, match="product table"):
        stats = peerd.mine(mesh.files[0], **LONG, **reading).stats
    assert (stats["where"], stats["roll_up"]["column"]) == ("store = 'mall'", "category")


def test_throwaway_sites_are_never_behind(tmp_path):
    rows = [
        (name, f"{name}{at}", "a", time)
        for name, last in [("x", 17), ("y", 12)]
        for at, (time, *_) in enumerate(sales(name, last))
    ]
    path = write(tmp_path / "two.csv", [("shop", "id", "sku", "time"), *rows])
    assert peerd.mine(path, **LONG, site_column="shop", min_count=1, since=day(11)).stats["baskets"] == 6 * (7 + 2)


def test_codes_among_categories_are_refused(mesh):
    for name, site in mesh.items():
        rolled = [(time, store, {f"kind {int(item) % 4}" for item in items}) for time, store, items in sales(name)]
        feed(site, "mixed", sales(name)) if name == "north" else feed(site, "mixed", rolled, Grain("category", True))
    for starter in "east", "north":
        error = refusal(mesh[starter], Code.GRAINS_DIFFER, "mixed")
        assert error.site == "north"
        assert "items from the column 'sku' at north" in error.cause
        assert "north" not in str(refusal(mesh[starter], Code.GRAINS_DIFFER, "mixed", protocol="private"))
    assert "--allow-mixed-grains" in at(mesh["east"], "mine", "--dataset=mixed", "--top=3", status=1)
    at(mesh["east"], "mine", "--dataset=mixed", "--min-count=5", "--allow-mixed-grains")


@pytest.mark.parametrize(
    "asked",
    [
        ["--min-count=5", "--min-confidence=0.2", "--exclude=label 1", "--sort=count", "--measures=lift"],
        ["--top=4", "--min-confidence=0.1"],
    ],
)
def test_results_keeps_the_rule_options(mesh, asked):
    at(mesh["east"], "mine", *asked, "--rules=asked.csv")
    expected = Path("asked.csv").read_text()
    for site in mesh.values():
        at(site, "results", "--rules=again.csv")
        assert Path("again.csv").read_text() == expected
    assert len(peerd.connect(mesh["west"].home.folder).results().rules()) == expected.count("\n") - 1 > 1
    assert "confidence at least 50%" not in at(mesh["west"], "results", "--top=1")
    for overriding in "--min-confidence=0.5", "--reset-rule-options":
        at(mesh["west"], "results", overriding, "--rules=again.csv")
        assert Path("again.csv").read_text().count("\n") < expected.count("\n")


def test_kept_options_name_items_as_the_sites_do_and_never_block_a_result(mesh):
    asked = "mine", "--min-count=5", "--min-confidence=0.1", "--products=products.csv", "--product-label=title"
    at(mesh["east"], *asked, "--require-consequent=title 2")
    rules = peerd.connect(mesh["west"].home.folder).results().rules()
    assert len(rules)
    assert all("label 2" in side for side in rules["consequents"].to_pylist())
    at(mesh["east"], *asked, "--require=typo", status=2)
    assert "--require 'typo' is ignored" in at(mesh["west"], "results")


def test_diff_pairs_rounds_of_one_filter_and_uses_the_later_rule_options(mesh):
    for store, confidence in ("mall", "0.9"), ("high street", "0.9"), ("mall", "0.1"):
        at(mesh["east"], "mine", "--min-count=3", f"--where=store = '{store}'", f"--min-confidence={confidence}")
    first, other, last = (entry["round"] for entry in listed(mesh["west"])[-3:])
    rules = len(peerd.connect(mesh["west"].home.folder).results().rules())
    assert f"From {first} ({rules} rules) to {last} ({rules} rules)" in at(mesh["west"], "diff")
    assert "different filters" in at(mesh["west"], "diff", other, last)
