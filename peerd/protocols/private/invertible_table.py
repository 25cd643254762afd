"""An invertible Bloom lookup table (Goodrich and Mitzenmacher) of counted keys. The sites' tables can be summed.

Each key goes into one cell of each quarter. A cell holds the sum of its keys' counts, and the keys as summed fragments.
Peeling decodes it: a cell with one key yields that key, and removing the key from its other cells exposes more.
"""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from peerd.kernels.arrays import I64, U8, U32, U64
from peerd.kernels.parallel import checkpoint
from peerd.protocols.private import name_fragments

QUARTERS = 4
# Peeling needs 1.3 cells a key, and more than that in a small table.
_CELLS_PER_KEY = 1.42
_SPARE_CELLS = 48


def hash_to_cells(keys: U64, step: int, size: int) -> I64:
    """Four rows of places below `size`, with a column for each key. Each step of a round has its own hash."""
    blocks = np.zeros((len(keys), 2), "<u8")
    blocks[:, 0] = keys
    # AES is only a quick, even hash here: its key is no secret.
    hashed = Cipher(algorithms.AES(step.to_bytes(16, "little")), modes.ECB()).encryptor().update(blocks.tobytes())
    return np.frombuffer(hashed, "<u4").reshape(-1, QUARTERS).T.astype(np.int64, order="C") * size >> 32


def cells_for(keys: float) -> int:
    return QUARTERS * int((_CELLS_PER_KEY * keys + _SPARE_CELLS) / QUARTERS)


def widths_of(mass: int) -> U8:
    """A column of the rows' widths, when all counts add up to `mass`."""
    return np.array([[0]] + [[name_fragments.FIELD_BITS]] * name_fragments.FIELDS, np.uint8) + np.uint8(
        mass.bit_length()
    )


def build(keys: U64, counts: U32, step: int, size: int) -> U64:
    """The table, with a column for each cell."""
    table = np.zeros((1 + name_fragments.FIELDS, size), np.uint64)
    _enter(np.add, table, keys, counts.astype(np.uint64), step)
    return table


def peel(table: U64, step: int) -> tuple[U64, U64] | None:
    """The keys in ascending order and their counts, or None if the table is too full. It empties the table."""
    found_keys, found_counts = [np.empty(0, np.uint64)], [np.empty(0, np.uint64)]
    changed, room = np.flatnonzero(table[0]), table.shape[1]
    # A sound table holds no more keys than cells, but a damaged one might yield keys for ever.
    while len(changed) and room >= 0:
        checkpoint()
        cells = table.take(changed, axis=1)
        octets, alone = name_fragments.recover(cells[1:], cells[0])
        keys, first = np.unique(np.ascontiguousarray(octets[alone, :8]).view("<u8").ravel(), return_index=True)
        found_keys.append(keys)
        found_counts.append(cells[0][alone][first])
        touched = np.zeros(table.shape[1], bool)
        touched[_enter(np.subtract, table, keys, found_counts[-1], step)] = True
        changed, room = np.flatnonzero(touched & (table[0] > 0)), room - len(keys)
    keys, first = np.unique(np.concatenate(found_keys), return_index=True)
    return None if table.any() else (keys, np.concatenate(found_counts)[first])


def _enter(operation: np.ufunc, table: U64, keys: U64, counts: U64, step: int) -> I64:
    """Returns the cells that changed."""
    quarter = table.shape[1] // QUARTERS
    places = hash_to_cells(keys, step, quarter) + np.arange(QUARTERS)[:, None] * quarter
    octets = np.zeros((len(keys), name_fragments.FRAGMENT_BYTES), np.uint8)
    octets[:, :8] = keys.astype("<u8").view(np.uint8).reshape(-1, 8)
    for row, amounts in zip(table, [counts, *(name_fragments.fields_of(octets) * counts)], strict=True):
        for cells in places:
            operation.at(row, cells, amounts)
        checkpoint()
    return places
