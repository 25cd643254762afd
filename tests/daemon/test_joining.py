"""Meshes that are formed by invitation, with real daemons."""

import json
import re
import shutil
import warnings
from dataclasses import replace

import brute
import grpc
import pytest
from commands import run
from invited_mesh import InvitedMesh, token_from, trusted
from real_mesh import PRIVATE, found, free_port, in_background, shops, wait_until
from real_mesh import peerd as command
from wards import at

import peerd
from peerd.errors import Code, PeerdError
from peerd.records.members import News
from peerd.site.config.home import Home
from peerd.site.identity import keys, tls
from peerd.site.identity.cards import CardRole
from peerd.site.membership import changes, joining
from peerd.site.membership.ledger import Ledger, editing
from peerd.site.membership.statements import Kind, Statement
from peerd.site.membership.tokens import Token
from peerd.site.rpc.member_client import DirectClient
from peerd.wire.v1 import control_pb2, members_pb2, peer_pb2, relay_pb2

SHOPS = shops("abcdef")


def pooled(names):
    return brute.itemsets([basket for name in names for basket in SHOPS[name]], 30)


def feed(mesh, names):
    mesh.ingest({name: SHOPS[name] for name in names})


def statements(site):
    return [one.text for one in Ledger(site.home).history.statements.values()]


def tell(sender, site, texts):
    with DirectClient(*sender.home.identity(), site.home.card()) as client:
        return client.exchange(News(Ledger(site.home).mesh or Ledger(sender.home).mesh, (), texts))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """a, and b which only dials out."""
    with InvitedMesh(tmp_path_factory.mktemp("pair"), "a") as mesh:
        mesh.add("b", "a").start()
        feed(mesh, "ab")
        yield mesh


def join(folder, token, *options):
    return run("join", "--home", folder, token, *options)


def test_six_join_with_two_commands_each_and_one_command_removes_one(tmp_path):
    with InvitedMesh(tmp_path, "a") as mesh:
        mesh.add("b", "a", address=True)
        mesh.add("c", "a")
        mesh.start()
        for name, inviter in zip("def", "bca", strict=True):
            mesh.add(name, inviter)
        mesh.start()
        feed(mesh, "abcde")
        wait_until(lambda: all(site.home.read_trust().joining == ["f"] for site in mesh.values()))

        assert re.search(r"f +dials out +up, joining", at(mesh["c"], "status"))
        with pytest.warns(UserWarning, match="went on without f"):
            result = peerd.connect(mesh["c"].home.folder).mine(min_count=30)
        assert (result.stats["left_out"], result.stats["baskets"]) == (["f"], 5 * 120)
        assert list(mesh["d"].last_round().joining) == ["f"]
        assert "f has not finished joining" in at(mesh["f"], "mine", "--min-count", 30, status=1)

        feed(mesh, "f")
        with warnings.catch_warnings(action="error"):
            assert peerd.connect(mesh["a"].home.folder).mine(min_count=30).stats["left_out"] == []
        assert found(mesh["f"].mine(30)) == pooled("abcdef")

        at(mesh["e"], "untrust", "b")
        assert found(mesh["d"].mine(30)) == pooled("acdef")
        mesh.wait_until_agreed("acdef")
        for attempt in (["mine", "--min-count", 30], ["invite", "z"], ["untrust", "e"], ["rekey"], ["status"]):
            assert "b was removed from the mesh by e" in at(mesh["b"], *attempt, status=1)

        # Only c has heard of this removal, as if its author had been cut off after one call.
        ledger, gone = Ledger(mesh["e"].home), Ledger(mesh["f"].home).own
        removal = ledger.say(Statement(Kind.REMOVE, subject=gone, seen=ledger.history.heads(gone)))
        with editing(mesh["c"].home) as heard:
            heard.history.add(removal)
        assert found(mesh["d"].mine(30)) == pooled("acde")


