"""Short names for the array types that kernels take and return."""

from typing import Any

import numpy as np

U8 = np.ndarray[tuple[int, ...], np.dtype[np.uint8]]
U32 = np.ndarray[tuple[int, ...], np.dtype[np.uint32]]
U64 = np.ndarray[tuple[int, ...], np.dtype[np.uint64]]
I32 = np.ndarray[tuple[int, ...], np.dtype[np.int32]]
I64 = np.ndarray[tuple[int, ...], np.dtype[np.int64]]
F64 = np.ndarray[tuple[int, ...], np.dtype[np.float64]]
Flags = np.ndarray[tuple[int, ...], np.dtype[np.bool_]]
Ids = np.ndarray[tuple[int, ...], np.dtype[np.signedinteger[Any]]]
