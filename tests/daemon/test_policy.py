"""What a real site refuses by default, and how its operator changes that."""

import json
import shlex
from dataclasses import fields, replace
from fractions import Fraction

import brute
import numpy as np
import pytest
from meshes import pooled
from real_mesh import RealMesh, found, peerd, shops

from peerd.errors import Code, InputError, PeerdError, RoundError
from peerd.mining.query import Query
from peerd.mining.selection import Selection
from peerd.records.datasets import DropRequest
from peerd.records.question import Question
from peerd.site.config.settings import render
from peerd.site.policy import Policy

SHOPS = shops("abc")
RIGHT = brute.itemsets(pooled(SHOPS), 36)
PRIVATE = {"policy.protocols": ["private"]}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("mesh"), "abc", {}) as mesh:
        mesh.ingest(SHOPS)
        yield mesh


@pytest.fixture
def mesh(started):
    for site in started.values():
        site.home.settings_path.write_text(render({"listen": str(site.address)}))
    return started


def follow_advice(site, refusal):
    """Runs the command that the refusal names."""
    assert site.run(*shlex.split(refusal.value.cause.split("`")[1])[1:]).returncode == 0


def test_a_threshold_under_five_is_refused_before_any_item_leaves(mesh):
    mesh.ingest({**SHOPS, "c": SHOPS["c"][:40]}, "uneven")
    assert found(mesh["a"].mine(29, "uneven"))
    with pytest.raises(
        RoundError, match=r"at site c: .* in 5 baskets .* asks for 4\. Raise the support to 13%"
    ) as refusal:
        mesh["a"].mine(28, "uneven")
    assert [sent.rpc for sent in mesh["c"].last_round().sent] == ["ExchangeRoster"]
    assert refusal.value.code is Code.THRESHOLD_TOO_LOW
    assert found(mesh["a"].mine(Fraction(13, 100), "uneven"))
    follow_advice(mesh["c"], refusal)
    assert found(mesh["a"].mine(28, "uneven"))


def test_a_site_too_small_for_any_support_does_not_advise_a_higher_one(mesh):
    mesh.ingest({**SHOPS, "c": SHOPS["c"][:4]}, "tiny")
    with pytest.raises(RoundError, match=r"asks for 4\. Have its operator run"):
        mesh["a"].mine(Fraction(1), "tiny")


def test_an_empty_site_has_nothing_to_refuse(mesh):
    mesh.ingest({**SHOPS, "c": []}, "two")
    assert found(mesh["c"].mine(24, "two")) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 24)


@pytest.mark.parametrize("protocol", ["cd", "fpm"])
def test_protocols_that_send_everything_are_refused(mesh, protocol):
    for name in "abc":
        with pytest.raises(RoundError, match=f"at site {name}: .* every item name and count") as refusal:
            mesh["a"].mine(36, protocol=protocol, without=["c"] if name == "b" else [])
        assert not mesh[name].last_round().sent
        follow_advice(mesh[name], refusal)
    assert found(mesh["a"].mine(36, protocol=protocol)) == RIGHT


def test_a_data_set_that_is_not_offered_is_neither_mined_nor_shown(mesh):
    mesh.ingest(SHOPS, "a secret, $(too)")
    mesh["b"].home.change_settings({"policy.datasets": ["default"]})
    with pytest.raises(RoundError, match="at site b: its policy does not offer the data set 'a secret") as refusal:
        mesh["a"].mine(36, "a secret, $(too)")
    assert [dataset.name for dataset in mesh["a"].client.status().sites[1].description.datasets] == ["default"]
    follow_advice(mesh["b"], refusal)
    assert found(mesh["a"].mine(36, "a secret, $(too)")) == RIGHT


def test_per_site_figures_can_be_withheld(mesh):
    mesh["b"].home.change_settings({"policy.per_site_figures": False})
    with pytest.raises(RoundError, match=r"at site b: .*policy.per_site_figures=true"):
        mesh["a"].mine(36, by_site=True)
    with pytest.raises(InputError, match="--by-site"):
        mesh["a"].mine(36, by_site=True, protocol="private")


