"""A site fed by `peerd ingest`: a repeat counts once or is refused, and every refusal's advice works."""

import json
import random
import re
import shlex
from datetime import datetime, timedelta

import brute
import pytest
from commands import run
from real_mesh import RealMesh, found

NAMED = ["--basket-column=receipt", "--item-column=sku"]
TIMED = [*NAMED, "--time-column=sold"]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("mesh"), "a") as mesh:
        yield mesh["a"]


class Shop:
    def __init__(self, site, folder, dataset):
        self.site, self.folder, self.dataset = site, folder, dataset

    def run(self, command, *arguments, status=0):
        done = run(command, "--home", self.site.home.folder, "--dataset", self.dataset, *arguments)
        assert done[0] == status, done
        return done[2] if status else done[1]

    def file(self, sales, name="sales.csv"):
        rows = [f"{id},{item},{time},{customer}\n" for id, time, items, customer in sales for item in items]
        (self.folder / name).write_text("receipt,sku,sold,customer\n" + "".join(rows))
        return self.folder / name

    def lists(self, sales, timed=True):
        """A basket a row, with no id."""
        rows = (json.dumps({"items": items} | {"sold": str(time)} if timed else items) for _, time, items, _ in sales)
        (self.folder / "sales.jsonl").write_text("\n".join(rows))
        return self.folder / "sales.jsonl", *["--time-column=sold"] * timed

    def ingest(self, sales, *options, status=0):
        return self.run("ingest", self.file(sales), *options, status=status)

    def holds(self, sales):
        return found(self.site.mine(1, self.dataset, max_len=2)) == brute.itemsets(
            [one[2] for one in sales], 1, max_len=2
        )


@pytest.fixture
def shop(daemon, tmp_path):
    return Shop(daemon, tmp_path, tmp_path.name)


def days(first, last, each=40, *, restart_ids=False, dates_only=False, seed=0):
    sales = []
    for day in range(first, last):
        rng = random.Random(f"{seed} {day}")
        for number in range(each):
            time = datetime(2024, 1, 1) + timedelta(day, 0 if dates_only else 30_000 + 997 * number + seed)
            items = rng.sample([f"p{item}" for item in range(12)], rng.randrange(1, 4))
            sales.append((number if restart_ids else each * day + number + 10**6 * seed, time, items, f"c{number % 7}"))
    return sales


def corrected(sales, at):
    return [(*sale[:2], ["p99"], sale[3]) if place == at else sale for place, sale in enumerate(sales)]


def test_a_rolling_export_counts_once_and_needs_no_options_again(shop):
    assert "280 baskets: 280 new, 0 unchanged, 0 replaced" in shop.ingest(days(0, 7), *TIMED)
    assert "40 new, 240 unchanged, 0 replaced" in shop.ingest(days(1, 8))
    assert "0 new, 280 unchanged, 0 replaced. " in (again := shop.ingest(days(1, 8)))
    assert "holds 320 (snapshot 2)" in again
    assert shop.holds(days(0, 8))


def test_a_changed_basket_is_refused_until_the_data_set_has_a_rule(shop):
    shop.ingest(days(0, 2), *TIMED)
    refusal = shop.ingest(corrected(days(1, 3), 5), status=2)
    assert "1 basket whose id" in refusal and "'45'" in refusal and shop.holds(days(0, 2))
    assert "40 new, 39 unchanged, 1 replaced" in shop.ingest(corrected(days(1, 3), 5), "--repeated-ids=replace")
    assert "0 new, 39 unchanged, 1 replaced" in shop.ingest(corrected(days(2, 3), 0))
    assert shop.holds(corrected(corrected(days(0, 3), 45), 80))


def test_ids_that_start_again_each_day_are_kept_but_a_day_counts_once(shop):
    one, two = (days(day, day + 1, restart_ids=True) for day in range(2))
    shop.ingest(one, *TIMED)
    assert "--repeated-ids keep" in shop.ingest(two, status=2)
    shop.ingest(two, "--repeated-ids=keep")
    assert "0 new, 40 unchanged" in shop.ingest(one)
    assert "not clear which to replace" in shop.ingest(corrected(two, 0), "--repeated-ids=replace", status=2)
    assert "2 baskets have the id '3'" in shop.run("drop", "--basket=3", "--yes", status=2)
    shop.run("drop", "--basket=3", "--since=2024-01-02", "--yes")
    assert "Left out 1 basket" in shop.ingest(two)
    assert "40 new" in shop.ingest(three := days(2, 3, restart_ids=True))
    assert shop.holds(one + two[:3] + two[4:] + three)


