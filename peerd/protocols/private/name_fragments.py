"""Recovers a 9-byte fragment of a name or key from the sum of its copies, and checks that the copies were all equal.

A site contributes a fragment once for each basket behind it, so the sum says nothing of how many sites hold it. A
fragment is sent as three 24-bit limbs and the sum of their squares. Dividing the sums by the number of copies gives
their means. The mean of squares equals the square of the mean only at zero variance, when every copy is the same.
"""

import numpy as np

from peerd.kernels.arrays import U8, U64, Flags

FRAGMENT_BYTES = 9
FIELDS = 5
"""The limbs, and the sum of squares in two halves."""
FIELD_BITS = 25
"""For one copy. A sum needs the bits of the number of copies too."""

_LIMBS = 3


def fields_of(fragments: U8) -> U64:
    """From a row of bytes for each fragment, a row for each field."""
    padded = np.zeros((_LIMBS, len(fragments), 8), np.uint8)
    padded[:, :, :3] = fragments.reshape(-1, _LIMBS, 3).transpose(1, 0, 2)
    return _with_squares(padded.view("<u8")[:, :, 0])


def recover(sums: U64, copies: U64) -> tuple[U8, Flags]:
    """The mean fragments, and whether each is the only one in its sum."""
    means: U64 = sums[:_LIMBS] // np.maximum(copies, 1) & np.uint64(2**24 - 1)
    alike = (_with_squares(means) * copies == sums).all(axis=0) & (copies > 0)
    octets = np.ascontiguousarray(means.T, "<u8").view(np.uint8).reshape(-1, _LIMBS, 8)
    return octets[:, :, :3].reshape(-1, FRAGMENT_BYTES), alike


def _with_squares(limbs: U64) -> U64:
    squares = (limbs * limbs).sum(axis=0)
    return np.vstack([limbs, squares & (1 << FIELD_BITS) - 1, squares >> FIELD_BITS])
