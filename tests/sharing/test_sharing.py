"""The choice between open and private, and the policy's limits on who asks what, on real daemons."""

import json
import os
import pty
import re
import urllib.request

import pytest
from commands import run
from real_mesh import OPEN, free_port, peerd
from wards import Wards, analyst, at, pending

from peerd.errors import PeerdError
from peerd.protocols.registry import PROTOCOLS
from peerd.site.config.home import Home

INIT = "--name=x", "--address=127.0.0.1:1"
LOW = "--min-count=20"


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    mesh = Wards(tmp_path_factory.mktemp("open"), "abc", OPEN)
    mesh.metrics = f"127.0.0.1:{free_port()}"
    mesh["b"].home.change_settings({"metrics": mesh.metrics})
    with mesh:
        yield mesh


@pytest.fixture
def mesh(daemons):
    daemons.start_afresh()
    return daemons


@pytest.mark.parametrize("choice", [[], ["--open", "--private"], ["--open", "--set=sharing=private"]])
def test_init_has_no_default(tmp_path, choice):
    done = peerd("init", "--home", tmp_path / "x", *INIT, *choice)
    assert (done.returncode, "--open" in done.stderr, "--private" in done.stderr) == (2, True, True)
    assert not (tmp_path / "x").exists()


def test_init_asks_on_a_terminal(tmp_path):
    typed, terminal = pty.openpty()
    os.write(typed, b"\nprivate\n")
    assert peerd("init", "--home", tmp_path, *INIT, stdin=terminal).returncode == 0
    assert Home(tmp_path).settings().policy.is_private
    for descriptor in typed, terminal:
        os.close(descriptor)


def test_a_private_site_becomes_open_only_on_confirmation(tmp_path):
    home = Home(tmp_path)
    at(home, "init", *INIT, "--private")
    for value in "open", "":
        assert "rebuild all of its baskets" in at(home, "set", f"sharing={value}", status=2)
    assert home.settings().policy.is_private
    at(home, "set", "sharing=open", "--yes")
    assert home.settings().policy.sharing == "open"


def test_an_open_mesh_answers_every_protocol_exactly_at_any_threshold(mesh):
    answers = {at(mesh["a"], "mine", "--min-count=1", f"--protocol={name}").splitlines()[0] for name in PROTOCOLS}
    assert len(answers) == 1
    assert "protocol lean" in at(mesh["a"], "mine", LOW, "--by-site")
    assert "floor of 15" in at(mesh["a"], "mine", LOW, "--least-group=15")
    assert "lean has none" in at(mesh["a"], "mine", LOW, "--least-group=3", "--protocol=lean", status=2)


def test_a_site_that_has_not_chosen_mines_only_alone_and_tells_no_size(mesh):
    mesh["b"].home.change_settings({"sharing": ""})
    for name in "ab":
        refusal = at(mesh[name], "mine", LOW, status=1)
        assert all(part in refusal for part in ("site b", "peerd set sharing=private", "peerd set sharing=open"))
    assert "84 baskets" in at(mesh["b"], "mine", LOW, "--without=a", "--without=c")
    [_, b, _] = json.loads(at(mesh["a"], "status", "--json"))["sites"]
    assert (b["sharing"], b["datasets"][0]["baskets"], "not yet chosen" in b["problem"]) == (None, None, True)


def test_a_round_with_a_private_site_has_only_private_members(mesh):
    at(mesh["b"], "set", "sharing=private")
    for name, options in ("a", []), ("a", ["--protocol=private"]), ("b", []):
        refusal = at(mesh[name], "mine", LOW, *options, status=1)
        assert "only private members" in refusal
        assert "sharing=open" not in refusal
    assert "a is open" in run("status", "--home", mesh["c"].home.folder)[2]