def test_where_ids_start_again_a_file_of_several_days_does_not_merge_their_baskets(shop):
    week = days(0, 3, restart_ids=True)
    for rule in [], ["--repeated-ids=keep"]:
        assert "further --basket-column" in shop.ingest(week, *TIMED, *rule, status=2)
    assert "120 new" in shop.ingest(week, *TIMED, "--repeated-ids=keep", "--basket-column=sold")


def test_without_times_a_repeated_id_is_never_taken_for_the_same_basket_unasked(shop):
    shop.ingest(days(0, 1), *NAMED)
    assert "with no time" in shop.ingest(days(0, 2), status=2)
    assert "begins with the same 40" in shop.ingest(days(0, 2), "--repeated-ids=keep", status=2)
    assert "40 new, 40 unchanged" in shop.ingest(days(0, 2), "--repeated-ids=replace")


@pytest.mark.parametrize("dates_only", [False, True])
@pytest.mark.parametrize("stored_with_ids", [False, True])
def test_an_overlap_without_ids_is_refused_and_replacing_its_period_mends_it(shop, dates_only, stored_with_ids):
    old, new = days(0, 7, dates_only=dates_only), days(6, 30, dates_only=dates_only)
    shop.ingest(old, *TIMED) if stored_with_ids else shop.run("ingest", *shop.lists(old))
    arguments = [*shop.lists(new), "--layout=baskets"] if stored_with_ids else [shop.file(new), *TIMED]
    refusal = shop.run("ingest", *arguments, status=2)
    advice = re.search(r"--replace --since \S+ --until [\d-]+", refusal)[0]
    assert "repeats 40 baskets" in refusal and advice == "--replace --since 2024-01-07 --until 2024-01-31"
    assert "920 new, 40 unchanged" in shop.run("ingest", *arguments, *shlex.split(advice))
    assert shop.holds(days(0, 30))


def test_other_baskets_that_happen_to_look_alike_are_all_stored(shop):
    tills = [days(0, 10, 20, dates_only=True, seed=seed) for seed in range(3)]
    assert {(time, *items) for _, time, items, _ in tills[0]} & {(time, *items) for _, time, items, _ in tills[1]}
    for sales in tills:
        assert "200 new" in shop.run("ingest", *shop.lists(sales))
    assert shop.holds([sale for sales in tills for sale in sales])


def test_the_same_baskets_under_ids_spelled_anew_are_refused(shop):
    shop.ingest(days(0, 2), *TIMED)
    assert "repeats 40 baskets" in shop.ingest([(f"R{id}", *rest) for id, *rest in days(1, 3)], status=2)


@pytest.mark.parametrize(
    "respelled",
    [lambda time: time.replace(second=0), lambda time: time - timedelta(hours=5), datetime.date],
    ids=["no seconds", "another zone", "dates only"],
)
@pytest.mark.parametrize("stored_with_ids", [False, True])
def test_an_overlap_whose_times_are_spelled_anew_is_refused(shop, respelled, stored_with_ids):
    old = days(0, 2, restart_ids=True)
    for day in (old[:40], old[40:]):
        shop.ingest(day, *TIMED, "--repeated-ids=keep") if stored_with_ids else shop.run("ingest", *shop.lists(day))
    again = [(id, respelled(time), *rest) for id, time, *rest in old[40:]]
    assert "repeats" in shop.ingest(again, *TIMED, status=2)
    assert "40 new" in shop.ingest(days(1, 2, seed=1), *TIMED)


def test_where_ids_start_again_a_new_column_does_not_make_a_basket_new(shop):
    shop.ingest(days(0, 1, 3), *TIMED, "--repeated-ids=keep")
    assert "read with other columns" in shop.ingest(days(0, 1, 3), "--keep-column=customer", status=2)
    period = "--replace", "--since=2024-01-01", "--until=2024-01-02"
    assert "3 replaced" in shop.ingest(days(0, 1, 3), "--keep-column=customer", *period)
    assert "1 new, 3 unchanged" in shop.ingest(days(0, 1, 4))


def test_a_correction_does_not_strip_stored_fields_unasked(shop):
    shop.ingest(days(0, 1), *TIMED, "--customer-column=customer", "--repeated-ids=replace")
    assert "stored with --customer-column and --time-column" in shop.ingest(days(0, 2), *NAMED, status=2)
    assert "40 replaced" in shop.ingest(days(0, 2), *NAMED, "--replace")


