"""Sites that only dial out, and the members that relay for them, on loopback."""

import queue
import time

import brute
import grpc
import pytest
import rigged_daemon
from meshes import pooled
from real_mesh import OPEN, RealMesh, RealSite, channel_as, found, in_background, shops, wait_until
from rigged_daemon import is_held, rig

from peerd.errors import PeerdError, RoundError
from peerd.protocols.registry import PROTOCOLS
from peerd.site.config.home import Home
from peerd.site.identity.cards import CardRole
from peerd.site.limits import MAX_CIRCUITS_PER_PAIR
from peerd.wire.v1.relay_pb2 import Frame, Incoming

SHOPS = shops("abc")
RIGHT = brute.itemsets(pooled(SHOPS), 36)
RELAYS = ["one", "two"]
Status = grpc.StatusCode


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("mesh"), [*SHOPS, *RELAYS]
    with RealMesh(folder, names, OPEN, rigged_daemon.COMMAND, dial_out=SHOPS, relays=RELAYS) as mesh:
        mesh.ingest(SHOPS)
        yield mesh


@pytest.fixture
def mesh(started):
    yield started
    started.change_settings({"patience_seconds": 15})
    for site in started.values():
        rig(site, "")
        site.thaw()
        site.home.untrust(site.home.trusted().keys() - started.keys())
    started.start()


def all_is_well(mesh):
    status = mesh["a"].client.status()
    return not any(site.silence for site in status.sites) and not any(link.problem for link in status.links)


def held_round(mesh):
    rig(mesh["c"], "hold")
    answer = in_background(mesh["a"].mine, 36, protocol="fdm")
    wait_until(lambda: is_held(mesh["c"]))
    return answer


def relay_call(channel, rpc, first):
    """Its requests stay open."""
    requests = queue.SimpleQueue()
    requests.put(first.SerializeToString())
    call = channel.stream_stream(f"/peerd.wire.v1.Relay/{rpc}")(iter(requests.get, None), timeout=60)
    call.add_done_callback(lambda _: requests.put(None))
    return call


def end_of(call):
    with pytest.raises(grpc.RpcError) as error:
        list(call)
    return error.value.code()


def new_member(mesh, folder):
    """It has no daemon, and only relay one knows of it."""
    member = RealSite(folder, folder.name, dials_out=True)
    mesh["one"].home.trust([member.home.card()])
    return member.home


def test_every_protocol_runs_through_relays_which_share_the_load(mesh):
    for protocol in PROTOCOLS:
        assert found(mesh["b"].mine(36, protocol=protocol)) == RIGHT
    links = [link for link in mesh["a"].client.status().links if link.relays and link.source in SHOPS]
    assert len(links) == 6
    assert {link.relays[0] for link in links} == set(RELAYS)


def test_a_member_that_only_relays_refuses_data_and_rounds(mesh):
    relay = mesh["one"]
    for refused in (lambda: relay.ingest([["tea"]]), lambda: relay.mine(1), relay.client.result):
        with pytest.raises(PeerdError, match="one is a relay, which holds no data"):
            refused()
    assert "up, relay" in relay.run("status").stdout


def test_a_stranger_and_an_analyst_get_nowhere_at_a_relay(mesh, tmp_path):
    stranger, analyst = RealSite(tmp_path / "x", "x").home, Home(tmp_path / "ana")
    mesh["one"].home.trust([analyst.create("ana", None, role=CardRole.ANALYST)])
    for home, refusal in (stranger, Status.UNAVAILABLE), (analyst, Status.PERMISSION_DENIED):
        with channel_as(home, mesh["one"]) as channel:
            calls = {"Attach": Frame(), "Connect": Frame(target="a"), "Accept": Frame(ticket=1)}
            assert {end_of(relay_call(channel, *call)) for call in calls.items()} == {refusal}


