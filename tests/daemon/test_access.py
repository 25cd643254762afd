"""Who may do what, and what becomes of a call that breaks the rules."""

import shutil
import threading
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import brute
import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from grpc_health.v1 import health_pb2
from meshes import pooled
from real_mesh import (
    RealSite,
    channel_as,
    found,
    in_background,
    peerd,
    query,
    shops,
    wait_until,
)
from rigged_daemon import is_held, rig

from peerd.errors import InputError, PeerdError, RoundError
from peerd.limits import MAX_MESSAGE_BYTES
from peerd.packing.messages import to_message
from peerd.records.question import Question
from peerd.site.config.home import Home
from peerd.site.identity import keys
from peerd.site.identity.cards import Card, members_digest
from peerd.site.limits import MAX_OPEN_MESSAGES_PER_MEMBER, MAX_ROUNDS_JOINED_PER_STARTER
from peerd.site.rpc.control_client import Client
from peerd.wire.chunks import CHUNK_BYTES
from peerd.wire.codec import WIRE_VERSION
from peerd.wire.v1 import common_pb2, control_pb2, peer_pb2
from peerd.wire.v1.common_pb2 import Chunk, Failure
from peerd.wire.v1.peer_pb2_grpc import PeerStub

SHOPS = shops("abc")
RIGHT = brute.itemsets(pooled(SHOPS), 36)
PEER, CONTROL, HEALTH = (
    next(iter(module.DESCRIPTOR.services_by_name.values())) for module in (peer_pb2, control_pb2, health_pb2)
)
DENIED, UNKNOWN = grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.NOT_FOUND


@pytest.fixture
def mesh(rigged):
    yield rigged
    for site in rigged.values():
        rig(site, "")
        site.home.untrust(site.home.trusted())
    rigged.exchange_cards()
    assert found(rigged["a"].mine(36)) == RIGHT


def code_of(call, *arguments):
    try:
        call(*arguments, timeout=60)
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def codes(channel, service):
    """What each RPC answers to an empty request."""
    methods = [method.name for method in service.methods if method.name not in ("Watch", "List")]
    return {name: code_of(channel.unary_unary(f"/{service.full_name}/{name}"), b"") for name in methods}


def invitation(mesh, round_id, version=WIRE_VERSION):
    digest = members_digest(site.home.card() for site in mesh.values())
    return peer_pb2.Invitation(
        round=round_id,
        wire_version=version,
        members_digest=digest,
        question=to_message(Question.of(query(36)), common_pb2.Question),
    )


def held_round(mesh, **options):
    rig(mesh["b"], "hold")
    answer = in_background(mesh["a"].mine, 36, protocol="fdm", **options)
    wait_until(lambda: is_held(mesh["b"]))
    return answer, mesh["a"].running()[0].round


def test_a_site_that_nobody_trusts_gets_no_call_through(mesh, tmp_path):
    stranger = Home(tmp_path / "stranger")
    stranger.create("b", mesh["b"].address)
    with channel_as(stranger, mesh["a"]) as channel:
        for service in (PEER, CONTROL, HEALTH):
            assert set(codes(channel, service).values()) == {grpc.StatusCode.UNAVAILABLE}
    with grpc.insecure_channel(mesh["a"].address.target, [("grpc.enable_http_proxy", 0)]) as channel:
        assert set(codes(channel, HEALTH).values()) == {grpc.StatusCode.UNAVAILABLE}


def test_a_certificate_signed_by_a_member_is_not_a_member(mesh, tmp_path):
    def home_with(name, key, issuer, issuer_key):
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        now = datetime.now(UTC)
        public = serialization.load_pem_private_key(key, None).public_key()
        issuer = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, issuer)])
        certificate = (
            x509.CertificateBuilder(issuer, subject, public, 1, now - timedelta(1), now + timedelta(1))
            .add_extension(x509.BasicConstraints(ca=key == issuer_key, path_length=None), critical=True)
            .sign(serialization.load_pem_private_key(issuer_key, None), hashes.SHA256())
        )
        home = Home(tmp_path / name)
        home.create(name, mesh["b"].address)
        home.key_path.write_bytes(key)
        home._write_card(Card(name, mesh["b"].address, certificate.public_bytes(serialization.Encoding.PEM).decode()))
        return home

    member_key, other_key = (keys.new_identity("peerd", 1)[0] for _ in range(2))
    mesh["a"].home.trust([home_with("d", member_key, "d", member_key).card()])
    with channel_as(home_with("b", other_key, "d", member_key), mesh["a"]) as channel:
        assert {code for service in (PEER, CONTROL, HEALTH) for code in codes(channel, service).values()} == {DENIED}