def test_a_basket_that_the_start_of_an_export_cuts_does_not_replace_the_whole_one(shop):
    early, late = (1, "2024-01-01 23:59", ["tea"], "ann"), (1, "2024-01-02 00:01", ["jam"], "ann")
    shop.ingest([early, late], *TIMED, "--repeated-ids=replace")
    assert "only some items of the basket '1'" in shop.ingest([late], status=2)
    assert "1 replaced" in shop.ingest([(1, early[1], ["jam"], "ann")])


def test_a_correction_that_leaves_nothing_deletes_the_basket_but_a_later_return_does_not(shop):
    def ingest(*rows, options=(), status=0):
        (shop.folder / "lines.csv").write_text("\n".join(["receipt,sku,sold,customer,qty", *rows]))
        return shop.run("ingest", shop.folder / "lines.csv", *options, status=status)

    rows = [f"{number},p{number},2024-01-01,c{number},1" for number in range(5)]
    assert "from 2024-01-01 to 2024-01-01" in ingest(
        *rows, options=[*TIMED, "--customer-column=customer", "--quantity-column=qty"]
    )
    void = "0,p0,2024-01-01,c0,0", "1,p9,2024-01-01,c1,0", *rows[1:]
    assert "such as '0'" in ingest(*void, status=2)
    assert "Deleted 1 basket that the input empties" in ingest(*void, options=["--repeated-ids=replace"])
    assert "Deleted" not in ingest("1,p1,2024-01-05,c1,-1", "5,p5,2024-01-05,c5,1")
    shop.run("drop", "--customer=c2", "--yes")
    assert "Deleted 1 basket" in ingest("3,p3,2024-01-01,c2,1")
    assert shop.holds([(0, 0, [item]) for item in ("p1", "p4", "p5")])


def test_without_ids_and_times_a_repeated_grown_or_rolling_export_is_refused(shop):
    sales = days(0, 5)
    shop.run("ingest", *shop.lists(sales[:100], timed=False))
    for repeat, words in [
        (sales[:100][::-1], "holds the same 100"),
        (sales, "begins with the same 100"),
        (sales[80:], "20 or more baskets in a row"),
        (sales[30:70], "20 or more baskets in a row"),
    ]:
        assert words in shop.run("ingest", *shop.lists(repeat, timed=False), status=2)
    assert "holds the same 100" in shop.ingest(sales[:100], *TIMED, status=2)
    shop.run("ingest", *shop.lists(sales[100:], timed=False))
    shop.run("ingest", *shop.lists(sales[100:], timed=False), "--again")
    assert shop.holds(sales + sales[100:])


def test_files_that_hold_pieces_of_the_same_baskets_are_refused_whatever_the_rule(shop):
    halves = [
        [(id, time, [f"{items[0]}-{half}"], customer) for id, time, items, customer in days(0, 1)] for half in "xy"
    ]
    files = shop.file(halves[0], "food.csv"), shop.file(halves[1], "drink.csv")
    for rule in ([], ["--repeated-ids=replace"], ["--repeated-ids=keep"]):
        assert "parts of one table" in shop.run("ingest", *files, *TIMED, *rule, status=2)


def test_a_folder_of_part_files_is_ingested_as_whole_baskets(shop):
    (shop.folder / "out").mkdir()
    for part in range(2):
        shop.file([(id, time, items[part::2], one) for id, time, items, one in days(0, 2)], f"out/part-0000{part}.csv")
    assert "80 new" in shop.run("ingest", shop.folder / "out", *TIMED)
    assert "80 unchanged" in shop.run("ingest", *(shop.folder / "out").iterdir())


def test_a_replace_asks_before_it_deletes_what_the_input_lacks(shop):
    shop.ingest(days(0, 10), *TIMED)
    assert "deletes 360 baskets that the input does not bring back, of the 400" in shop.ingest(
        days(9, 10), "--replace", status=2
    )
    period = "--replace", "--since=2024-01-03", "--until=2024-01-05"
    assert "deletes 1 basket that" in shop.ingest(days(2, 4)[1:], *period, status=2)
    assert shop.holds(days(0, 10))
    assert "0 new, 79 unchanged, 1 replaced" in shop.ingest(corrected(days(2, 4), 0), *period)
    assert "Deleted 1 basket" in shop.ingest(days(2, 4)[1:], *period, "--yes")
    assert shop.holds(days(0, 2) + days(2, 10)[1:])
    assert "pass --replace too" in shop.ingest(days(2, 4), "--since=2024-01-03", status=2)
    assert "some without" in shop.ingest(days(2, 4), *NAMED, *period, status=2)


