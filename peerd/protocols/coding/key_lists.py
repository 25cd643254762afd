"""How the papers' protocols send a level's keys: names or whole itemsets, front-coded, then their counts as varints."""

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels import varint_lists
from peerd.protocols.coding.payload import Reader
from peerd.protocols.coding.varint_lists import pack_counts, pack_names, pack_size, read_counts, read_names, read_size
from peerd.protocols.core.level import ItemsetLevel, Keys, LocalLevel, Supports


def pack_keys(level: LocalLevel, keys: Keys) -> bytes:
    if not isinstance(level, ItemsetLevel):
        return pack_names(keys.tolist())
    return pack_size(len(keys)) + varint_lists.pack_itemsets(level.candidates.itemsets(keys)) if len(keys) else b""


def read_keys(level: LocalLevel, reader: Reader) -> Keys:
    if not isinstance(level, ItemsetLevel):
        return np.array(read_names(reader), object)
    size = read_size(reader)
    if not size:
        return np.empty(0, np.int64)
    if size > len(level.candidates):
        raise BadMessageError("it lists more itemsets than there are candidates")
    itemsets, reader.at = varint_lists.read_itemsets(reader.payload, reader.at, size, level.length, len(level.names))
    return level.candidates.positions(itemsets)


def pack_supports(level: LocalLevel, supports: Supports, min_count: int = 0) -> bytes:
    return pack_keys(level, supports.keys) + pack_counts(supports.counts, min_count)


def read_supports(level: LocalLevel, reader: Reader, max_count: int, min_count: int = 0) -> Supports:
    keys = read_keys(level, reader)
    return Supports(keys, read_counts(reader, len(keys), max_count, min_count))