def test_a_member_cannot_call_control_nor_the_operator_peer(mesh):
    with channel_as(mesh["b"].home, mesh["a"]) as channel:
        assert set(codes(channel, CONTROL).values()) == {DENIED}
        assert codes(channel, HEALTH) == {"Check": grpc.StatusCode.OK}
    with channel_as(mesh["a"].home, mesh["a"]) as channel:
        assert set(codes(channel, PEER).values()) == {DENIED}
    assert {"event": "call denied", "caller": "b", "rpc": "Drop"}.items() <= next(
        line for line in mesh["a"].log() if line.get("rpc") == "Drop" and line["caller"]
    ).items()


def test_a_member_cannot_touch_a_round_that_it_is_not_in(mesh):
    answer, round_id = held_round(mesh, without=["c"])
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        stub = PeerStub(channel)
        calls = [
            in_background(code_of, stub.AbortRound, peer_pb2.Abort(round=round_id, failure=Failure(site="b"))),
            in_background(code_of, stub.CheckRound, peer_pb2.RoundId(round=round_id)),
            in_background(code_of, stub.SendLocalLarge, iter([Chunk(round=round_id, step=1, data=b"\xff")])),
        ]
        assert [call.result() for call in calls] == [UNKNOWN] * 3
        assert not stub.Describe(peer_pb2.DescribeRequest()).rounds
        assert "same id" in stub.StartRound(invitation(mesh, round_id)).failure.cause
    rig(mesh["b"], "")
    assert found(answer.result()) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 36)


def test_only_the_sites_of_a_round_are_told_its_traffic(mesh):
    outcome = mesh["a"].mine(24, without=["c"]).outcome
    asked = peer_pb2.RoundId(round=int(outcome.round_id, 16))
    with channel_as(mesh["b"].home, mesh["a"]) as channel:
        assert PeerStub(channel).GetTraffic(asked).bytes_sent == [site.bytes_sent for site in outcome.sites]
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        assert code_of(PeerStub(channel).GetTraffic, asked) == UNKNOWN


def test_a_reused_round_id_leaves_the_stored_result_alone(mesh):
    round_id = int(mesh["a"].mine(36).outcome.round_id, 16)
    mesh["a"].stop()
    mesh.start()
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        assert "this id before" in PeerStub(channel).StartRound(invitation(mesh, round_id)).failure.cause
    assert found(mesh["a"].client.result(round_id)) == RIGHT


def test_a_member_cannot_speak_as_another(mesh):
    answer, round_id = held_round(mesh)
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        PeerStub(channel).AbortRound(peer_pb2.Abort(round=round_id, failure=Failure(site="b", cause="I give up.")))
    with pytest.raises(RoundError, match=r"I give up. \(So says c.\)"):
        answer.result()


def test_an_oversized_message_fails_its_round_at_the_first_chunk(mesh):
    answer, round_id = held_round(mesh)
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        assert code_of(channel.unary_unary(f"/{PEER.full_name}/PollReply"), b"\xff\xff") != grpc.StatusCode.OK
        PeerStub(channel).PollReply(iter([Chunk(round=round_id, data=b"x", remaining=MAX_MESSAGE_BYTES)]))
    with pytest.raises(RoundError, match=r"at site c: .*past the limit"):
        answer.result()


