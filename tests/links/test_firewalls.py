"""Meshes behind NAT, proxies, blocked ports and slow links, in network namespaces."""

import base64
import json
import random
from concurrent.futures import wait

import brute
import pytest
import recording_daemon
from meshes import pooled
from namespaces import HostedMesh, HostedSite, Internet
from real_mesh import OPEN, PRIVATE, in_background, shops
from recording_daemon import recorded

from peerd.protocols.private.streams import KEY_BYTES
from peerd.site.identity.cards import CardRole

SHOPS = {
    name: [[f"{item} by the pound" for item in basket] for basket in baskets]
    for name, baskets in shops("abcde").items()
}
PASSWORD = "open-sesame"


@pytest.fixture(scope="module")
def internet():
    with Internet() as internet:
        yield internet


@pytest.fixture(scope="module")
def proxy(internet, tmp_path_factory):
    return internet.proxy(tmp_path_factory.mktemp("proxy"), "clerk", PASSWORD)


@pytest.fixture(scope="module")
def mesh(internet, proxy, tmp_path_factory):
    """Only a has an address. The rest are behind NAT, and e gets out by the proxy alone."""
    folder, command = tmp_path_factory.mktemp("mesh"), recording_daemon.COMMAND
    hosts = {name: internet.host_behind_nat(only_to=proxy.address if name == "e" else None) for name in "bcde"}
    sites = [HostedSite(folder / name, host, OPEN, command, dials_out=True) for name, host in hosts.items()]
    sites[-1].environment = {
        "HTTPS_PROXY": f"http://clerk:{PASSWORD.replace('-', '%2D')}@{proxy.address}:8888/",
        "GRPC_VERBOSITY": "debug",
    }
    with HostedMesh(HostedSite(folder / "a", internet.public_host(), OPEN, command), *sites) as mesh:
        mesh.ingest(SHOPS)
        yield mesh


def test_sites_behind_nat_and_a_proxy_mine_and_their_relay_reads_nothing(mesh):
    mesh.change_settings(PRIVATE)
    assert mesh["b"].mine(10) == brute.released(SHOPS, 10, 10) != brute.itemsets(pooled(SHOPS), 10)
    mesh.change_settings(OPEN)
    right = brute.itemsets(pooled(SHOPS), 60)
    assert mesh["a"].mine(60, "--protocol=lean") == mesh["e"].mine(60, "--protocol=darci") == right
    # It sends the names uncompressed, where a search can find them.
    assert mesh["c"].mine(60, "--protocol=cd") == right

    plain = {name: data for site in "bcde" for name, data in recorded(mesh[site], "received").items()}
    seeds = {data[:KEY_BYTES] for name, data in plain.items() if "ShareSeed" in name}
    secrets = seeds | {item.encode() for items in right for item in items}
    assert len(seeds) == 4 * 4

    def seen_in(strings):
        return {secret for secret in secrets if any(secret in string for string in strings)}

    carried = recorded(mesh["a"], "carried").values()
    assert seen_in(plain.values()) == secrets
    assert not seen_in(carried)
    assert sum(map(len, carried)) > sum(len(data) for name, data in plain.items() if "-a-" not in name)


def test_a_site_that_dials_out_listens_on_loopback_alone(mesh):
    for name in "bcde":
        (place,) = mesh[name].host.listening()
        assert "127.0.0.1" in place


def test_status_shows_each_path(mesh):
    status = mesh["b"].run("status", "--json")
    links = {(one["from"], one["to"]): (one["relays"], one["by_proxy"]) for one in json.loads(status.stdout)["links"]}
    assert links == {(a, b): ([] if b == "a" else ["a"], a == "e") for a in mesh for b in mesh if a != b}
    assert status.returncode == 0


