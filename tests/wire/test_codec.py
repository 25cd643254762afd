import pickle
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from brute import as_baskets, with_every_field
from hypothesis import given
from hypothesis import strategies as st

from peerd.errors import BadMessageError, Code, InputError, LimitError, RoundError
from peerd.mesh.simulator import simulate
from peerd.mining.baskets import Baskets
from peerd.mining.query import TARGETS, Query
from peerd.mining.thresholds import Threshold
from peerd.packing import baskets as packing
from peerd.packing.arrays import pack_arrays, unpack_arrays
from peerd.packing.messages import parse, serialize
from peerd.packing.outcomes import pack_outcome, unpack_outcome
from peerd.protocols.core.messages import Kind, Message
from peerd.protocols.registry import PROTOCOLS
from peerd.records.question import Question
from peerd.records.rounds import Failure, RoundRecord, read_round, round_name
from peerd.site.store.database import DamageError
from peerd.site.store.v1 import rounds_pb2
from peerd.wire.chunks import CHUNK_BYTES, Joiner, chunks_of
from peerd.wire.codec import message_bytes
from peerd.wire.v1 import common_pb2, control_pb2, peer_pb2
from peerd.wire.v1.common_pb2 import Chunk
from peerd.wire.v1.control_pb2 import OutcomeHead

queries = st.sampled_from(PROTOCOLS).flatmap(
    lambda protocol: st.builds(
        Query,
        st.builds(Threshold, st.integers(1, 10**30) | st.fractions(Fraction(1, 10**40), 1)),
        st.sampled_from(TARGETS),
        st.none() | st.integers(1, 99),
        st.just(protocol),
        st.none() | st.integers(-(2**62), 0),
        st.none() | st.integers(1, 2**62),
        st.just(False) if protocol == "private" else st.booleans(),
    )
)


def test_every_kind_of_message_has_its_rpc():
    methods = peer_pb2.DESCRIPTOR.services_by_name["Peer"].methods
    assert {method.name for method in methods if method.client_streaming} == {kind.value for kind in Kind}


@pytest.mark.parametrize(
    ("kind", "own"), [(common_pb2.Question, ["picks_protocol", "only_if_all_answer"]), (rounds_pb2.Question, [])]
)
def test_every_option_of_a_query_has_a_field(kind, own):
    others = "dataset", "without", "rule_options", "finds_threshold", *own
    assert {*kind.DESCRIPTOR.fields_by_name} == {*vars(Query(Threshold(1))), *others}


@pytest.mark.parametrize("kind", [control_pb2.RoundRecord, rounds_pb2.RoundRecord])
@pytest.mark.parametrize("code", Code)
def test_every_code_travels_and_is_stored(kind, code):
    record = RoundRecord(7, failure=Failure("a", "b", code))
    assert parse(serialize(record, kind), kind, RoundRecord) == record


def test_a_code_of_a_later_release_is_a_plain_failure():
    assert parse(common_pb2.Failure(code=99).SerializeToString(), common_pb2.Failure, Failure).code is Code.FAILED


@pytest.mark.parametrize("kind", [common_pb2.Question, rounds_pb2.Question])
@given(queries)
def test_a_query_survives_the_wire_and_the_store(kind, query):
    back = parse(serialize(Question.of(query), kind), kind, Question).query()
    assert back == query
    assert type(back.threshold.minimum) is type(query.threshold.minimum)


@pytest.mark.parametrize("threshold", ["", "0", "0/5", "3/2", "1/0", "-1", "0.5", "１", "9" * 500])
def test_a_bad_threshold_is_refused(threshold):
    with pytest.raises(InputError):
        Question({"threshold": threshold}).query()


@pytest.mark.parametrize("size", [0, 1, 200, CHUNK_BYTES, CHUNK_BYTES + 1, 3 * CHUNK_BYTES])
def test_chunks_join_and_cost_the_same_in_any_round(size):
    payload = np.random.default_rng(size).bytes(size)
    for round_id in (1, 2**32 - 1):
        chunks, joiner = list(chunks_of(payload, round_id, 7)), Joiner()
        assert [joiner.add(chunk) for chunk in chunks] == [None] * (len(chunks) - 1) + [payload]
        assert sum(len(chunk.SerializeToString()) for chunk in chunks) == message_bytes(Message(Kind.POLL, 7, payload))


def test_the_envelope_of_a_small_message_is_nine_bytes():
    assert message_bytes(Message(Kind.SUPPORT, 5, bytes(100))) == 109