def test_approval_of_every_round_with_its_log_event_and_metric(mesh):
    def waiting():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{mesh.metrics}") as page:
            return float(re.search(r"^peerd_approvals_pending (.*)", page.read().decode(), re.M)[1])

    at(mesh["b"], "set", "policy.approve_every_round=true")
    logged = len(mesh["b"].log())
    for _ in range(2):
        assert waiting() == 0
        assert "operator of b" in at(mesh["a"], "mine", LOW, status=1) + at(mesh["a"], "mine", LOW, status=1)
        assert (waiting(), [len(pending(site)) for site in mesh.values()]) == (1, [0, 1, 0])
        mesh.approve()
        at(mesh["a"], "mine", LOW)
    assert [line["asker"] for line in mesh["b"].log()[logged:] if line["event"] == "approval needed"] == ["a", "a"]
    at(mesh["b"], "mine", LOW)
    at(mesh["a"], "mine", LOW, status=1)
    at(mesh["b"], "reject", pending(mesh["b"])[0]["id"])
    assert "operator of b has rejected" in at(mesh["a"], "mine", LOW, "--wait=1h", status=1)


def test_one_member_can_file_only_so_many(mesh):
    at(mesh["b"], "set", "policy.approve_every_round=true")
    for count in range(1, 101):
        with pytest.raises(PeerdError, match="waits for the approval"):
            mesh["a"].mine(count, without=["c"])
    assert "100 requests for approval from a, its limit" in at(mesh["a"], "mine", "--min-count=101", status=1)
    assert "waits for the approval" in at(mesh["c"], "mine", LOW, status=1)


def test_who_may_ask(mesh):
    ana, bob = analyst("ana", mesh["a"]), analyst("bob", mesh["a"])
    askers = {name: site.home for name, site in mesh.items()} | {"ana": ana, "bob": bob}
    for setting, allowed in ("a", "a b"), ("ana@a,c", "b c ana"), ("*@a", "b ana bob"), ("", "b"):
        at(mesh["b"], "set", f"policy.askers={setting}")
        assert [name for name in askers if run("mine", "--home", askers[name].folder, LOW)[0] == 0] == allowed.split()
    assert "takes no question from bob@a" in at(bob, "mine", LOW, status=1)


def test_the_longest_itemset(mesh):
    at(mesh["b"], "set", "policy.longest_itemset=2")
    assert "Pass --max-len 2" in at(mesh["a"], "mine", LOW, status=1)
    assert "Pass --max-len 2" in at(mesh["a"], "mine", LOW, "--max-len=3", status=1)
    assert "Pass --max-len 1" in at(mesh["a"], "mine", LOW, "--max-len=2", "--target=closed", status=1)
    assert "darci sends longer" in at(mesh["a"], "mine", LOW, "--max-len=2", "--protocol=darci", status=1)
    at(mesh["a"], "mine", LOW, "--max-len=2")
    at(mesh["a"], "mine", LOW, "--max-len=1", "--target=closed")


def test_rounds_per_asker_and_day_outlast_drops_and_restarts(mesh):
    eve, fay = analyst("eve", mesh["a"]), analyst("fay", mesh["a"])
    at(mesh["b"], "set", "policy.rounds_per_day=2")
    at(eve, "mine", LOW, "--dataset=absent", status=1)
    for _ in range(2):
        at(eve, "mine", LOW)
    at(mesh["b"], "drop", "--rounds-before=2100-01-01", "--yes")
    mesh["b"].stop()
    mesh.start()
    assert "2 rounds in 24 hours, and eve at a has none left" in at(eve, "mine", LOW, status=1)
    at(fay, "mine", LOW)


def test_analysts_read_only_their_own_results_unless_granted_more(mesh):
    gus, hal = analyst("gus", mesh["a"]), analyst("hal", mesh["a"])
    assert "no result yet that gus asked for" in at(gus, "results", status=1)
    namesake = analyst("gus", mesh["b"])
    for count, asker in enumerate([gus, hal, mesh["a"], namesake], 20):
        at(asker, "mine", f"--min-count={count}")
    own, *others = [one["round"] for one in json.loads(at(mesh["a"], "rounds", "--json"))[-4:]]
    assert [one["round"] for one in json.loads(at(gus, "rounds", "--json"))] == [own]
    assert own in at(gus, "results")
    for other in others:
        assert f"no round {other}" in at(gus, "results", other, status=1)
    at(mesh["a"], "set", "policy.read_all_results=gus")
    assert all(other in at(gus, "results", other) for other in others)
    at(hal, "results", own, status=1)
    for command in "audit", "pending":
        assert "does not let gus" in at(gus, command, status=1)
