"""What a real site's policy refuses, and the ways out that it names."""

import json
import shlex
from dataclasses import fields
from fractions import Fraction

import brute
import pytest
from meshes import pooled
from real_mesh import OPEN, PRIVATE, RealMesh, found, shops

from peerd.errors import Code, InputError, RoundError
from peerd.mining.query import Query
from peerd.mining.selection import Selection
from peerd.records.question import Question
from peerd.site.config.settings import render
from peerd.site.consent import reasons
from peerd.wording import flag

SHOPS = shops("abc")
RIGHT = brute.itemsets(pooled(SHOPS), 36)
AT_LEAST_FIVE = {"policy.least_threshold": 5}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with RealMesh(tmp_path_factory.mktemp("mesh"), "abc") as mesh:
        mesh.ingest(SHOPS)
        yield mesh


@pytest.fixture
def mesh(started):
    for site in started.values():
        site.home.settings_path.write_text(render(OPEN | {"listen": str(site.address)}))
    return started


def follow_advice(site, refusal):
    """Runs the command that the refusal names."""
    assert site.run(*shlex.split(refusal.value.cause.split("`")[1])[1:]).returncode == 0


def test_an_open_site_has_no_least_threshold_unless_one_is_set(mesh):
    mesh.ingest({**SHOPS, "c": SHOPS["c"][:4]}, "tiny")
    assert found(mesh["a"].mine(1, "tiny")) == brute.itemsets(SHOPS["a"] + SHOPS["b"] + SHOPS["c"][:4], 1)


def test_a_threshold_under_the_least_is_refused_before_any_item_leaves(mesh):
    mesh.change_settings(AT_LEAST_FIVE)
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
    mesh.change_settings(AT_LEAST_FIVE)
    mesh.ingest({**SHOPS, "c": SHOPS["c"][:4]}, "tiny")
    with pytest.raises(RoundError, match=r"asks for 4\. Have its operator run"):
        mesh["a"].mine(Fraction(1), "tiny")


def test_an_empty_site_has_nothing_to_refuse(mesh):
    mesh.change_settings(AT_LEAST_FIVE)
    mesh.ingest({**SHOPS, "c": []}, "two")
    assert found(mesh["c"].mine(24, "two")) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 24)


@pytest.mark.parametrize("protocol", ["cd", "fpm"])
def test_an_open_site_takes_every_protocol_unless_it_lists_some(mesh, protocol):
    assert found(mesh["a"].mine(36, protocol=protocol)) == RIGHT
    mesh["b"].home.change_settings({"policy.protocols": ["lean"]})
    with pytest.raises(RoundError, match=rf"at site b: .* the protocol {protocol}\. .*\(lean\)") as refusal:
        mesh["a"].mine(36, protocol=protocol)
    assert not mesh["b"].last_round().sent
    follow_advice(mesh["b"], refusal)
    assert found(mesh["a"].mine(36, protocol=protocol)) == RIGHT


def test_an_open_site_can_refuse_a_round_that_leaves_a_member_out(mesh):
    mesh["b"].home.change_settings({"policy.allow_without": False})
    with pytest.raises(RoundError, match=r"at site b: .*leaves a member out") as refusal:
        mesh["a"].mine(24, without=["c"])
    follow_advice(mesh["b"], refusal)
    assert found(mesh["a"].mine(24, without=["c"])) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 24)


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


def test_a_private_site_keeps_its_size_and_every_member_in(mesh):
    mesh.change_settings(PRIVATE)
    with pytest.raises(RoundError, match="it is private, and lean would show its own counts"):
        mesh["a"].mine(36)
    sites = json.loads(mesh["a"].run("status", "--json").stdout)["sites"]
    assert [next(d["baskets"] for d in site["datasets"] if d["name"] == "default") for site in sites] == [
        120,
        None,
        None,
    ]
    with pytest.raises(RoundError, match="refuses --without"):
        mesh["a"].mine(36, protocol="private", without=["c"])
    with pytest.raises(InputError, match="need a time") as refusal:
        mesh["a"].mine(36, protocol="private", since=0)
    assert "120" not in str(refusal.value)


def test_private_sites_mine_by_the_global_threshold_and_tell_no_sizes(tmp_path):
    with RealMesh(tmp_path, "abc", PRIVATE | {"policy.least_threshold": 60, "policy.least_group": 1}) as mesh:
        mesh.ingest(SHOPS)
        answered = mesh["a"].mine(60, protocol="private")
        assert found(answered) == brute.itemsets(pooled(SHOPS), 60)
        assert [site.baskets for site in answered.outcome.sites] == [None] * 3
        with pytest.raises(RoundError, match=r"this round asks for 59\. Ask for --min-count 60 or more\.$"):
            mesh["a"].mine(59, protocol="private")


@pytest.mark.parametrize("option", [field.name for field in fields(Selection) if field.name != "window"])
def test_every_option_that_selects_needs_approval_at_a_private_site(option):
    assert option in {field.name for field in fields(Query)}
    assert not reasons.of_question(Question({"protocol": "private"}))
    assert flag(option) in reasons.of_question(Question({"protocol": "private", option: "given"}))
