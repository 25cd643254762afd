"""What follows from a mesh's statements. The sites are folders, and the tests carry the statements between them."""

import asyncio
import random
from contextlib import nullcontext, suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest
from commands import run

from peerd.errors import BadMessageError, LimitError, PeerdError
from peerd.records.approvals import Approval
from peerd.records.members import News
from peerd.site.config.home import Home
from peerd.site.identity import keys
from peerd.site.identity.addresses import Address
from peerd.site.identity.cards import CardRole
from peerd.site.membership import approving, changes, history, joining, news
from peerd.site.membership.history import History
from peerd.site.membership.ledger import Ledger, editing
from peerd.site.membership.redeeming import redeem
from peerd.site.membership.roll import Roll
from peerd.site.membership.statements import Kind, Statement
from peerd.site.store.backup import back_up

NOWHERE = Address("nowhere.invalid", 1)


class Folders(dict):
    def __init__(self, folder):
        self.folder = folder

    def found(self, name, sharing="open"):
        self[name] = Home(self.folder / name)
        self[name].create(name, NOWHERE, {"sharing": sharing})

    def invite(self, inviter, name, role=CardRole.SITE):
        return changes.invite(self[inviter], name, role, 1).text()

    def join(self, label, token):
        joining.join(Home(self.folder / label), token, lambda _: None, NOWHERE)
        self[label] = Home(self.folder / label)

    def add(self, inviter, names, role=CardRole.SITE):
        for name in names:
            self.join(name, self.invite(inviter, name, role))
        for name in self:
            self.tell(inviter, name)

    def texts(self, name):
        return [one.text for one in Ledger(self[name]).history.statements.values()]

    def tell(self, sender, *receivers):
        for receiver in receivers:
            with editing(self[receiver]) as ledger:
                assert not ledger.history.merge(self.texts(sender))

    def say(self, name, draft, **signing):
        with editing(self[name]) as ledger:
            return ledger.say(draft, **signing)

    def switch_key(self, name):
        card = changes.stage_key(self[name], 10)
        staged, key = Ledger(self[name]).me.staged, self[name].staged_key(card.certificate)
        self.say(name, Statement(Kind.SWITCH, subject=staged.id), key=key, signer=staged.key_id)

    def trusted(self, name):
        return "".join(self[name].trusted())

    def client(self, guest, _key, contact):
        (home,) = (home for home in self.values() if home.card().certificate == contact.certificate)
        return nullcontext(SimpleNamespace(apply=lambda rpc, it: redeem(home, guest.certificate, it, rpc == "Join")))


@pytest.fixture
def sites(tmp_path, monkeypatch):
    folders = Folders(tmp_path)
    monkeypatch.setattr(changes, "_tell", lambda *_: [])
    monkeypatch.setattr(joining, "DirectClient", folders.client)
    return folders


@pytest.fixture
def four(sites):
    sites.found("a")
    sites.add("a", "bcd")
    return sites


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_delivery_gives_the_same_members(four, seed):
    rng = random.Random(seed)
    for step in range(40):
        actor, other = rng.sample(sorted(four), 2)
        # A site may have been removed, and a name may be taken.
        with suppress(PeerdError):
            match rng.choice(["join", "join", "remove", "move", "key", "tell", "tell"]):
                case "join":
                    four.join(f"s{step}", four.invite(actor, rng.choice("efgh")))
                case "remove":
                    changes.untrust(four[actor], [four[other].card().name])
                case "move":
                    changes.move(four[actor], replace(NOWHERE, port=step + 2))
                case "key":
                    four.switch_key(actor)
                case "tell":
                    four.tell(actor, other)
    texts = list(dict.fromkeys(text for name in four for text in four.texts(name)))
    roll = Roll(whole := History(texts))
    cards = {name: member.card for name, member in roll.members.items()}
    assert len(texts) > 20
    for _ in range(4):
        shuffled = History()
        while shuffled.merge(rng.sample(texts, len(texts))):
            pass
        assert {name: member.card for name, member in Roll(shuffled).members.items()} == cards
    for member in roll.members.values():
        removed = [one.subject for one in whole.chains.get(member.id, ()) if one.kind is Kind.REMOVE]
        assert not any(map(roll.by_id, removed))
    for home in four.values():
        with editing(home) as ledger:
            ledger.history.merge(texts)
        if roll.by_id(ledger.own):
            assert home.trusted() | {home.card().name: home.card()} == cards
        else:
            assert home.read_trust().removal


def test_what_a_member_says_after_its_removal_is_void_also_where_it_came_first(four):
    four.add("b", "e")
    unused = four.invite("b", "f")
    four.tell("b", "a")
    changes.untrust(four["a"], ["b"])
    four.join("f", unused)
    four.join("g", four.invite("b", "g"))
    four.join("h", four.invite("g", "h"))
    changes.untrust(four["b"], ["c"])
    four.tell("g", "b")
    four.tell("b", "d")
    assert four.trusted("d") == "abefgh"
    four.tell("a", "d")
    four.tell("d", "a", "h")
    assert (four.trusted("d"), four.trusted("a")) == ("ace", "cde")
    assert "admitted by a member that had been removed" in four["h"].read_trust().removal

    four.join("b again", four.invite("a", "b"))
    assert four["a"].trusted()["b"] == four["b again"].card()


def test_two_that_remove_each_other_are_both_out_and_take_nobody_else_along(four):
    changes.untrust(four["a"], ["b"])
    changes.untrust(four["b"], ["a", "c"])
    four.tell("b", "d")
    four.tell("a", "d")
    assert four.trusted("d") == "c"


