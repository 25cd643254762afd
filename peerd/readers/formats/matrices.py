"""Baskets from a matrix with a column per item: NumPy, SciPy or a one-hot pandas data frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels import layouts
from peerd.kernels.arrays import U32
from peerd.kernels.parallel import map_tasks
from peerd.mining.baskets import Baskets
from peerd.mining.renaming import renamed
from peerd.mining.rows import Rows, offsets_of
from peerd.readers.items.names import clean_names, column_name
from peerd.readers.table.header import unknown_layout

Matrix = np.ndarray[Any, Any]
_CELLS_PER_TASK = 1 << 20


def group_by_row(row_ids: U32, values: U32, count: int) -> Rows:
    """A stable counting sort: row r of the result holds the values whose row id is r."""
    offsets = offsets_of(Rows(np.array([0, len(row_ids)]), row_ids).value_counts(count))
    ordered = np.empty(len(values), np.uint32)
    layouts.scatter(row_ids, values, offsets[:-1].copy(), ordered)
    return Rows(offsets, ordered)


def _row_ids(rows: Rows) -> U32:
    return np.repeat(np.arange(len(rows), dtype=np.uint32), rows.lengths())


def transposed(rows: Rows, width: int) -> Rows:
    return group_by_row(rows.values, _row_ids(rows), width)


def positive_columns(matrix: Matrix, strict_columns: Sequence[str] | None = None) -> Rows:
    """The columns above 0 in each row. If `strict_columns` names the columns, only 1 and 0 are accepted."""
    height, width = matrix.shape
    step = max(1, _CELLS_PER_TASK // max(width, 1))
    starts = range(0, height, step)

    def mask_from(start: int) -> Matrix:
        block = matrix[start : start + step]
        if block.dtype.itemsize == 1 and block.view(np.uint8).max(initial=0) <= 1:
            return np.ascontiguousarray(block).view(bool)
        if strict_columns is not None:
            _check_binary(block, strict_columns)
        return np.ascontiguousarray(block > 0)

    # Counting first lets each block write straight into its slice of the output.
    ends = offsets_of(np.array(map_tasks(lambda start: np.count_nonzero(mask_from(start)), starts), np.int64))
    lengths, indices = np.empty(height, np.uint32), np.empty(ends[-1], np.uint32)

    def fill(block: int) -> None:
        rows = slice(starts[block], starts[block] + step)
        layouts.nonzero_columns(
            mask_from(rows.start).view(np.uint8), lengths[rows], indices[ends[block] : ends[block + 1]]
        )

    map_tasks(fill, range(len(starts)))
    return Rows(offsets_of(lengths), indices)


def _check_binary(numbers: Matrix, columns: Sequence[str]) -> None:
    if numbers.dtype != bool and (other := (numbers != 1) & ((numbers > 0) | (numbers < 0))).any():
        raise unknown_layout(columns, f"a cell holds {numbers[other][0]}, which is not 1 or 0, so ")


def is_one_hot_frame(frame: Any) -> bool:
    """Whether this is a pandas data frame of one numeric type, or a sparse one that is filled with 0 or NaN."""
    if not hasattr(frame, "iloc") or frame.ndim != 2 or not frame.shape[1]:
        return False
    kinds = set(frame.dtypes)
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return len(kinds) == 1
    fills = [getattr(kind, "fill_value", None) for kind in kinds]
    absent = all(isinstance(fill, int | float | np.generic) and (not fill or fill != fill) for fill in fills)
    return absent and all(kind.subtype.kind in "biuf" for kind in kinds)


def baskets_of_matrix(matrix: Any, item_names: Sequence[object] | None, any_quantity: bool) -> Baskets:
    height, width = matrix.shape
    labels = getattr(matrix, "columns", range(width)) if item_names is None else item_names
    is_numbered = isinstance(labels, range)
    names = list(map(str, labels)) if is_numbered else clean_names(list(map(column_name, labels)))
    if len(names) != width:
        raise InputError(f"item_names has {len(names):,} names, and the matrix has {width:,} columns")
    if not is_numbered and "" in names:
        raise InputError(f"column {names.index('') + 1} has no name")
    strict_columns = None if any_quantity else names
    if hasattr(matrix, "tocsr"):
        rows = _rows_of_sparse(matrix.tocsr())
    elif hasattr(matrix, "iloc") and hasattr(matrix.dtypes.iloc[0], "fill_value"):
        rows = transposed(_columns_of_sparse_frame(matrix, strict_columns), height)
    elif (
        dense := np.asarray(matrix.filled(0) if type(matrix).__name__ == "MaskedArray" else matrix)
    ).flags.f_contiguous and height > 1:
        rows = transposed(positive_columns(dense.T, strict_columns), height)
    else:
        rows = positive_columns(dense, strict_columns)
    if is_numbered or len(set(names)) == width:
        return Baskets(rows, names)
    return Baskets(*renamed(Rows(rows.offsets, rows.values.copy()), names))


def _rows_of_sparse(matrix: Any) -> Rows:
    try:
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"the sparse matrix is damaged: {error}") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    rows = Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, order="C", copy=False).view(np.uint32))
    present = matrix.data if matrix.dtype == bool else matrix.data > 0
    return rows if present.all() else Rows(offsets_of(present)[rows.offsets], rows.values[present])


def _columns_of_sparse_frame(frame: Any, strict_columns: Sequence[str] | None) -> Rows:
    columns = []
    for _, column in frame.items():
        if strict_columns is not None:
            _check_binary(column.array.sp_values, strict_columns)
        columns.append(column.array.sp_index.to_int_index().indices[column.array.sp_values > 0])
    return Rows(offsets_of(np.array(list(map(len, columns)))), np.concatenate(columns).astype(np.uint32))