def test_a_members_circuits_are_limited_and_end_with_its_removal(mesh, tmp_path):
    with channel_as(new_member(mesh, tmp_path / "d"), mesh["one"]) as channel:
        calls = [relay_call(channel, "Connect", Frame(target="a")) for _ in range(MAX_CIRCUITS_PER_PAIR)]
        calls.append(channel.unary_stream("/peerd.wire.v1.Relay/Attach")(b"", timeout=60))
        assert {next(call) for call in calls} == {b""}
        assert end_of(relay_call(channel, "Connect", Frame(target="a"))) == Status.RESOURCE_EXHAUSTED
        assert end_of(relay_call(channel, "Connect", Frame(target="127.0.0.1:1"))) == Status.NOT_FOUND
        mesh["one"].home.untrust(["d"])
        assert set(map(end_of, calls)) == {Status.PERMISSION_DENIED}
        assert end_of(relay_call(channel, "Connect", Frame(target="a"))) == Status.PERMISSION_DENIED


def test_only_its_target_accepts_a_circuit_and_one_that_is_not_read_holds_its_sender_back(mesh, tmp_path):
    with (
        channel_as(new_member(mesh, tmp_path / "d"), mesh["one"]) as caller,
        channel_as(new_member(mesh, tmp_path / "e"), mesh["one"]) as target,
    ):
        sent = []

        def flood():
            yield Frame(target="e").SerializeToString()
            for _ in range(200):
                sent.append(1)
                yield Frame(data=bytes(1 << 20)).SerializeToString()

        attached = target.unary_stream("/peerd.wire.v1.Relay/Attach")(b"", timeout=60)
        next(attached)
        flooding = caller.stream_stream("/peerd.wire.v1.Relay/Connect")(flood(), timeout=60)
        ticket = Frame(ticket=Incoming.FromString(next(attached)).ticket)
        assert end_of(relay_call(caller, "Accept", ticket)) == Status.NOT_FOUND
        accepted = relay_call(target, "Accept", ticket)
        assert next(flooding) == next(accepted) == b""
        time.sleep(0.5)
        # A window at the relay, one at the target, and the frames in hand.
        assert len(sent) < 16
        assert sum(len(Frame.FromString(next(accepted)).data) for _ in range(20)) == 20 << 20


@pytest.mark.parametrize(("relay", "fault"), [("one", "kill"), ("two", "freeze")])
def test_losing_either_of_two_relays_fails_no_round(mesh, relay, fault):
    wait_until(lambda: all_is_well(mesh))
    answer = held_round(mesh)
    getattr(mesh[relay], fault)()
    later = in_background(mesh["b"].mine, 36)
    rig(mesh["c"], "")
    assert found(answer.result()) == found(later.result()) == RIGHT


def test_the_lost_relay_is_blamed_and_rounds_run_again_when_it_is_back(mesh):
    mesh.change_settings({"patience_seconds": 2})
    mesh["two"].kill()
    answer = held_round(mesh)
    mesh["one"].kill()
    with pytest.raises(RoundError, match=r"at site (one|two): it is not running.* relay") as failure:
        answer.result()
    assert "--without" not in str(failure.value)
    rig(mesh["c"], "")
    mesh.change_settings({"patience_seconds": 15})
    mesh.start("one")
    assert found(mesh["b"].mine(36)) == RIGHT


def test_a_lost_site_is_blamed_and_not_its_relay(mesh):
    mesh.change_settings({"patience_seconds": 2})
    mesh["c"].kill()
    with pytest.raises(RoundError, match=r"at site c: it (is not connected to|does not answer through) (one|two)"):
        mesh["a"].mine(36)


def test_a_mesh_with_no_address_is_told_how_to_get_a_relay(tmp_path):
    mesh = RealMesh(tmp_path, "ab", dial_out="ab")
    try:
        mesh.start("a")
        mesh["a"].ingest([["tea"]])
        with pytest.raises(RoundError, match=r"no member has an address.*init --relay"):
            mesh["a"].mine(1)
        assert "init --relay" in mesh["a"].client.status().sites[1].silence
    finally:
        mesh.kill()
