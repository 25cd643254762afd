"""Moves values between Arrow and NumPy.

This goes through buffers, since pyarrow's own conversions import pandas, which takes longer than most reads.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.arrays import Flags
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts

Array = np.ndarray[Any, Any]
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)


def _bitmap(flags: Flags | None) -> Any:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def arrow_numbers(numbers: Array, valid: Flags | None = None) -> Any:
    values = _bitmap(numbers) if numbers.dtype == bool else pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [_bitmap(valid), values])


def arrow_texts(texts: Texts) -> Any:
    buffers = [None, pa.py_buffer(texts.offsets), pa.py_buffer(texts.data)]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def numpy_flags(array: Any) -> Flags:
    """Null is false."""
    return np.asarray(numpy_numbers(array.cast(pa.uint8()), np.uint8), bool)


def numpy_numbers(array: Any, dtype: Any, missing: Any = 0) -> Array:
    if not len(array):
        return np.empty(0, dtype)
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    numbers = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    return np.where(numpy_flags(array.is_valid()), numbers, missing) if array.null_count else numbers


def numpy_texts(array: Any) -> Texts:
    """Null is empty."""
    if not len(array):
        return Texts.of([])
    if array.null_count:
        array = pc.coalesce(array.cast(pa.large_string()), arrow_texts(Texts.of([""]))[0])
    array = array.cast(pa.large_string())
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int64, array.offset + len(array) + 1)[array.offset :]
    return Texts(ends, np.frombuffer(data or b"", np.uint8))


def is_list(kind: Any) -> bool:
    tests = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    return any(test(kind) for test in (*tests, pa.types.is_list_view, pa.types.is_large_list_view))


def is_text(kind: Any) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def is_number(kind: Any) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def is_time(kind: Any) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def without_dictionary(array: Any) -> Any:
    """Decodes a dictionary array. Text becomes large_string, the one string type that every Arrow function takes."""
    if pa.types.is_dictionary(array.type):
        return without_dictionary(array.dictionary).take(array.indices)
    kind = pa.large_string() if is_text(array.type) else _without_views(array.type)
    return array if kind == array.type else array.cast(kind)


def _without_views(kind: Any) -> Any:
    """Polars holds text and bytes as views, also inside lists and structs, and Arrow cannot pick rows from those."""
    if pa.types.is_struct(kind):
        return pa.struct([part.with_type(_without_views(part.type)) for part in kind])
    if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        entry = kind.value_field.with_type(_without_views(kind.value_type))
        return pa.large_list(entry) if pa.types.is_large_list(kind) else pa.list_(entry, kind.list_size)
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def bytes_of(array: Any) -> int:
    try:
        return int(array.nbytes)
    except pa.ArrowTypeError:
        # Older releases cannot tell how much of its buffers a slice of views takes.
        return int(array.get_total_buffer_size())


def cells_of(array: Any, column: str) -> Cells:
    """Dictionary-encodes a column as text, converting each distinct value once."""
    kind = array.type
    uuid = "uuid" in (getattr(kind, "type_name", ""), getattr(kind, "extension_name", "").removeprefix("arrow."))
    array = array.storage if isinstance(kind, pa.BaseExtensionType) else array
    if pa.types.is_null(kind) or array.null_count == len(array):
        return Cells(np.zeros(len(array), np.uint32), Texts.of([""]))
    vocabulary = parse.Vocabulary()
    try:
        if pa.types.is_dictionary(array.type) and len(array.dictionary) > len(array):
            array = without_dictionary(array)
        if is_text(array.type):
            codes = numpy_texts(array).encode(vocabulary)
        else:
            coded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
            texts = _uuid_texts(coded.dictionary) if uuid else _texts_of(coded.dictionary)
            if pa.types.is_integer(array.type):
                # Distinct integers have distinct texts, so ids need no second hash table.
                codes = (numpy_numbers(coded.indices, np.int32, -1) + 1).astype(np.uint32)
                return Cells(codes, Texts(np.append(0, texts.offsets), texts.data))
            known = np.append(texts.encode(vocabulary), np.uint32(0))
            codes = known[numpy_numbers(coded.indices, np.int64, len(texts))]
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(f"the column {column!r} holds {kind}, which is neither text nor a number") from None
    return Cells(codes, Texts.from_vocabulary(vocabulary))


def _texts_of(values: Any) -> Texts:
    if not pa.types.is_floating(values.type):
        return numpy_texts(values.cast(pa.large_string()))
    # pandas turns an integer column with missing values into floats: read 17850.0 as 17850, and NaN as missing.
    numbers = numpy_numbers(values, np.float64, np.nan)
    whole = (np.abs(numbers) < 2**63) & (numbers == np.floor(numbers))
    as_whole = arrow_numbers(np.where(whole, numbers, 0).astype(np.int64), ~np.isnan(numbers)).cast(pa.string())
    return numpy_texts(pc.if_else(arrow_numbers(whole | np.isnan(numbers)), as_whole, values.cast(pa.string())))


def _uuid_texts(values: Any) -> Texts:
    fixed = values.cast(pa.binary(16))
    raw = np.frombuffer(fixed.buffers()[1], np.uint8)[16 * fixed.offset :][: 16 * len(fixed)]
    digits = _HEX[np.stack([raw >> 4, raw & 15], axis=1)].reshape(-1, 32)
    return Texts(np.arange(len(fixed) + 1) * 36, np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).ravel())