def test_a_policy_with_a_mistake_admits_nothing(mesh):
    with mesh["b"].home.settings_path.open("a") as file:
        file.write("protcols = []\n")
    with pytest.raises(RoundError, match="at site b: its settings have mistakes"):
        mesh["a"].mine(36)
    assert "did you mean policy.protocols" in mesh["b"].run("check").stderr


def test_init_private_makes_a_site_that_allows_nothing_else(tmp_path):
    assert peerd("init", "--home", tmp_path, "--name", "x", "--address", "localhost:1", "--private").returncode == 0
    shown = peerd("set", "--home", tmp_path).stdout
    assert all(line in shown for line in ['protocols = ["private"]', "allow_without = false", "least_change = 10"])


def test_a_private_site_keeps_its_size_and_every_member_in(mesh):
    mesh.change_settings(PRIVATE)
    with pytest.raises(RoundError, match=r"does not allow the protocol lean. .*\(private\)"):
        mesh["a"].mine(36)
    sites = json.loads(mesh["a"].run("status", "--json").stdout)["sites"]
    assert [next(d["baskets"] for d in site["datasets"] if d["name"] == "default") for site in sites] == [
        120,
        None,
        None,
    ]
    with pytest.raises(RoundError, match="leaves a member out"):
        mesh["a"].mine(36, protocol="private", without=["c"])
    with pytest.raises(InputError, match="need a time") as refusal:
        mesh["a"].mine(36, protocol="private", since=0)
    assert "120" not in str(refusal.value)


def test_private_sites_mine_by_the_global_threshold_and_tell_no_sizes(mesh):
    mesh.change_settings(PRIVATE)
    mesh.ingest(SHOPS, "guarded")
    answered = mesh["a"].mine(5, "guarded", protocol="private")
    assert found(answered) == brute.itemsets(pooled(SHOPS), 5)
    assert [site.baskets for site in answered.outcome.sites] == [None] * 3
    with pytest.raises(RoundError, match=r"this round asks for 4\. Ask for --min-count 5 or more"):
        mesh["a"].mine(4, "guarded", protocol="private")
    mesh["b"].ingest([["tea"]], "guarded")
    with pytest.raises(RoundError, match=r"at site b: .*policy.least_change"):
        mesh["a"].mine(5, "guarded", protocol="private")


def test_baskets_that_differ_from_an_earlier_rounds_by_a_handful_are_refused(mesh):
    mesh.change_settings({"policy.least_change": 10})
    lists = shops("abc", 300, seed=1)
    timed = {name: replace(brute.as_baskets(lists[name]), times=np.arange(300)) for name in lists}
    mesh.ingest(timed, "timed")

    def mine(dataset="timed", **options):
        return mesh["a"].mine(30, dataset, **options)

    def refused(at="[abc]", **options):
        with pytest.raises(RoundError, match=f"at site {at}: .*policy.least_change"):
            mine(**options)

    assert found(mine()) == found(mine(since=0))
    refused(until=299)
    refused(since=100, until=103)
    assert found(mine(until=200))
    refused(until=209)

    mesh.ingest({**timed, "b": timed["b"].slice(1, 300)}, "copy")
    refused("b", dataset="copy")
    mesh["c"].client.drop(DropRequest(dataset="timed", baskets_before=2))
    refused("c")
    mesh["c"].ingest(timed["c"], "timed", replace=True)
    mesh["b"].ingest([["tea", "one patient's drug"]], "timed")
    mesh["b"].stop()
    mesh.start()
    refused("b")
    mesh["b"].ingest([["tea", "milk"]] * 9, "timed")
    assert found(mine())[frozenset(["tea"])] == sum("tea" in basket for basket in pooled(lists)) + 10


@pytest.mark.parametrize("option", [field.name for field in fields(Selection) if field.name != "window"])
def test_a_private_site_refuses_every_option_that_selects(option):
    assert option in {field.name for field in fields(Query)}
    policy = Policy(None, frozenset(["private"]), 1, False, False, 0)
    with pytest.raises(PeerdError, match="it is a private site"):
        policy.check_question(Question({"protocol": "private", option: "given"}))
