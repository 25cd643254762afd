"""Columns as Arrow batches, without copying them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from peerd.mining.rows import offsets_of
from peerd.mining.tree.expand import ItemLists, id_type
from peerd.results.columns import Columns


def _array(values: np.ndarray) -> pa.Array:
    # pa.array would import pandas, if it is installed, which takes longer than most jobs.
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


class ArrowBatches:
    """Item lists are dictionary-encoded: a name is stored once, however many rows have it."""

    def __init__(self, names: Sequence[str]) -> None:
        encoded = [name.encode() for name in names]
        offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded))).astype(np.int32)
        self._names = pa.StringArray.from_buffers(len(names), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))
        self._id_type = id_type(len(names))

    def __call__(self, columns: Columns) -> pa.RecordBatch:
        arrays = [self._lists(each) if isinstance(each, ItemLists) else _array(each) for each in columns.values()]
        return pa.RecordBatch.from_arrays(arrays, list(columns))

    def _lists(self, lists: ItemLists) -> pa.Array:
        ids = _array(lists.ids.astype(self._id_type, copy=False))
        items = pa.DictionaryArray.from_arrays(ids, self._names, safe=False)
        offsets = pa.py_buffer(lists.offsets)
        return pa.Array.from_buffers(pa.list_(items.type), len(lists), [None, offsets], children=[items])
