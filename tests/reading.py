"""Reads sources into plain Python values, checking the invariants of `Baskets`."""

from collections import namedtuple
from itertools import repeat

import pytest

from peerd.errors import InputError
from peerd.readers.options import ReadOptions
from peerd.readers.read import read

LONG = {"basket_column": "id", "item_column": "item"}


def sets_of(baskets):
    rows = baskets.rows.tolist()
    assert len(set(baskets.names)) == len(baskets.names)
    assert all(baskets.names)
    assert all(len(set(row)) == len(row) for row in rows)
    assert baskets.rows.offsets[0] == 0 and baskets.rows.offsets[-1] == len(baskets.rows.values)
    return [{baskets.names[item] for item in row} for row in rows]


def reading_of(source, **options):
    return read(source, ReadOptions(**options))


def read_sets(source, **options):
    return sets_of(reading_of(source, **options).baskets)


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        reading_of(source, **options)
    return str(caught.value)


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


Record = namedtuple("Record", "id time customer columns items")


def records_of(baskets):
    """Every field of each basket. An item is its name, its label and its amount."""
    sets_of(baskets)
    amounts = repeat(None) if baskets.amounts is None else iter(baskets.amounts.tolist())
    return [
        Record(
            None if baskets.ids is None else baskets.ids[at],
            None if baskets.times is None else int(baskets.times[at]),
            None if baskets.customers is None else baskets.customers.text(at),
            tuple((name, cells.text(at)) for name, cells in baskets.columns.items()),
            frozenset((baskets.names[item], baskets.labels.get(baskets.names[item]), next(amounts)) for item in row),
        )
        for at, row in enumerate(baskets.rows.tolist())
    ]
