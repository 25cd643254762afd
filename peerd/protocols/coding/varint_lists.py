"""Lists on the wire: counts, flags and names, each checked as it is read."""

from collections.abc import Sequence

import numpy as np

from peerd import limits
from peerd.kernels import varint_lists
from peerd.kernels.arrays import I64, U32, Flags
from peerd.protocols.coding.payload import Reader, pack_numbers


def pack_counts(counts: U32 | I64, min_count: int = 0) -> bytes:
    """A varint each, of its excess over `min_count`. The reader knows how many there are."""
    return varint_lists.pack_counts(counts.astype(np.uint32, order="C", copy=False), min_count) if len(counts) else b""


def read_counts(reader: Reader, size: int, max_count: int, min_count: int = 0) -> U32:
    counts, reader.at = varint_lists.read_counts(reader.payload, reader.at, size, min_count, max_count)
    return counts


def pack_flags(flags: Flags) -> bytes:
    return np.packbits(flags).tobytes()


def read_flags(reader: Reader, size: int) -> Flags:
    return np.unpackbits(np.frombuffer(reader.take(-(-size // 8)), np.uint8), count=size).view(bool)


def pack_size(size: int) -> bytes:
    """The length of a payload's first list. An empty list takes no bytes."""
    return pack_numbers(size) if size else b""


def read_size(reader: Reader) -> int:
    return reader.number(reader.left) if reader.left else 0


def pack_names(names: Sequence[str]) -> bytes:
    """The names must be sorted."""
    return pack_size(len(names)) + varint_lists.pack_names(names)


def read_names(reader: Reader) -> list[str]:
    size = read_size(reader)
    names, reader.at = varint_lists.read_names(reader.payload, reader.at, size, limits.MAX_ITEM_BYTES)
    return names