def test_a_site_that_was_away_learns_of_joins_removals_keys_and_addresses(tmp_path):
    with InvitedMesh(tmp_path, "a") as mesh:
        for name in "bcd":
            mesh.add(name, "a", address=name != "c")
        mesh.start()
        feed(mesh, "abcd")
        mesh.wait_until_agreed("abcd")
        mesh["c"].stop()
        mesh["d"].stop()

        old = Home(shutil.copytree(mesh["a"].home.folder, tmp_path / "old"))
        stale = token_from(mesh["a"], "late")
        assert "has switched" in at(mesh["a"], "rekey")
        assert re.search("has changed its key .* Ask for a new token", join(tmp_path / "late", stale, "--yes")[2])
        at(mesh["b"], "untrust", "d")
        mesh.add("e", "b")
        mesh["a"].stop()
        assert [line for line in mesh["a"].log() if line["severity"] == "error"] == []
        at(mesh["a"], "set", "--address", f"127.0.0.1:{free_port()}")
        mesh.start("a", "c", "e")
        feed(mesh, "e")
        mesh.wait_until_agreed("abce")
        assert found(mesh["c"].mine(30)) == pooled("abce")
        with pytest.raises(PeerdError), DirectClient(*old.identity(), mesh["b"].home.card()) as client:
            client.exchange(News())

        # d knows nothing of its removal, and acts while it can reach nobody.
        puppet = Home(tmp_path / "puppet").create("p", None, {"sharing": "open"})
        with editing(mesh["d"].home) as ledger:
            ledger.say(Statement.about(Kind.ADMIT, puppet))
            ledger.say(Statement.about(Kind.ADMIT, replace(mesh["d"].home.card(), name="d2")))
        before = statements(mesh["b"])
        answer = tell(mesh["d"], mesh["b"], statements(mesh["d"]))
        assert statements(mesh["b"]) == before
        assert mesh["e"].home.card().certificate.split()[2] not in "".join(answer.statements)
        # They are void also when a member passes them on.
        tell(mesh["c"], mesh["b"], statements(mesh["d"]))
        assert (len(statements(mesh["b"])), trusted(mesh["b"])) == (len(before) + 2, "ace")

        at(mesh["b"], "set", "--no-address")
        mesh.wait_until_agreed("abce")
        assert mesh["c"].home.trusted()["b"].address is None


def test_the_only_member_with_an_address_keeps_its_key_until_all_have_the_next(pair):
    a, b = pair["a"], pair["b"]
    b.stop()
    old, new = a.home.card(), changes.stage_key(a.home, 10)
    assert found(a.mine(30, without=["b"])) == pooled("a")
    with pytest.raises(AssertionError):
        wait_until(lambda: a.home.card() != old, 1)
    b.start()
    wait_until(lambda: a.home.card() == new)
    assert found(b.mine(30)) == pooled("ab")
    assert not a.home.staged_key_path.exists()


def test_a_token_works_once_even_under_a_race(pair, tmp_path):
    token = token_from(pair["b"], "racer")
    tries = [in_background(joining.join, Home(tmp_path / name), token, lambda _: None) for name in "wxyz"]
    errors = [str(one.exception()) for one in tries if one.exception()]
    assert (len(errors), len(list(tmp_path.glob("*/*.pem"))), list(tmp_path.glob("*/.joining"))) == (3, 1, [])
    assert all("has been used" in error for error in errors)
    at(pair["a"], "untrust", "racer")
    assert "has been used" in join(tmp_path / "late", token, "--yes")[2]
    secret = Token.read(token).key.split()[3]
    kept = [*pair.folder.glob("*.log"), *(path for path in pair.folder.glob("*/*") if path.is_file())]
    assert not any(secret in path.read_bytes() or token.encode() in path.read_bytes() for path in kept)


def test_an_expired_withdrawn_or_altered_token_gets_nowhere(pair, tmp_path, monkeypatch):
    brief, withdrawn, good = (token_from(pair["a"], *given) for given in (["x", "--expires", "1s"], ["y"], ["z"]))
    at(pair["b"], "untrust", "y")
    assert "withdrawn" in join(tmp_path / "y", withdrawn, "--yes")[2]
    for altered in (good[:-1], good + "A", *(good[:i] + "AB"[good[i] == "A"] + good[i + 1 :] for i in (7, 300))):
        assert join(tmp_path / "z", altered, "--yes")[0] == 2
    token = Token.read(good)
    for change in ({"name": "boss"}, {"role": CardRole.ANALYST}):
        forged = replace(token, guest=replace(token.guest, **change))
        assert "is not signed by the token's key" in join(tmp_path / "z", forged.text(), "--yes")[2]
    wait_until(lambda: Token.read(brief).guest.expired)
    assert "expired" in join(tmp_path / "x", brief, "--yes")[2]
    monkeypatch.setattr(joining, "_check_offer", lambda *_: None)
    assert join(tmp_path / "x", brief, "--yes")[0] == 1
    assert (trusted(pair["a"]), list(tmp_path.iterdir())) == ("b", [])