def test_a_removal_that_denies_its_own_authors_admission_is_void(four):
    four.say("b", Statement(Kind.REMOVE, subject=Ledger(four["a"]).own))
    four.tell("b", "c")
    assert four.trusted("c") == "abd"


def test_of_two_that_join_under_one_name_the_first_keeps_it_and_a_removal_ends_both(four):
    four.join("first", four.invite("a", "e"))
    four.join("second", four.invite("b", "e"))
    four.tell("b", "c")
    four.tell("a", "c")
    four.tell("c", "second")
    assert four["c"].trusted()["e"] == four["first"].card()
    assert "invited twice" in four["second"].read_trust().removal
    changes.untrust(four["c"], ["e"])
    assert four.trusted("c") == "abd"


def test_a_retired_key_can_say_nothing_and_a_removed_one_cannot_return(four):
    back_up(four["b"], four.folder / "stolen")
    four["stolen"] = Home(four.folder / "stolen")
    four.switch_key("b")
    changes.untrust(four["stolen"], ["c"])
    four.tell("stolen", "a")
    four.tell("b", "a")
    assert (four.trusted("a"), four["a"].trusted()["b"]) == ("bcd", four["b"].card())

    changes.untrust(four["a"], ["b"])
    for copy in "b", "stolen":
        four.say("a", Statement.about(Kind.ADMIT, replace(four[copy].card(), name="x")))
    assert four.trusted("a") == "cd"


def test_nobody_can_stage_anothers_key_or_redeem_a_token_for_another_card(four):
    with pytest.raises(BadMessageError):
        four.say("b", Statement(Kind.STAGE, certificate=four["c"].card().certificate))
    four.join("e", four.invite("a", "e"))
    admission = Ledger(four["a"]).roll.members["e"].admission
    with pytest.raises(BadMessageError):
        four.say("a", replace(admission, certificate=keys.new_identity("peerd", 1)[1]))


def test_a_restored_site_may_speak_before_it_has_caught_up(four):
    back_up(four["a"], four.folder / "copy")
    four["copy"] = Home(four.folder / "copy")
    changes.untrust(four["a"], ["b"])
    changes.untrust(four["copy"], ["c"])
    four.tell("a", "d", "copy")
    changes.move(four["copy"], replace(NOWHERE, port=9))
    four.tell("copy", "d")
    assert (four.trusted("d"), four["d"].trusted()["a"].address.port) == ("a", 9)
    assert "restored from a backup" in run("invite", "--home", four["copy"].folder, "e")[2]


def test_a_private_site_heeds_no_key_that_its_operator_has_not_approved(sites):
    sites.found("a", "private")
    sites.add("a", "bc")
    sites.add("a", "r", CardRole.RELAY)
    assert sites.trusted("b") == "a"
    for request in approving.waiting(Ledger(sites["b"])):
        approving.decide(sites["b"], request.id, Approval.APPROVED)
    sites.add("a", "x")
    known = sites["b"].trusted()

    def backdated(name, draft):
        ledger = Ledger(sites[name])
        text = replace(ledger.say(draft), time=1).signed(sites[name].key()).text
        with editing(sites["b"]) as at_b:
            assert not at_b.history.merge([*sites.texts(name), text])

    backdated("x", Statement(Kind.REMOVE, subject=Ledger(sites["c"]).own))
    backdated("x", Statement.about(Kind.ADMIT, replace(known["c"], certificate=keys.new_identity("peerd", 1)[1])))
    assert (sites["b"].trusted(), "".join(known)) == (known, "acr")

    # Nor can a member turn an approved relay into a site.
    backdated("a", Statement.about(Kind.ADMIT, replace(known["r"], role=CardRole.SITE)))
    assert sites.trusted("b") == "ac"
    assert sorted(request.sites[0] for request in approving.waiting(Ledger(sites["b"]))) == ["r", "x"]


def test_a_long_history_travels_in_parts(four, monkeypatch):
    monkeypatch.setattr(news, "MAX_NEWS_CHARACTERS", 3000)
    for inviter, names in ("a", "efg"), ("b", "hij"):
        for name in names:
            four.join(name, four.invite(inviter, name))

    async def answer(told):
        held = news.learn(four["b"], Ledger(four["b"]), told, "a").history
        return News(held.mesh, list(held.statements), news.lacking(held, told.have))

    asyncio.run(news.exchange(Ledger(four["a"]), "b", News(), answer))
    assert (four.trusted("a"), four.trusted("b"), four.trusted("g")) == ("bcdefghij", "acdefghij", "abcdef")


def test_a_full_history_takes_only_removals(four, monkeypatch):
    monkeypatch.setattr(history, "MAX_STATEMENTS", len(four.texts("a")))
    with pytest.raises(LimitError):
        four.invite("a", "f")
    changes.untrust(four["a"], ["b"])
    assert four.trusted("a") == "cd"


def test_check_finds_an_altered_statement_and_a_first_site_that_dials_out_is_sent_to_a_relay(four, tmp_path):
    path = four["b"].ledger_path
    assert run("check", "--home", four["b"].folder)[0] == 0
    path.write_text(path.read_text().replace("nowhere.invalid", "nowhere.example", 1))
    assert "membership.json is damaged" in run("check", "--home", four["b"].folder)[2]
    run("init", "--home", tmp_path / "shop", "--name", "shop", "--open")
    status, _, said = run("invite", "--home", tmp_path / "shop", "other")
    assert (status, "peerd init --relay" in said) == (2, True)
