"""Reads sources into plain Python values, checking the invariants of `Baskets`."""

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