def test_a_members_unfinished_messages_are_bounded_before_they_are_read(mesh):
    answer, round_id = held_round(mesh)
    done, read = threading.Event(), Counter()

    def unfinished(step):
        """Claims the largest size, and sends 80 MB of it."""
        for number in range(1, 81):
            left = MAX_MESSAGE_BYTES - number * CHUNK_BYTES
            yield Chunk(round=round_id, step=step, data=bytes(CHUNK_BYTES), remaining=left)
            read[step] = number
        done.wait()

    def stalled(step):
        yield Chunk(round=round_id, step=step, data=b"x", remaining=5)
        done.wait()

    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        send = PeerStub(channel).PollReply.future
        calls = [send(unfinished(step)) for step in range(100, 104)]
        try:
            wait_until(lambda: 80 in read.values())
            time.sleep(2)
            # A waiting call gets a 4 MiB window past its first chunk, and the sender buffers a little.
            assert sorted(read.values())[-2] < 8
            calls += [send(stalled(step)) for step in range(200, 200 + MAX_OPEN_MESSAGES_PER_MEMBER)]
            wait_until(lambda: sum(call.done() for call in calls) >= 4)
            assert {call.code() for call in calls if call.done()} == {grpc.StatusCode.RESOURCE_EXHAUSTED}
        finally:
            done.set()
    rig(mesh["b"], "")
    assert found(answer.result()) == RIGHT


def test_a_request_with_a_field_of_a_later_release_is_refused(mesh):
    later = b"\xf8\x07\x01"
    question = invitation(mesh, 77).question.SerializeToString()
    before = mesh["a"].client.rounds()
    with channel_as(mesh["a"].home, mesh["a"]) as channel:
        for method in CONTROL.methods:
            request = (question if method.name == "Mine" else b"") + later
            if method.client_streaming:
                request = Chunk(data=request).SerializeToString()
            with pytest.raises(grpc.RpcError, match="does not know all of the request's options"):
                channel.unary_unary(f"/{CONTROL.full_name}/{method.name}")(request)
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        asked = invitation(mesh, 77)
        asked.question.MergeFromString(later)
        assert PeerStub(channel).StartRound(asked).failure.code == Failure.VERSION_DIFFERS
    assert mesh["a"].client.rounds() == before


def test_a_protocol_of_a_later_release_is_a_difference_of_versions(mesh):
    asked = invitation(mesh, 78)
    asked.question.protocol = "later"
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        assert PeerStub(channel).StartRound(asked).failure.code == Failure.VERSION_DIFFERS
    with pytest.raises(PeerdError, match="does not know the protocol 'later'") as caught:
        mesh["a"].mine(36, protocol="later")
    assert (caught.value.code, caught.value.exit_status) == ("version_differs", 1)


def test_other_wire_versions_and_bad_invitations_are_refused(mesh):
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        start = PeerStub(channel).StartRound
        assert "speaks wire version 2, and c speaks 1" in start(invitation(mesh, 1, version=1)).failure.cause
        assert "malformed" in start(invitation(mesh, 0)).failure.cause
        for round_id, change in enumerate(
            [{"threshold": "1/0"}, {"protocol": "os"}, {"without": ["a"]}, {"target": 9}], 2
        ):
            bad = invitation(mesh, round_id)
            bad.question.MergeFrom(type(bad.question)(**change))
            assert start(bad).failure.site == "a"
    assert mesh["a"].run("audit").returncode == 0


def test_one_member_cannot_start_rounds_without_end(mesh):
    mesh["c"].freeze()
    try:
        with channel_as(mesh["c"].home, mesh["a"]) as channel:
            receipts = [
                PeerStub(channel).StartRound(invitation(mesh, 100 + n))
                for n in range(MAX_ROUNDS_JOINED_PER_STARTER + 1)
            ]
    finally:
        mesh["c"].thaw()
    assert [receipt.ByteSize() for receipt in receipts[:-1]] == [0] * MAX_ROUNDS_JOINED_PER_STARTER
    assert receipts[-1].failure.code == Failure.BUSY
    wait_until(lambda: not mesh["a"].running())


def test_member_lists_that_differ_are_told_before_mining(mesh, tmp_path):
    mesh["c"].home.trust([RealSite(tmp_path / "d", "d").home.card()])
    with pytest.raises(RoundError, match=r"at site c: its list of members \(a, b, c, d\) differs"):
        mesh["a"].mine(36)
    assert not mesh["c"].last_round().sent
    assert list(mesh["a"].client.status().warnings) == ["c trusts d and a does not"]