def test_a_filter_for_one_file_is_not_remembered_but_the_data_sets_own_is(shop):
    shop.ingest(days(0, 1, 7), *TIMED, "--where=customer != 'c0'")
    assert "1 new" in shop.ingest(days(1, 2, 7), "--where=customer = 'c1'")
    assert "6 new" in shop.ingest(days(2, 3, 7))
    assert "remembered --where" in shop.ingest(days(3, 4, 7)[:1], status=2)
    assert "1 new" in shop.ingest(days(3, 4, 7)[:1], "--where=")
    assert "7 new" in shop.ingest(days(4, 5, 7))


def test_an_empty_value_removes_a_remembered_option_that_can_be_repeated(shop):
    shop.ingest(days(0, 1), *TIMED, "--keep-column=customer")
    shop.ingest(days(1, 2), "--keep-column=")
    assert "--keep-column" not in shop.ingest(days(2, 3))


def test_codes_and_categories_are_not_mixed(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    (shop.folder / "products.csv").write_text("sku,kind\n" + "".join(f"p{item},k{item % 3}\n" for item in range(11)))
    shop.ingest(days(0, 1), *TIMED, "--products=products.csv", "--roll-up=kind")
    monkeypatch.chdir("/")
    shop.ingest(days(1, 2))
    refusal = shop.ingest(days(2, 3), *TIMED, status=2)
    assert "rolled up to 'kind'" in refusal and "from the column 'sku'" in refusal
    assert "--allow-mixed-grains" in shop.ingest(days(2, 3), *TIMED, "--again", status=2)
    assert "40 new" in shop.ingest(days(2, 3), *TIMED, "--allow-mixed-grains")
    shop.ingest(days(0, 3), *TIMED, "--replace")
    assert "from the column 'customer'" in shop.ingest(
        days(3, 4), "--basket-column=receipt", "--item-column=customer", status=2
    )
    renamed = shop.file(days(3, 4))
    renamed.write_text(renamed.read_text().replace("sku", "article"))
    shop.run("ingest", renamed, "--basket-column=receipt", "--item-column=article", "--time-column=sold")
    assert shop.holds(days(0, 4))


def test_codes_that_were_stored_as_floats_are_not_split_in_two(shop):
    shop.site.ingest(brute.as_baskets([["1082185.0", "7.0"]]), shop.dataset)
    sales = [(1, "2024-01-01", ["1082185.0", "2000.0"], "ann")]
    assert "'1082185.0', which the input has as '1082185'" in shop.ingest(sales, *TIMED, status=2)
    shop.ingest(sales, *TIMED, "--replace", "--yes")
    assert shop.holds([(1, 0, ["1082185", "2000"])])


def test_an_erased_customer_or_basket_stays_out_even_of_a_new_data_set_of_that_name(shop):
    options = *TIMED, "--basket-column=customer", "--customer-column=customer"
    shop.ingest(days(0, 1), *options)
    assert "write it as receipt,customer" in shop.run("drop", "--basket=1", "--yes", status=2)
    assert "has no basket '1,c2'" in shop.run("drop", "--basket=1,c2", "--yes", status=2)
    assert "Dropped 1 basket" in shop.run("drop", "--basket=1,c1", "--yes")
    assert "This deletes 6 baskets" in shop.run("drop", "--customer=c0", status=2)
    shop.run("drop", "--customer=c0", "--yes")
    assert "Pass --customer-column" in shop.ingest(days(1, 2), *TIMED, status=2)
    no_ids = shop.file(days(1, 2)), "--layout=table", "--customer-column=customer", "--again", "--allow-mixed-grains"
    assert "Pass --basket-column" in shop.run("ingest", *no_ids, status=2)
    shop.run("drop", "--yes")
    assert "Left out 13 baskets that had been erased" in shop.ingest(days(0, 2), *options)
    assert shop.holds([sale for sale in days(0, 2) if sale[3] != "c0" and sale[0] != 1])
    key = shop.site.home.folder / "erasure.key"
    hidden = key.rename(key.with_suffix(".hidden"))
    assert "erasure.key is missing" in shop.ingest(days(0, 2), status=1)
    hidden.rename(key)


def test_a_data_set_can_be_told_that_it_is_complete_without_an_input(shop):
    assert "no data set" in shop.run("ingest", "--complete-until=2024-01-09", status=2)
    shop.ingest(days(0, 1), *TIMED)
    assert "days ahead" in shop.run("ingest", "--complete-until=2224-01-09", status=2)
    assert "complete until 2024-01-09" in shop.run("ingest", "--complete-until=2024-01-09")
    listed = run("datasets", "--home", shop.site.home.folder)[1]
    assert "--time-column sold --complete-until 2024-01-09T00:00:00Z" in listed
