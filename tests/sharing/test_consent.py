"""No subtraction without consent, on real private daemons. Site a asks."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import brute
import pytest
from commands import run
from real_mesh import in_background, wait_until
from wards import MONDAY, READ, Wards, analyst, at, day, feed, pending, visits, week

import peerd
from peerd.errors import Code, PeerdError

LOW = "--min-count=20"
TABLE = "--products=products.csv", "--roll-up=aisle"


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with Wards(tmp_path_factory.mktemp("wards"), "abcd") as mesh:
        yield mesh


@pytest.fixture
def mesh(daemons, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("products.csv").write_text("item,aisle\nbread,bakery\nfigs,bakery\nmilk,dairy\neggs,dairy\n")
    daemons.start_afresh()
    return daemons


def runs(mesh, *question):
    at(mesh["a"], "mine", *(question if "--min" in str(question) else (LOW, *question)), "--itemsets=i.jsonl")
    assert [pending(site) for site in mesh.values()] == [[]] * len(mesh)
    return {frozenset(row["items"]): row["count"] for row in map(json.loads, Path("i.jsonl").read_text().splitlines())}


def waits(mesh, *question, asked="bcd"):
    """Every other operator is asked, and the asker is not told of any one site. Returns what b's operator reads."""
    refusal = at(mesh["a"], "mine", LOW, *question, status=1)
    [request_id] = re.findall(r"peerd approve (\w+)", refusal)
    assert "every member's operator" in refusal
    assert not re.search(r"site [bcd]\b", refusal)
    listed = {name: [(one["id"], one["kind"]) for one in pending(site)] for name, site in mesh.items()}
    assert {name for name in mesh if (request_id, "round") in listed[name]} == set(asked)
    return at(mesh["b"], "pending")


def waits_then_runs(mesh, *question, asked="bcd"):
    shown = waits(mesh, *question, asked=asked)
    mesh.approve(*asked[:-1])
    waits(mesh, *question, asked=asked[-1])
    mesh.approve(asked[-1])
    runs(mesh, *question)
    return shown


def test_disjoint_weeks_and_new_thresholds_need_nobody(mesh):
    for number in 1, 0, 2:
        held = {name: [items for _, _, items in visits(name)[28 * number :][:28]] for name in mesh}
        assert runs(mesh, *week(number)) == brute.released(held, 20, 10) != {}
    for question in ["--min-count=1"], ["--min-support=50%", "--target=closed"], [LOW, "--max-len=1"]:
        runs(mesh, *question, *week(1))
    at(mesh["c"], "mine", "--top=3", *week(0))


def test_a_new_week_after_nightly_loads_and_restarts_needs_nobody(mesh):
    runs(mesh, *week(2))
    for name, site in mesh.items():
        feed(site, visits(name, 28)[-40:])
    mesh["b"].stop()
    mesh.start()
    runs(mesh, *week(3))
    runs(mesh, *week(2))


def test_all_then_before_and_after_a_day(mesh):
    runs(mesh)
    assert "that had the period of all time; this one reads 44 baskets fewer here" in waits(mesh, f"--until={day(10)}")
    mesh.approve()
    runs(mesh, f"--until={day(10)}")
    waits_then_runs(mesh, f"--since={day(11)}", "--allow-behind")


def test_a_period_that_is_not_whole_days(mesh):
    assert "not whole days" in waits_then_runs(mesh, f"--since={day(0)}", f"--until={day(7)}T09:00")


def test_a_nightly_load_of_one_basket(mesh):
    runs(mesh)
    feed(mesh["b"], [("late", MONDAY + timedelta(30), ["tea"])])
    assert "1 basket more here" in waits(mesh)
    assert "the baskets here are the same, so another site's have changed" in at(mesh["c"], "pending")
    waits_then_runs(mesh)
    runs(mesh, "--min-count=40")


@pytest.mark.parametrize("change", ["corrected", "erased", "new ids"])
def test_baskets_that_changed_at_one_site(mesh, change):
    if change == "erased":
        feed(mesh["b"], [("to erase", MONDAY + timedelta(8), ["rare"])])
    runs(mesh, *week(1))
    rows = visits("b")
    if change == "corrected":
        feed(mesh["b"], [(*rows[30][:2], ["figs", "rare"])], "--repeated-ids=replace")
    elif change == "erased":
        at(mesh["b"], "drop", "--basket=to erase", "--yes")
    else:
        feed(mesh["b"], [(f"new {id}", *rest) for id, *rest in rows], "--replace", "--yes")
    assert ("1 basket fewer" if change == "erased" else "but not the same") in waits_then_runs(mesh, *week(1))
    runs(mesh, *week(2))


