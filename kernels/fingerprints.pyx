"""Hashes baskets by what they hold, so that the same ones are known again in any order and under any numbering."""

from libc.stdint cimport int64_t, uint32_t, uint64_t

from runtime cimport spend

import numpy as np

from peerd.errors import BadMessageError


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    """SplitMix64's output step. Without it, moving an item between baskets would leave the sum of hashes unchanged."""
    value += 0x9E3779B97F4A7C15ULL
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9ULL
    value = (value ^ (value >> 27)) * 0x94D049BB133111EBULL
    return value ^ (value >> 31)


def hash_baskets(const int64_t[::1] offsets, const uint32_t[::1] values, const uint64_t[::1] name_hashes):
    """Also the check on baskets from outside: each item must be a known name, and occur once in its basket."""
    cdef Py_ssize_t row, rows = offsets.shape[0] - 1
    hashed = np.empty(rows, np.uint64)
    cdef uint64_t[::1] hashes = hashed
    cdef uint32_t[::1] last_row = np.zeros(name_hashes.shape[0], np.uint32)
    cdef int64_t at, spent = 0
    cdef uint64_t total
    cdef uint32_t item
    with nogil:
        for row in range(rows):
            total = 0
            for at in range(offsets[row], offsets[row + 1]):
                item = values[at]
                if item >= name_hashes.shape[0] or last_row[item] == row + 1:
                    with gil:
                        raise BadMessageError("a basket holds an item twice, or one that is not in the vocabulary")
                last_row[item] = <uint32_t>(row + 1)
                total += name_hashes[item]
            hashes[row] = scramble(total)
            spend(&spent, 2 + offsets[row + 1] - offsets[row])
    return hashed
