"""Baskets as the batches that Control.Ingest carries and the store keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows, offsets_of
from peerd.packing.arrays import pack_arrays, unpack_arrays

_BATCH_ITEMS = 1 << 20
_BATCH_BASKETS = 1 << 18


@dataclass(frozen=True, eq=False)
class Batch:
    """Lengths and items are as narrow as they travelled."""

    lengths: NDArray[Any]
    items: NDArray[Any]
    times: I64 | None

    def __len__(self) -> int:
        return len(self.lengths)


def rows_of(batches: Sequence[Batch]) -> Rows:
    if not batches:
        return Rows.of([])
    lengths = np.concatenate([batch.lengths for batch in batches])
    return Rows(offsets_of(lengths), np.concatenate([batch.items for batch in batches], dtype=np.uint32))


def pack_batches(baskets: Baskets) -> Iterator[bytes]:
    offsets = baskets.rows.offsets
    start = 0
    while start < len(baskets):
        full = int(np.searchsorted(offsets, offsets[start] + _BATCH_ITEMS))
        stop = min(full, start + _BATCH_BASKETS, len(baskets))
        part = baskets.slice(start, stop)
        times = [] if part.times is None else [part.times.astype(np.uint64)]
        yield pack_arrays([part.rows.lengths(), part.rows.values, *times])
        start = stop


def unpack_batch(packed: bytes) -> Batch:
    """Checks the shape. Whether the items are in the vocabulary is for the caller to check."""
    arrays = unpack_arrays(packed)
    if len(arrays) not in (2, 3):
        raise BadMessageError("a batch must have lengths, items and perhaps times")
    lengths, items, *times = arrays
    if max(lengths.itemsize, items.itemsize) > 4:
        raise BadMessageError("a batch's lengths and items must fit 32 bits")
    if not len(lengths) or lengths.sum(dtype=np.int64) != len(items) or (times and len(times[0]) != len(lengths)):
        raise BadMessageError("a batch's lengths, items and times do not agree")
    return Batch(lengths, items, times[0].astype(np.int64) if times else None)
