"""A new protocol takes one module and one row in the registry."""

import random
import sys
from dataclasses import replace

import pytest
from meshes import answer_of, as_sites, random_query, random_sites, right_answer

from peerd import protocols
from peerd.errors import InputError
from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import registry
from peerd.protocols.core.messages import Kind

# Every site broadcasts each count that is not 0.
TOY = """
from peerd.protocols.coding import key_lists
from peerd.protocols.core.level import ItemLevel
from peerd.protocols.core.messages import Kind, Message, Receive, Send
from peerd.protocols.core.partial_sums import PartialSums


def mine(participant, roster):
    level = yield from decide(ItemLevel(participant, roster))
    while len(level.candidates):
        level = yield from decide(level)
    return level.lattice


def decide(level):
    participant, sizes = level.participant, level.roster.sizes
    payload = key_lists.pack_supports(level, level.at_least(1))
    yield Send(participant.everyone, Message(Kind.LFCI, level.length, payload))
    payloads = yield Receive(participant.everyone, Kind.LFCI, level.length)
    reports = participant.read_each(payloads, lambda site, reader: key_lists.read_supports(level, reader, sizes[site]))
    known = PartialSums.of(participant, reports, sizes)
    return (yield from level.decide(known.keys, known.sums))
"""


@pytest.fixture
def register(tmp_path, monkeypatch):
    (tmp_path / "toy.py").write_text(TOY)
    monkeypatch.setattr(protocols, "__path__", [*protocols.__path__, str(tmp_path)])

    def add_row(**properties):
        monkeypatch.setattr(registry, "REGISTRY", (*registry.REGISTRY, registry.Protocol("toy", **properties)))
        monkeypatch.setattr(registry, "PROTOCOLS", (*registry.PROTOCOLS, "toy"))

    yield add_row
    sys.modules.pop("peerd.protocols.toy", None)


def test_a_module_and_a_row_make_a_protocol_that_the_simulator_runs(register):
    with pytest.raises(InputError, match="not 'toy'"):
        simulate(as_sites({"p": ["ab"]}), Query(Threshold(1), protocol="toy"))
    register()
    kinds = set()
    for seed in range(20):
        rng = random.Random(seed)
        sites = random_sites(rng)
        query = replace(random_query(rng, sites, "toy"), by_site=True)
        run = simulate(as_sites(sites), query, tap=lambda _, send: kinds.add(send.message.kind))
        assert answer_of(run.outcome) == right_answer(sites, query), f"seed {seed}"
    assert kinds == {Kind.ROSTER, Kind.LFCI, Kind.SITE_COUNTS, Kind.DIGEST, Kind.VERDICT}


def test_what_its_row_states_is_enforced(register):
    register(hides_sites=True)
    with pytest.raises(InputError, match="--by-site shows each site's own counts"):
        simulate(as_sites({"p": ["ab"]}), Query(Threshold(1), protocol="toy", by_site=True))


def test_only_a_protocol_that_hides_sites_takes_a_floor(register):
    register()
    with pytest.raises(InputError, match="toy has none"):
        simulate(as_sites({"p": ["ab"]}), Query(Threshold(1), protocol="toy", least_group=2))