@pytest.mark.parametrize(
    "chunks",
    [
        [Chunk(data=b"a", remaining=100)],
        [Chunk(remaining=1)],
        [Chunk(data=b"a", remaining=5), Chunk(data=b"b")],
        [Chunk(data=b"a", remaining=1), Chunk(data=b"b", remaining=1)],
    ],
)
def test_chunks_that_are_too_long_or_do_not_add_up_are_refused(chunks):
    with pytest.raises(BadMessageError):
        list(map(Joiner(100).add, chunks))


@given(st.lists(st.lists(st.integers(0, 2**64 - 1) | st.integers(0, 300))))
def test_arrays_survive(lists):
    assert [array.tolist() for array in unpack_arrays(pack_arrays(np.array(one, np.uint64) for one in lists))] == lists


def test_baskets_survive_in_several_blocks(monkeypatch):
    def spelled(baskets):
        return [
            (
                dict(zip([baskets.names[item] for item in one.rows.values], one.amounts.tolist(), strict=True)),
                one.times[0],
                one.ids[0],
                one.customers.text(0),
                one.columns["till"].text(0),
            )
            for one in (baskets.slice(at, at + 1) for at in range(len(baskets)))
        ]

    monkeypatch.setattr(packing, "BLOCK_ENTRIES", 3)
    baskets = with_every_field(as_baskets(["ab", "", "cdefg", "b", "", "", "c"]))
    back = [packing.unpack_columns(packing.pack_columns(block)) for block in packing.split_blocks(baskets)]
    assert len(back) > 1 and all(block.item_counts().all() for block in back)
    assert spelled(Baskets.concatenate(back)) == spelled(baskets)
    assert back[0].labels == baskets.labels


@given(st.data())
def test_a_block_with_any_bytes_in_a_column_is_sound_or_is_refused(data):
    columns = packing.pack_columns(with_every_field(as_baskets(["ab", "b"])))
    arrays = st.lists(st.lists(st.integers(0, 3), max_size=4), max_size=3).map(
        lambda lists: pack_arrays(np.array(one, np.uint8) for one in lists)
    )
    columns[data.draw(st.sampled_from(sorted(columns)))] = data.draw(st.binary(max_size=60) | arrays)
    with suppress(BadMessageError):
        block = packing.unpack_columns(columns)
        assert block.rows.offsets[-1] == len(block.rows.values) == len(block.amounts)
        assert len(block) == len(block.times) == len(block.ids) == len(block.customers.codes)


def test_an_outcome_survives_and_one_that_points_outside_itself_is_refused():
    sites = {"a": as_baskets(["abc", "abd", "ab"] * 100), "b": as_baskets(["bcd", "abc"])}
    outcome = simulate(sites, Query(Threshold(2), protocol="cd", by_site=True)).outcome
    back = unpack_outcome(pack_outcome(outcome, OutcomeHead), OutcomeHead)

    def flat(one):
        levels = [[column.tolist() for column in vars(level).values()] for level in one.lattice.levels]
        own = [[counts.tolist() for counts in site] for site in one.site_counts]
        return one.query, one.sites, list(one.lattice.names), one.lattice.baskets, one.lattice.min_count, levels, own

    assert flat(back) == flat(outcome)
    for column in (4, 5):
        arrays = [array.copy() for array in unpack_arrays(pack_outcome(outcome, OutcomeHead))]
        arrays[column][-1] = 99
        with pytest.raises(BadMessageError):
            unpack_outcome(pack_arrays(arrays), OutcomeHead)


@pytest.mark.parametrize("error", [InputError("no"), LimitError("no"), RoundError("here", "no", Code.POLICY)])
def test_a_failure_keeps_its_kind_and_names_the_site(error):
    back = Failure.of(error, "here").error()
    assert (type(back), back.code, str(back)) == (type(error), error.code, "the round failed at site here: no")


@pytest.mark.parametrize("error", [DamageError("a page"), RoundError("a", "b", advice="c")])
def test_an_error_with_a_constructor_of_its_own_can_be_pickled(error):
    back = pickle.loads(pickle.dumps(error))
    assert (type(back), str(back), back.code) == (type(error), str(error), error.code)


def test_another_sites_words_cannot_steer_a_terminal():
    assert str(Failure("a\n", "\x1b[2J", advice="\r").error()).isprintable()


def test_round_names():
    assert read_round(round_name(0xAB).upper()) == 0xAB
    for name in ("", "ab", "00000000", "0x0000ab"):
        with pytest.raises(InputError):
            read_round(name)
