"""The "arrays" of control.proto: unsigned integers, each array in the narrowest width that holds it."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerd.errors import BadMessageError

_HEAD = struct.Struct("<BQ")


def pack_arrays(arrays: Iterable[NDArray[Any]]) -> bytes:
    pieces: list[bytes | memoryview] = []
    for array in arrays:
        width = np.min_scalar_type(int(array.max(initial=0))).itemsize
        pieces += [_HEAD.pack(width, len(array)), array.astype(f"<u{width}", order="C", copy=False).data]
    return b"".join(pieces)


def unpack_arrays(packed: bytes) -> list[NDArray[Any]]:
    """Views of `packed`, still narrow."""
    arrays = []
    at = 0
    while at < len(packed):
        width, count = _HEAD.unpack_from(packed, at) if at + _HEAD.size <= len(packed) else (0, 0)
        at += _HEAD.size
        if width not in (1, 2, 4, 8) or at + width * count > len(packed):
            raise BadMessageError("an array is cut short, or has no valid width")
        arrays.append(np.frombuffer(packed, f"<u{width}", count, at))
        at += width * count
    return arrays