def test_an_analyst_uses_the_proxy_which_is_named_when_it_refuses_and_no_password_shows(mesh, proxy, tmp_path):
    ana = HostedSite(tmp_path / "ana", mesh["e"].host, {}, dials_out=True, role=CardRole.ANALYST)
    ana.home.trust([mesh["a"].home.card()])
    mesh["a"].home.trust([ana.home.card()])

    def rounds(url):
        ana.environment = {"https_proxy": url, "GRPC_VERBOSITY": "debug", "GRPC_TRACE": "all"}
        return ana.run("rounds")

    place = f"{proxy.address}:8888"
    urls = f"clerk:{PASSWORD}@{place}", f"who:{PASSWORD}@{place}", f"clerk:{PASSWORD}@{proxy.address}:1"
    right, refused, absent = done = [rounds(url) for url in urls]
    assert right.returncode == 0
    assert f"the proxy of ana at {place} refuses" in refused.stderr
    assert "which https_proxy names, does not answer" in absent.stderr
    said = "".join(one.stdout + one.stderr for one in done) + mesh["e"].log_path.read_text()
    encoded = [base64.b64encode(f"{user}:{PASSWORD}".encode()).decode() for user in ("clerk", "who")]
    assert not [secret for secret in ("sesame", *encoded) if secret in said]


def blocked_mesh(internet, folder, hook, direction):
    """What `status` at b says, and rounds started at a and at b, when b's firewall drops new connections one way."""
    sites = [HostedSite(folder / name, internet.public_host(), OPEN | {"patience_seconds": 2}) for name in "abc"]
    rule = f"ct direction original {direction} uplink drop"
    sites[1].host.firewall(f"chain block {{ type filter hook {hook} priority 0; {rule}; }}")

    def ask():
        with HostedMesh(*sites) as mesh:
            mesh.ingest({name: SHOPS[name] for name in mesh})
            asked = [in_background(mesh["b"].run, "status"), *(in_background(site.mine, 60) for site in sites[:2])]
            return [one.result() for one in asked]

    return in_background(ask)


def slow_pair(internet, folder, dials_out):
    """The slow site's names take 15 s: longer than the patience, and than an unanswered ping is borne."""
    rng, settings = random.Random(0), OPEN | {"patience_seconds": 6}
    fast = HostedSite(folder / "fast", internet.public_host(), settings)
    slow = HostedSite(folder / "slow", internet.public_host(), settings, dials_out=dials_out)
    internet.slow_down(slow.host, 256)

    def mine():
        with HostedMesh(fast, slow) as mesh:
            mesh.ingest({"fast": [["tea"]], "slow": [["tea", rng.randbytes(50).hex()] for _ in range(4500)]})
            return slow.mine(2, "--protocol=cd")

    return in_background(mine)


@pytest.fixture(scope="module")
def meanwhile(internet, tmp_path_factory):
    """Futures of the cases that mostly wait, which so run side by side."""
    folder = tmp_path_factory.mktemp("meanwhile")
    cases = {path: slow_pair(internet, folder / path, path == "relayed") for path in ("direct", "relayed")}
    for hook, direction in ("input", "iifname"), ("output", "oifname"):
        cases[hook] = blocked_mesh(internet, folder / hook, hook, direction)
    yield cases
    wait(cases.values())


def test_a_site_whose_port_is_blocked_sees_it_and_is_blamed(meanwhile):
    status, at_a, at_b = meanwhile["input"].result()
    assert status.returncode == 1
    assert "b: it is running, but no other member reaches it at" in status.stderr
    assert "at site b: it does not answer" in at_a
    assert "at site b: it is running, but no other member reaches it" in at_b


def test_a_site_that_reaches_nobody_is_blamed(meanwhile):
    status, at_a, at_b = meanwhile["output"].result()
    assert "b: it reaches no other member" in status.stderr.splitlines()[1]
    assert "at site b: it reaches no other member" in at_a
    assert "at site b: it reaches no other member" in at_b


@pytest.mark.parametrize("path", ["direct", "relayed"])
def test_a_slow_link_is_not_a_dead_site(meanwhile, path):
    assert meanwhile[path].result() == {frozenset(["tea"]): 4501}
