"""The opening and closing that every protocol shares."""

from dataclasses import replace
from fractions import Fraction

import brute
import pytest
from meshes import as_sites

from peerd import limits
from peerd.errors import Code, InputError, LimitError, PeerdError, RoundError
from peerd.mesh.simulator import simulate
from peerd.mining.filters import Condition, Literal
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import cd
from peerd.protocols.coding.payload import pack_numbers
from peerd.protocols.core.messages import Kind, Message
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.round import Round
from peerd.wire.codec import message_bytes, start_bytes

SITES = {"east": ["ab", "abc", "b"], "north": ["ab"] * 9, "west": []}
QUERY = Query(Threshold(Fraction(1, 2)), protocol="cd")


def starter_of_two(**options):
    return Round(
        Participant(["me", "you"], 0, 0, QUERY, Counter(brute.as_baskets(["ab"] * 5)), **options), message_bytes, 20
    )


def test_only_the_starter_learns_everyones_traffic():
    sent = {site: [0, 0] for site in range(3)}
    sent[0] = [2 * start_bytes(QUERY, list(SITES)), 2]

    def tally(sender, send):
        sent[sender][0] += len(send.to) * message_bytes(send.message)
        sent[sender][1] += len(send.to)

    starter, north, _ = simulate(as_sites(SITES), QUERY, tap=tally).outcomes
    assert [[site.bytes_sent, site.messages_sent] for site in starter.sites] == list(sent.values())
    assert [site.bytes_sent for site in north.sites] == [None, sent[1][0], None]
    assert [site.baskets for site in north.sites] == [3, 9, 0]


def test_the_roster_of_a_hundred_even_sites_is_a_few_bytes():
    sizes = []
    sites = as_sites({f"s{site:03}": ["a"] * (3 + site % 2) for site in range(100)})
    run = simulate(sites, QUERY, tap=lambda _, send: sizes.append((send.message.kind, len(send.message.payload))))
    assert max(size for kind, size in sizes if kind is Kind.ROSTER) == 17
    assert [site.baskets for site in run.outcomes[50].sites] == [3, 4] * 50


def test_an_empty_selection_names_its_period_and_filter():
    query = replace(QUERY, since=0, where=Condition("=", "shop", [Literal("north")]))
    with pytest.raises(InputError, match=r"no baskets to mine at any site .*\(from 1970-01-01\) where .*shop.*north"):
        simulate({name: Counter([]) for name in "pq"}, query)


def test_no_baskets_at_all_is_bad_input():
    with pytest.raises(InputError, match="no baskets"):
        simulate(as_sites({"p": [], "q": []}), QUERY)


def test_too_many_baskets_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BASKETS", 11)
    with pytest.raises(LimitError, match="12 baskets"):
        simulate(as_sites(SITES), QUERY)


def test_an_unknown_protocol_is_bad_input():
    with pytest.raises(InputError, match="one of lean, darci"):
        simulate(as_sites(SITES), replace(QUERY, protocol="round"))


@pytest.mark.parametrize(("faulty", "sound_site"), [("east", "north"), ("north", "east"), ("west", "east")])
def test_a_site_with_another_result_is_blamed_even_if_it_is_the_starter(monkeypatch, faulty, sound_site):
    def mine(participant, roster, sound=cd.mine):
        lattice = yield from sound(participant, roster)
        lattice.levels[-1].counts[0] += participant.sites[participant.me] == faulty
        return lattice

    monkeypatch.setattr(cd, "mine", mine)
    with pytest.raises(RoundError, match=f"its result differs from that of {sound_site}") as failure:
        simulate(as_sites(SITES), QUERY, share_work=False)
    assert (failure.value.site, failure.value.code) == (faulty, Code.BAD_MESSAGE)


def test_the_policy_is_asked_before_any_name_leaves():
    def refuse(min_count):
        raise PeerdError(f"a threshold of {min_count} is too low")

    round_ = starter_of_two(admit=refuse)
    round_.deliver(1, Message(Kind.ROSTER, 0, pack_numbers(100, 0)))
    steps = round_.advance()
    assert next(steps).message.kind is Kind.ROSTER
    with pytest.raises(PeerdError, match="threshold of 3 "):
        next(steps)


def test_a_repeat_is_ignored_and_the_round_says_whom_it_waits_for():
    round_ = starter_of_two()
    assert (list(round_.advance()), round_.waiting_for) == ([], [1])
    round_.deliver(1, Message(Kind.ROSTER, 0, pack_numbers(4, 0)))
    round_.deliver(1, Message(Kind.ROSTER, 0, b"not a size at all"))
    assert round_.waiting_for == []
    assert [send.message.kind for send in round_.advance()] == [Kind.ROSTER, Kind.SUPPORT]
    assert (round_.outcome, round_.waiting_for) == (None, [1])


def test_a_bad_payload_names_its_sender():
    round_ = starter_of_two()
    round_.deliver(1, Message(Kind.ROSTER, 0, b"\xff"))
    with pytest.raises(RoundError, match=r"at site you: it sent a bad message \(it ends too early\)"):
        list(round_.advance())