def test_removing_a_member_takes_effect_on_an_open_connection(mesh):
    with channel_as(mesh["c"].home, mesh["a"]) as channel:
        assert PeerStub(channel).Describe(peer_pb2.DescribeRequest()).datasets
        assert mesh["a"].run("untrust", "c").returncode == 0
        assert set(codes(channel, PEER).values()) == {DENIED}
    with pytest.raises(RoundError, match="at site a: it does not trust c"):
        mesh["c"].mine(36)
    mesh["b"].home.untrust(["c"])
    assert found(mesh["a"].mine(36)) == brute.itemsets(SHOPS["a"] + SHOPS["b"], 36)


def test_an_unreadable_list_of_members_trusts_nobody(mesh):
    mesh["a"].home.trusted_path.write_text("[[card")
    with pytest.raises(PeerdError, match="cannot read its list of members"):
        mesh["a"].mine(36)
    assert mesh["b"].client.status().sites[0].silence
    mesh["a"].home.trusted_path.unlink()


def test_a_key_is_replaced_without_a_restart(mesh, tmp_path):
    old = Home(shutil.copytree(mesh["c"].home.folder, tmp_path / "old"))
    assert mesh["c"].run("rekey").returncode == 2
    assert mesh["c"].run("rekey", "--yes").returncode == 0
    assert "--replace" in mesh["a"].run("trust", mesh["c"].home.card_path).stderr
    with channel_as(mesh["a"].home, mesh["c"]), pytest.raises(RoundError, match="at site c: its list of members"):
        mesh["a"].mine(36)
    for name in "ab":
        assert mesh[name].run("trust", "--replace", mesh["c"].home.card_path).returncode == 0
    assert found(mesh["c"].mine(36)) == RIGHT
    with channel_as(old, mesh["a"]) as channel:
        assert codes(channel, HEALTH) == {"Check": grpc.StatusCode.UNAVAILABLE}


def test_an_analyst_mines_and_reads_results_and_nothing_else(mesh, tmp_path):
    home = Home(tmp_path / "ana")
    assert peerd("init", "--home", home.folder, "--name", "ana", "--analyst").returncode == 0
    home.trust([mesh["a"].home.card()])
    with pytest.raises(InputError, match="the one site"):
        home.trust([mesh["b"].home.card()])
    assert "analyst ana" in mesh["a"].run("trust", home.card_path).stdout
    analyst = Client(home)
    assert found(analyst.mine(query(36))) == found(analyst.result()) == RIGHT
    assert (mesh["c"].last_round().analyst, mesh["c"].last_round().starter) == ("ana", "a")
    assert not analyst.rounds()[-1].sent
    with pytest.raises(PeerdError, match="does not let ana call Status"):
        analyst.status()
    with channel_as(home, mesh["a"]) as channel:
        assert set(codes(channel, PEER).values()) == {DENIED}
        for name in (
            "Status",
            "Ingest",
            "Audit",
            "ListDatasets",
            "Drop",
            "ListPending",
            "GetPendingProducts",
            "Decide",
        ):
            assert code_of(channel.unary_unary(f"/{CONTROL.full_name}/{name}"), b"") == DENIED

    rig(mesh["b"], "hold")
    answer = in_background(analyst.mine, query(36))
    wait_until(lambda: is_held(mesh["b"]))
    mesh["a"].home.untrust(["ana"])
    rig(mesh["b"], "")
    with pytest.raises(PeerdError, match="does not trust"):
        answer.result()


def test_status_warns_of_a_certificate_near_expiry_and_an_expired_one_gets_nowhere(mesh):
    mesh["c"].home.rekey(valid_days=3 / 86400)
    mesh.exchange_cards()
    assert any("the certificate of c expire" in warning for warning in mesh["a"].client.status().warnings)
    wait_until(lambda: mesh["c"].home.card().expired)
    with pytest.raises(RoundError, match="at site c: its certificate expired"):
        mesh["a"].mine(36)
    with pytest.raises(PeerdError, match="peerd rekey"):
        mesh["c"].client.status()
    mesh["c"].home.rekey()
