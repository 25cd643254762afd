"""The papers' codec: what is packed comes back, and any other bytes are refused or read within bounds."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peerd.errors import BadMessageError
from peerd.kernels import varint_lists
from peerd.mining.rows import Rows
from peerd.protocols.coding.payload import Reader, pack_numbers
from peerd.protocols.coding.varint_lists import pack_counts, pack_names, read_counts, read_names
from peerd.protocols.darci.closed_sets import ClosedSets, pack_closed_sets

LARGEST = 2**32 - 1
ranks = st.integers(0, 8) | st.integers(0, 70_000)


def entries(closed):
    for node, count in zip(closed.ends.tolist(), closed.counts.tolist(), strict=True):
        items = []
        while node:
            items.append(int(closed.items[node]))
            node = closed.parents[node]
        yield tuple(items), count


@given(st.lists(st.integers(7, LARGEST)))
def test_counts_come_back(counts):
    reader = Reader(pack_counts(np.array(counts, np.uint32), 7))
    assert read_counts(reader, len(counts), LARGEST, 7).tolist() == counts
    reader.finish()


@given(st.sets(st.text() | st.text("aé", min_size=30)))
def test_names_come_back(names):
    reader = Reader(pack_names(sorted(names)))
    assert read_names(reader) == sorted(names)
    reader.finish()


@given(st.integers(2, 5).flatmap(lambda k: st.sets(st.frozensets(ranks, min_size=k, max_size=k), min_size=1)))
def test_itemsets_come_back(itemsets):
    matrix = np.array(sorted(map(sorted, itemsets)), np.uint32)
    payload = varint_lists.pack_itemsets(matrix)
    read, end = varint_lists.read_itemsets(payload, 0, *matrix.shape, 70_001)
    assert (read.tolist(), end) == (matrix.tolist(), len(payload))


@given(st.dictionaries(st.frozensets(ranks, min_size=1), st.integers(3, LARGEST)))
def test_closed_sets_come_back_by_falling_count(closed):
    payload, size = pack_closed_sets(Rows.of(map(sorted, closed)), np.array([*closed.values()], np.uint32), 70_001, 3)
    reader = Reader(payload)
    read = ClosedSets.read(reader, 70_001, LARGEST, 3)
    reader.finish()
    assert dict(entries(read)) == {tuple(sorted(items)): count for items, count in closed.items() if len(items) > 1}
    assert size == len(read)
    assert read.counts.tolist() == sorted(read.counts.tolist(), reverse=True)


@given(st.integers(0, 4), st.binary(max_size=24) | st.lists(st.integers(0, 9), max_size=24).map(bytes))
def test_any_bytes_are_refused_or_stay_in_range(size, body):
    with suppress(BadMessageError):
        for items, _ in entries(ClosedSets.read(Reader(pack_numbers(size) + body), 9, 50, 1)):
            assert list(items) == sorted(set(items))
            assert set(items) <= set(range(9))
    with suppress(BadMessageError):
        rows = varint_lists.read_itemsets(body, 0, size, 3, 9)[0].tolist()
        assert all(row[0] < row[1] < row[2] < 9 for row in rows)
        assert rows == sorted(rows)
    with suppress(BadMessageError):
        names = read_names(Reader(pack_numbers(size) + body))
        assert names == sorted(set(names))


@pytest.mark.parametrize(
    "read",
    [
        lambda payload: read_names(Reader(payload)),
        lambda payload: ClosedSets.read(Reader(payload), 9, 9, 1),
        lambda payload: read_counts(Reader(payload), 2**40, 9),
        lambda payload: varint_lists.read_itemsets(payload, 0, 2**40, 3, 9),
    ],
)
def test_a_claimed_size_allocates_nothing(read):
    with pytest.raises(BadMessageError):
        read(pack_numbers(2**40) + bytes(20))