def test_a_tokens_key_is_good_for_no_other_call(pair):
    token = Token.read(token_from(pair["a"], "curious"))
    services = [
        s for m in (control_pb2, members_pb2, peer_pb2, relay_pb2) for s in m.DESCRIPTOR.services_by_name.values()
    ]
    paths = [f"/{one.full_name}/{method.name}" for one in services for method in one.methods]
    credentials, address = tls.channel_credentials(token.guest, token.key, token.contact), token.contact.address
    allowed = []
    with grpc.secure_channel(address.target, credentials, tls.channel_options(address)) as channel:
        for path in [*paths, "/grpc.health.v1.Health/Check"]:
            if channel.unary_unary(path).future(b"", timeout=30).code() != grpc.StatusCode.PERMISSION_DENIED:
                allowed.append(path.rpartition("/")[2])
    assert allowed == ["Look", "Join"]


def test_declining_a_bad_folder_and_a_lost_reply_leave_the_token_usable(pair, tmp_path, monkeypatch):
    token, folder = token_from(pair["a"], "slow"), tmp_path / "slow"
    status, shown, _ = join(folder, token)
    assert (status, str(pair["b"].home.card()) in shown, "is open" in shown) == (2, True, True)
    assert "open, not private" in join(folder, token, "--yes", "--private")[2]
    (tmp_path / "file").touch()
    assert [join(bad, token, "--yes")[0] for bad in (pair["b"].home.folder, tmp_path / "file" / "in")] == [2, 2]
    assert (folder.exists(), trusted(pair["a"])) == (False, "b")

    def lose_reply(client, rpc, application, apply=DirectClient.apply):
        offer = apply(client, rpc, application)
        if rpc == "Join":
            raise PeerdError("lost", code=Code.UNREACHABLE)
        return offer

    with monkeypatch.context() as patch:
        patch.setattr(DirectClient, "apply", lose_reply)
        assert join(folder, token, "--yes")[0] == 1
    assert not Home(folder).card_path.exists()
    done = command("join", "--home", folder, "-", "--yes", "--open", stdin=None, input=f"{token[:70]}\n{token[70:]}\n")
    assert (done.returncode, pair["a"].home.trusted()["slow"]) == (0, Home(folder).card())
    at(pair["a"], "untrust", "slow")


def test_an_invited_analyst_mines_and_is_known_to_one_site(pair, tmp_path):
    assert "site with an address" in at(pair["b"], "invite", "ana", "--analyst", status=2)
    token = token_from(pair["a"], "ana", "--analyst")
    assert join(tmp_path / "ana", token, "--yes")[0] == 0
    assert "has been used" in join(tmp_path / "eve", token, "--yes")[2]
    assert peerd.connect(tmp_path / "ana").mine(min_count=30).stats["baskets"] == 240
    assert "ana" not in pair["b"].home.trusted()
    at(pair["a"], "untrust", "ana")
    assert run("mine", "--home", tmp_path / "ana", "--min-count", 30)[0] == 1


def test_forged_altered_and_foreign_statements_get_nowhere(pair, tmp_path):
    a, b = pair["a"], pair["b"]
    stranger = Home(tmp_path / "s")
    card = stranger.create("s", a.address, {"sharing": "open"})
    changes.invite(stranger, "t", CardRole.SITE, 1)
    ledger, before = Ledger(b.home), statements(a)
    genuine = ledger.say(Statement.about(Kind.ADMIT, card))
    signature, _, body = genuine.text.partition(" ")
    texts = [
        genuine.signed(stranger.key()).text,
        replace(genuine, author=Ledger(a.home).own, after=()).signed(b.home.key()).text,
        replace(genuine, mesh=Ledger(stranger).mesh).signed(b.home.key()).text,
        f"{signature} {json.dumps(json.loads(body) | {'name': 'x'})}",
        f"{keys.sign(b.home.key(), 'join', body)} {body}",
        *(one.text for one in Ledger(stranger).history.statements.values()),
        *("", "x {}", "x []", 'x {"kind":"remove","after":[[]]}', "x " + "[" * 4000),
        *before,
    ]
    tell(b, a, texts)
    assert statements(a) == before
    tell(b, a, [genuine.text])
    assert "s" in a.home.trusted()
    at(a, "untrust", "s")
    tell(b, a, [genuine.text])
    assert "s" not in a.home.trusted()
    assert "only with a new token" in at(a, "trust", stranger.card_path, status=2)


