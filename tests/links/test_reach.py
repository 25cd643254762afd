"""Which proxy applies, whose fault a broken link is, and how a large mesh's links are shown."""

import base64

import pytest

from peerd.cli.commands.status import _link_rows
from peerd.errors import InputError
from peerd.records.status import MeshStatus, Probe, SiteStatus
from peerd.site.identity.addresses import Address
from peerd.site.identity.cards import Card
from peerd.site.identity.proxy import proxy_for
from peerd.site.rpc.reach import Survey


@pytest.fixture
def environment(monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    return monkeypatch.setenv


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("north.example.org", "", True),
        ("north.example.org", "south.example.org, .Example.org", False),
        ("north.example.org", "ample.org", True),
        ("north.example.org", "example.org:7400", False),
        ("north.example.org", "example.org:80", True),
        ("north.example.org", "*", False),
        ("192.0.2.7", "192.0.2.0/24", False),
        ("192.0.2.7", "192.0.2.70", True),
        ("2001:db8::1", "[2001:db8::1]", False),
        *((host, "", False) for host in ("localhost", "127.0.0.2", "::1")),
    ],
)
def test_no_proxy_and_loopback_are_exempt(environment, host, no_proxy, proxied):
    environment("HTTPS_PROXY", "proxy.example.org:3128")
    environment("NO_PROXY", no_proxy)
    assert bool(proxy_for(Address(host, 7400))) == proxied


def test_a_proxys_url_is_read_and_its_password_never_shown(environment):
    north = Address("north.example.org", 7400)
    environment("http_proxy", "http://proxy.example.org")
    assert proxy_for(north) is None
    environment("https_proxy", "http://clerk:s%40same@:/@proxy.example.org/")
    proxy = proxy_for(north)
    assert (str(proxy.address), base64.b64decode(proxy.credentials)) == ("proxy.example.org:80", b"clerk:s@same@:/")
    assert proxy.credentials not in repr(proxy)
    for url in ("socks5://clerk:sesame@proxy:1", "https://proxy:1", "http://clerk:sesame", "http://clerk:sesame@:x"):
        environment("https_proxy", url)
        with pytest.raises(InputError, match="https_proxy must be") as error:
            proxy_for(north)
        assert "sesame" not in str(error.value)


def surveyed(asker, names, broken=lambda source, target: False):
    """Names in capitals have an address."""
    cards = {name: Card(name, Address(name, 1) if name.isupper() else None, "") for name in names}
    survey, addressed = Survey(asker, cards), [name for name in names if name.isupper()]

    def gets_to(source, relay):
        return source == relay or not broken(source, relay)

    for name in names:
        ways = [name] if name.isupper() else addressed
        if name == asker or any(gets_to(asker, way) and gets_to(name, way) for way in ways):
            survey.probes[name] = {to: Probe(to, "it is silent" * broken(name, to)) for to in addressed if to != name}
        else:
            survey.silences[name] = "it is silent"
    return survey


@pytest.mark.parametrize("names", ["ABC", "ABcd", "ABCd", "Abcd"])
def test_every_member_finds_the_same_one_at_fault(names):
    for asker in names:
        assert not surveyed(asker, names).faults()
        assert list(surveyed(asker, names, lambda _, target: target == "A").faults()) == ["A"]
        if names != "Abcd" or asker != "d":
            # With one relay, a site that reaches nobody cannot tell that from the loss of the relay.
            assert list(surveyed(asker, names, lambda source, _: source == names[-1]).faults()) == [names[-1]]


def test_one_broken_link_is_nobodys_fault_alone():
    survey = surveyed("A", "ABC", lambda *ends: ends == ("B", "C"))
    assert not survey.faults()
    assert [(link.source, link.target) for link in survey.links() if link.problem] == [("B", "C")]


def test_the_links_of_forty_sites_take_a_few_rows():
    names = ["ONE", "TWO", *(f"shop{number}" for number in range(40))]
    survey = surveyed("ONE", names, lambda *ends: ends == ("shop7", "TWO"))
    sites = [SiteStatus(name, str(card.address or "")) for name, card in survey.cards.items()]
    rows = list(_link_rows(MeshStatus("ONE", sites, links=list(survey.links()))))
    assert ["shop7", "TWO", "NOT REACHED"] in rows
    assert ["all that dial out but shop7", "all that dial out but shop7", "via ONE or TWO"] in rows
    assert len(rows) < 12