def test_erasing_a_customer_does_not_show_on_which_days_they_came(mesh):
    for name, site in mesh.items():
        rows = "".join(f"{id},tea,{time:%F},{'gone' if id == 'b-30' else id}\n" for id, time, _ in visits(name))
        Path("p.csv").write_text(f"id,item,time,patient\n{rows}")
        at(site, "ingest", "p.csv", *READ[:3], "--customer-column=patient", "--dataset=p")
    for number in 0, 1:
        runs(mesh, "--dataset=p", *week(number))
    at(mesh["b"], "drop", "--dataset=p", "--customer=gone", "--yes")
    assert "a customer has been erased since" in waits_then_runs(mesh, "--dataset=p", *week(0))
    waits_then_runs(mesh, "--dataset=p", *week(1))
    runs(mesh, "--dataset=p", *week(2))


def test_the_same_baskets_under_another_data_set(mesh):
    runs(mesh, *week(0))
    for name, site in mesh.items():
        feed(site, visits(name), "--dataset=copy")
    assert "that was on the data set 'default'" in waits_then_runs(mesh, *week(0), "--dataset=copy")


def test_a_basket_that_a_correction_moves_into_an_unread_week(mesh):
    runs(mesh, *week(0))
    id, time, items = visits("c")[3]
    feed(mesh["c"], [(id, time + timedelta(7), items)], "--repeated-ids=replace")
    waits_then_runs(mesh, *week(1))
    runs(mesh, *week(2))


@pytest.mark.parametrize("until", [[], ["--until=2100-01-01"]])
def test_a_window_ends_when_its_round_ran_but_its_future_baskets_were_read(mesh, until):
    tomorrow = datetime.now(UTC).replace(hour=0) + timedelta(2)

    def load(name, first, prefix):
        feed(mesh[name], [(f"{prefix}{at}", first + timedelta(hours=at), ["tea"]) for at in range(20)])

    load("b", tomorrow, "early")
    runs(mesh, "--allow-behind", f"--since={day(0)}", *until)
    at(mesh["b"], "drop", "--dataset=default", "--yes")
    for name in mesh:
        load(name, tomorrow, "again")
        load(name, tomorrow + timedelta(7), "later")
    waits(mesh, f"--since={tomorrow:%F}", f"--until={tomorrow + timedelta(7):%F}", "--allow-behind")
    at(mesh["a"], "mine", LOW, f"--since={tomorrow + timedelta(7):%F}", "--allow-behind")


def test_a_state_that_each_site_has_had_but_never_together(mesh):
    runs(mesh)
    for name in "bc":
        feed(mesh[name], [("late", MONDAY, ["tea", "rare"])])
    waits_then_runs(mesh)
    at(mesh["b"], "drop", "--ingest", mesh["b"].client.datasets()[0].ingests[-1].number, "--yes")
    waits(mesh)


def test_any_filter_waits_in_the_same_words_whatever_it_matches(mesh):
    refusals = [at(mesh["a"], "mine", LOW, f"--where=ward = '{ward}'", status=1) for ward in "AZ"]
    assert len({re.sub(r"approve \w+", "", refusal) for refusal in refusals}) == 1
    assert [len(pending(site)) for site in mesh.values()] == [0, 2, 2, 2]
    assert "ward = 'Z'" in at(mesh["d"], "pending")
    mesh.approve()
    held = {name: [items for _, time, items in visits(name) if time.hour % 2 == 0] for name in mesh}
    assert runs(mesh, "--where=ward = 'A'") == brute.released(held, 20, 10) == runs(mesh, "--where=ward = 'A'")
    waits(mesh, "--where=ward = 'A'", "--min-count=21")
    waits(mesh)


def test_a_product_table_which_the_operator_can_read(mesh):
    waits(mesh, *TABLE)
    [request] = pending(mesh["c"])
    table = json.loads(at(mesh["c"], "pending", "--products", request["id"]))
    assert table == {"bakery": ["bread", "figs"], "dairy": ["eggs", "milk"]}
    mesh.approve()
    assert frozenset(["dairy"]) in runs(mesh, *TABLE)
    Path("products.csv").write_text("item,aisle\nbread,bakery\njam,bakery\nmilk,dairy\neggs,dairy\n")
    waits(mesh, *TABLE)


def test_a_product_table_for_other_items_fails_only_once_approved_and_names_no_site(mesh):
    Path("products.csv").write_text("item,aisle\nc's own,rare\n")
    waits(mesh, *TABLE)
    mesh.approve()
    refusal = at(mesh["a"], "mine", LOW, *TABLE, status=1)
    assert "product table" in refusal
    assert "undisclosed" in refusal


@pytest.mark.parametrize("by_policy", [False, True])
def test_another_floor(mesh, by_policy):
    runs(mesh)
    if by_policy:
        at(mesh["d"], "set", "policy.least_group=25")
    assert "its floor was 10" in waits_then_runs(mesh, *([] if by_policy else ["--least-group=25"]))
    assert "floor of 25" in at(mesh["c"], "results")


def test_a_lower_floor_cannot_be_asked_for(mesh):
    assert "floor of 10" in at(mesh["a"], "mine", LOW, "--least-group=1")


