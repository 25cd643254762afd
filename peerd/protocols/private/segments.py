"""Recovers a few bytes from the sum of their copies, and proves that the copies were all alike.

A site contributes a piece once for each basket behind it, so the sum says nothing of how many sites hold it. A piece
is three 24-bit limbs and a seal, the sum of their squares. Dividing the sums by the number of copies gives the mean
limbs and the mean seal. The mean of squares exceeds the square of the mean unless all are equal, so the mean seal fits
the mean limbs only if every copy was the same piece.
"""

import numpy as np

from peerd.kernels.arrays import U8, U64, Flags

PIECE_BYTES = 9
FIELDS = 5
"""The limbs, and the seal in two halves."""
FIELD_BITS = 25
"""For one copy. A sum needs the bits of the number of copies too."""

_LIMBS = 3


def fields_of(pieces: U8) -> U64:
    """From a row of bytes for each piece, a row for each field."""
    padded = np.zeros((_LIMBS, len(pieces), 8), np.uint8)
    padded[:, :, :3] = segments.reshape(-1, _LIMBS, 3).transpose(1, 0, 2)
    return _sealed(padded.view("<u8")[:, :, 0])


def recover(sums: U64, copies: U64) -> tuple[U8, Flags]:
    """The mean pieces, and whether each is the only one in its sum."""
    means: U64 = sums[:_LIMBS] // np.maximum(copies, 1) & np.uint64(2**24 - 1)
    alike = (_sealed(means) * copies == sums).all(axis=0) & (copies > 0)
    octets = np.ascontiguousarray(means.T, "<u8").view(np.uint8).reshape(-1, _LIMBS, 8)
    return octets[:, :, :3].reshape(-1, PIECE_BYTES), alike


def _sealed(limbs: U64) -> U64:
    seal = (limbs * limbs).sum(axis=0)
    return np.vstack([limbs, seal & (1 << FIELD_BITS) - 1, seal >> FIELD_BITS])