def test_a_site_that_was_set_up_by_hand_admits_nobody_it_was_not_told_to(tmp_path):
    with InvitedMesh(tmp_path, "ab") as mesh:
        status, token, said = run("invite", "--home", mesh["a"].home.folder, "c")
        assert (status, "must `peerd trust` the card of c: b." in said) == (0, True)
        mesh.join("c", token, address=True).start()
        feed(mesh, "abc")
        tell(mesh["a"], mesh["b"], statements(mesh["a"]))
        assert (trusted(mesh["b"]), mesh["b"].home.ledger_path.exists()) == ("a", False)
        assert found(mesh["a"].mine(30)) == pooled("ab")
        assert "admitted it, and it them: b" in at(mesh["c"], "mine", "--min-count", 30, status=1)
        at(mesh["b"], "trust", mesh["c"].home.card_path)
        assert found(mesh["c"].mine(30)) == found(mesh["b"].mine(30)) == pooled("abc")


def test_in_a_private_mesh_each_operator_approves_each_newcomer_and_each_key(tmp_path):
    def request_at(name):
        (request,) = wait_until(lambda: json.loads(at(mesh[name], "pending", "--json")))
        return request

    def released(names):
        return brute.released({name: SHOPS[name] for name in names}, 30, 10)

    def mine(name):
        return found(mesh[name].mine(30, protocol="private"))

    with InvitedMesh(tmp_path, "r", PRIVATE, relays="r") as mesh:
        mesh.add("a", "r").start()
        mesh.add("b", "a").start()
        mesh.add("c", "a").start()
        feed(mesh, "ab")
        wait_until(lambda: mesh["a"].home.read_trust().joining == ["c"])
        refusal = at(mesh["a"], "mine", "--min-count", 30, status=2)
        assert "Still joining, and so left out: c. `peerd pending` at each site" in refusal
        decided = at(mesh["b"], "approve", request_at("b")["id"])
        assert ("a has invited" in decided, "Compare" in decided) == (True, False)
        feed(mesh, "c")
        mesh.wait_until_agreed("rabc")
        assert all(site.home.settings().policy.is_private for site in mesh.values())

        newcomer = mesh.add("d", "b")
        newcomer.start()
        feed(mesh, "d")
        request = request_at("a")
        assert (request["kind"], request["name"], request["inviter"]) == ("member", "d", "b")
        assert str(newcomer.home.card()) in request["reasons"][0]
        assert request_at("c")["id"] == request["id"]
        at(mesh["a"], "approve", request["id"])
        at(mesh["c"], "reject", request["id"])
        assert mine("a") == released("abc")
        assert (trusted(mesh["c"]), mesh["c"].client.pending()) == ("abr", [])
        assert any(line["event"] == "approval needed" for line in mesh["c"].log())
        assert "finished joining" in at(newcomer, "untrust", "a", status=2)
        wait_until(lambda: "from the operators of: c." in "".join(newcomer.client.status().warnings))

        # The newcomer does not hold a key up.
        old = mesh["b"].home.card()
        at(mesh["b"], "rekey")
        at(mesh["a"], "approve", request_at("a")["id"])
        wait_until(lambda: "the new key of b waits for c." in "".join(mesh["b"].client.status().warnings))
        change = request_at("c")
        at(mesh["c"], "approve", change["id"])
        wait_until(lambda: mesh["b"].home.card() != old)
        assert f"{old}, changing to {mesh['b'].home.card().fingerprint.hex(' ', 4)}" in change["reasons"][0]
        assert request_at("d")["reasons"] == change["reasons"]
        newcomer.stop()
        newcomer.start()
        wait_until(lambda: "has not yet heard of a change" in run("status", "--home", newcomer.home.folder)[2])
        at(newcomer, "approve", change["id"])

        at(mesh["c"], "approve", request["id"])
        mesh.wait_until_agreed("rabcd")
        assert [e.detail.split()[0] for e in mesh["c"].client.audit() if e.subject == request["id"]] == [
            "rejected",
            "approved",
        ]

        old = mesh["a"].home.card()
        at(mesh["a"], "rekey")
        for name in "bc":
            at(mesh[name], "approve", request_at(name)["id"])
        assert "a has a new key" in request_at("d")["reasons"][0]
        with pytest.raises(AssertionError):
            wait_until(lambda: mesh["a"].home.card() != old, 1)
        assert newcomer.home.trusted()["a"] == old
        at(newcomer, "approve", request_at("d")["id"])
        wait_until(lambda: mesh["a"].home.card() != old)
        mesh.wait_until_agreed("rabcd")

        # A member that pretends not to know that d is ready.
        trust = mesh["a"].home.read_trust()
        mesh["a"].home.write_trust(replace(trust, joining=["d"]))
        with pytest.raises(PeerdError) as refusal:
            mine("a")
        assert refusal.value.code is Code.MEMBERS_DIFFER