@pytest.mark.parametrize("joins", [False, True])
def test_a_member_more_or_less(mesh, joins):
    def leave_d_out():
        for name in "abc":
            at(mesh[name], "untrust", "d")

    before, after = (leave_d_out, mesh.exchange_cards) if joins else (mesh.exchange_cards, leave_d_out)
    before()
    runs(mesh)
    after()
    shown = waits_then_runs(mesh, asked="bcd" if joins else "bc")
    assert ("d did not take part" if joins else "d took part too") in shown


def test_a_round_that_failed_or_was_dropped_still_counts(mesh):
    at(mesh["c"], "set", "policy.least_threshold=30")
    assert "least_threshold" in at(mesh["a"], "mine", "--min-support=1%", *week(0), status=1)
    for site in mesh.values():
        at(site, "drop", "--rounds-before=2100-01-01", "--yes")
    waits(mesh, f"--until={day(6)}", "--min-count=30")


def test_a_late_site_does_not_use_up_the_week(mesh):
    for name in "abc":
        feed(mesh[name], visits(name, 28)[-28:])
    assert "undisclosed" in at(mesh["a"], "mine", LOW, *week(3), status=1)
    feed(mesh["d"], visits("d", 28)[-28:])
    runs(mesh, *week(3))


def test_an_approval_is_for_the_baskets_and_the_history_that_the_operator_saw(mesh):
    question = f"--until={day(14)}T09:00"
    waits(mesh, question)
    mesh.approve()
    feed(mesh["c"], [("late", MONDAY, ["tea"])])
    waits(mesh, question)
    mesh.approve()
    # This one needs nobody, and the two would differ by each site's first visit of one day.
    runs(mesh, f"--until={day(14)}")
    assert "1 basket more here" in waits_then_runs(mesh, question)


def test_a_rejection_names_no_site_and_can_be_taken_back(mesh):
    waits(mesh, "--where=ward = 'A'")
    [request] = pending(mesh["c"])
    mesh.approve("b")
    at(mesh["c"], "reject", request["id"])
    for _ in range(2):
        with pytest.raises(PeerdError, match=r"^a member's operator has rejected") as refusal:
            peerd.connect(mesh["a"].home.folder).mine(min_count=20, where="ward = 'A'", wait="1h")
        assert refusal.value.code is Code.REJECTED
        assert [pending(site) for site in mesh.values()] == [[]] * 4
    at(mesh["c"], "approve", request["id"])
    waits(mesh, "--where=ward = 'A'", asked="d")
    mesh.approve()
    runs(mesh, "--where=ward = 'A'")
    assert "no request" in at(mesh["c"], "approve", request["id"], status=2)


def test_an_analyst_needs_their_own_sites_operator_too_and_no_other_askers_approval(mesh):
    ana, question = analyst("ana", mesh["a"]), (LOW, "--where=ward = 'A'")
    waits(mesh, *question)
    mesh.approve()
    at(ana, "mine", *question, status=1)
    assert [[one["analyst"] for one in pending(site)] for site in mesh.values()] == [["ana"]] * 4
    mesh.approve()
    assert "asked by ana at a" in at(ana, "mine", *question)


def test_waiting_runs_a_whole_search_once_all_approve_and_leaves_one_entry(mesh):
    before, logged = len(mesh["b"].audited_rounds()), len(mesh["b"].log())
    connection = peerd.connect(mesh["a"].home.folder)
    asking = in_background(connection.mine, top=3, where="ward = 'B'", wait=timedelta(minutes=5))
    wait_until(lambda: sum(line["event"] == "round waits" for line in mesh["b"].log()[logged:]) >= 2)
    assert pending(mesh["b"])[0]["any_threshold"]
    mesh.approve()
    assert len(asking.result(60).rules()) == 3
    states = [record.failure and record.failure.code for record in mesh["b"].audited_rounds()[before:]]
    assert states[0] is Code.NEEDS_APPROVAL
    assert states[1:] == [None] * (len(states) - 1) != []


def test_waiting_ends_in_time_and_the_request_stays(mesh):
    assert "--wait has run out" in at(mesh["a"], "mine", LOW, *TABLE, "--wait=1s", status=1)
    assert len(pending(mesh["b"])) == 1
    assert "such as 90s" in at(mesh["a"], "mine", LOW, "--wait=soon", status=2)
    assert "for a running mesh" in run("mine", "products.csv", LOW, "--wait=1s")[2]


def test_a_policy_of_approving_every_round_asks_only_that_operator_each_time(mesh):
    at(mesh["c"], "set", "policy.approve_every_round=true")
    for _ in range(2):
        assert "every round approved" in at(mesh["a"], "mine", LOW, status=1)
        assert [len(pending(site)) for site in mesh.values()] == [0, 0, 1, 0]
        mesh.approve()
        runs(mesh)
    at(mesh["c"], "mine", LOW)


def test_what_open_rounds_read_counts_once_the_sites_are_private(mesh):
    mesh.change_settings({"sharing": "open"})
    at(mesh["a"], "mine", LOW)
    mesh.change_settings({"sharing": "private"})
    for name, site in mesh.items():
        feed(site, visits(name, 28)[-28:])
    runs(mesh, *week(3))
    assert "by open rounds" in waits(mesh, *week(1))
