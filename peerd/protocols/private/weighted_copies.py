"""Recovers a 32-bit limb from a sum of its copies, each multiplied by a uniform weight modulo 2**64.

A sum of uniform weights is uniform, so it shows neither which sites gave a copy nor how many did.
"""

import numpy as np

from peerd.kernels.arrays import U64, Flags

_ONE = np.uint64(1)


def recover(weighted: U64, weights: U64) -> tuple[U64, Flags]:
    """The limbs, and whether each sum is of one limb only. Either answer is wrong about once in 2**32 sums."""
    lowest_bit = np.maximum(weights & (~weights + _ONE), _ONE)
    odd = weights // lowest_bit
    # Newton's iteration doubles the bits of the inverse that are right, from 3 to 48.
    inverse = odd.copy()
    for _ in range(4):
        inverse *= np.uint64(2) - odd * inverse
    limbs = weighted // lowest_bit * inverse & np.uint64(2**32 - 1)
    return limbs, (limbs * weights == weighted) & (weights << np.uint64(31) != 0)
