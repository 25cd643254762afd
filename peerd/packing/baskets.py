"""Baskets in blocks, and a block as named columns of bytes. Ingests, segments and spill files all have this form."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64
from peerd.mining.baskets import Baskets
from peerd.mining.cells import Cells
from peerd.mining.rows import Rows, offsets_of
from peerd.mining.texts import Texts
from peerd.packing.arrays import pack_arrays, unpack_arrays

BLOCK_BASKETS = 1 << 18
BLOCK_ENTRIES = 1 << 21
KEPT_PREFIX = "kept:"


def split_blocks(baskets: Baskets) -> Iterator[Baskets]:
    """Each block is compacted."""
    offsets, start = baskets.rows.offsets, 0
    while start < len(baskets):
        full = int(np.searchsorted(offsets, offsets[start] + BLOCK_ENTRIES))
        stop = min(full, start + BLOCK_BASKETS, len(baskets))
        yield compacted(baskets.slice(start, stop))
        start = stop


def compacted(baskets: Baskets) -> Baskets:
    """Without the names, labels, customers and cells that none of these baskets has."""
    rows, names, used = baskets.rows, baskets.names, baskets.item_counts() > 0
    if not used.all():
        rows = Rows(rows.offsets, (np.cumsum(used, dtype=np.uint32) - np.uint32(1))[rows.values])
        names = [names[position] for position in np.flatnonzero(used).tolist()]
    return replace(
        baskets,
        rows=rows,
        names=names,
        labels={name: baskets.labels[name] for name in names if name in baskets.labels} if baskets.labels else {},
        customers=baskets.customers and baskets.customers.compacted(),
        columns={name: cells.compacted() for name, cells in baskets.columns.items()},
    )


def pack_columns(baskets: Baskets) -> dict[str, bytes]:
    """protos/peerd/wire/v1/datasets.proto describes the columns."""
    columns: dict[str, list[NDArray[Any]]] = {
        "names": _of_texts(Texts.of(baskets.names)),
        "items": [baskets.rows.lengths(), baskets.rows.values],
    }
    if baskets.labels:
        columns["labels"] = _of_texts(Texts.of([baskets.labels.get(name, "") for name in baskets.names]))
    if baskets.times is not None:
        columns["times"] = [np.diff(baskets.times, prepend=0).astype(np.uint64)]
    if baskets.ids is not None:
        columns["ids"] = _of_texts(baskets.ids)
    if baskets.amounts is not None:
        columns["amounts"] = [baskets.amounts.astype(np.uint64)]
    encoded = {"customers": baskets.customers, **{KEPT_PREFIX + name: cells for name, cells in baskets.columns.items()}}
    columns |= {name: [cells.codes, *_of_texts(cells.texts)] for name, cells in encoded.items() if cells}
    return {name: pack_arrays(arrays) for name, arrays in columns.items()}


def unpack_columns(columns: Mapping[str, bytes]) -> Baskets:
    """Checks every shape. Whether the items are among the names, once a basket, is for the caller to check."""
    known = {"names", "items", "labels", "times", "ids", "amounts", "customers"}
    if not {"names", "items"} <= columns.keys() or any(
        not name.startswith(KEPT_PREFIX) for name in columns.keys() - known
    ):
        raise BadMessageError("a block lacks its names or items, or has a column of no known kind")
    lengths, values = _arrays(columns["items"], 2, widest=4)
    rows, names = Rows(offsets_of(lengths), values.astype(np.uint32)), unpack_texts(columns["names"]).tolist()
    _check_size(len(values), rows.offsets[-1])
    kept = {name.removeprefix(KEPT_PREFIX): packed for name, packed in columns.items() if name.startswith(KEPT_PREFIX)}
    return Baskets(
        rows,
        names,
        unpack_times(columns["times"], len(rows)) if "times" in columns else None,
        _unpack_labels(columns["labels"], names) if "labels" in columns else {},
        unpack_texts(columns["ids"], len(rows)) if "ids" in columns else None,
        unpack_cells(columns["customers"], len(rows)) if "customers" in columns else None,
        {name: unpack_cells(kept[name], len(rows)) for name in sorted(kept)},
        _integers(columns["amounts"], len(values)) if "amounts" in columns else None,
    )


def unpack_times(packed: bytes, size: int) -> I64:
    return np.cumsum(_integers(packed, size))


def _unpack_labels(packed: bytes, names: list[str]) -> dict[str, str]:
    labels = unpack_texts(packed, len(names)).tolist()
    return {name: label for name, label in zip(names, labels, strict=True) if label}


def pack_texts(texts: Texts) -> bytes:
    return pack_arrays(_of_texts(texts))


def unpack_texts(packed: bytes, size: int | None = None) -> Texts:
    texts = _texts(*_arrays(packed, 2, widest=4))
    _check_size(len(texts), len(texts) if size is None else size)
    return texts


def unpack_cells(packed: bytes, size: int) -> Cells:
    codes, *rest = _arrays(packed, 3, widest=4)
    texts = _texts(*rest)
    _check_size(len(codes), size)
    if codes.max(initial=0) >= len(texts) or texts.offsets[1]:
        raise BadMessageError("a column's codes point past its texts, or its first text is not empty")
    return Cells(codes.astype(np.uint32), texts)


def _of_texts(texts: Texts) -> list[NDArray[Any]]:
    return [np.diff(texts.offsets), texts.slice(0, len(texts)).data]


def _texts(lengths: NDArray[Any], data: NDArray[Any]) -> Texts:
    texts = Texts(offsets_of(lengths), data.astype(np.uint8))
    _check_size(len(data), texts.offsets[-1])
    return texts


def _integers(packed: bytes, size: int) -> I64:
    [values] = _arrays(packed, 1, widest=8)
    _check_size(len(values), size)
    return values.astype(np.int64)


def _arrays(packed: bytes, count: int, widest: int) -> list[NDArray[Any]]:
    arrays = unpack_arrays(packed)
    if len(arrays) != count or any(array.itemsize > widest for array in arrays):
        raise BadMessageError("a column has other arrays than its kind does")
    return arrays


def _check_size(size: int, expected: int) -> None:
    if size != expected:
        raise BadMessageError("a block's columns differ in length")
