# peerd: tiered
"""Loops over rows of numbers held as offsets and values."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memmove
from libcpp.algorithm cimport sort

from runtime cimport spend

import numpy as np

cdef enum:
    SHORT_ROW = 64
    BLOCK = 16


ctypedef fused element:
    uint8_t
    uint32_t
    int64_t


def gather(const element[::1] values, const int64_t[::1] starts, const int64_t[::1] offsets):
    gathered = np.empty(offsets[starts.shape[0]], np.asarray(values).dtype)
    cdef element[::1] out = gathered
    cdef Py_ssize_t row
    cdef int64_t length
    with nogil:
        for row in range(starts.shape[0]):
            length = offsets[row + 1] - offsets[row]
            if length:
                memcpy(&out[offsets[row]], &values[starts[row]], length * sizeof(element))
    return gathered


def tally(const uint32_t[::1] values, size_t size):
    tallies = np.zeros(size, np.uint32)
    cdef uint32_t[::1] counts = tallies
    cdef Py_ssize_t at
    with nogil:
        for at in range(values.shape[0]):
            counts[values[at]] += 1
    return tallies


cdef inline void sort_short(uint32_t* row, size_t length, uint32_t* out) noexcept nogil:
    """Places each of these distinct values by counting the smaller ones: no branch to mispredict."""
    cdef uint32_t smaller[BLOCK]
    cdef size_t first = 0, at, slot
    while first < length:
        for slot in range(BLOCK):
            smaller[slot] = 0
        for at in range(length):
            for slot in range(BLOCK):
                smaller[slot] += row[at] < row[first + slot]
        for slot in range(min(<size_t>BLOCK, length - first)):
            out[smaller[slot]] = row[first + slot]
        first += BLOCK


def recode(
    const int64_t[::1] offsets, const uint32_t[::1] values, const uint32_t[::1] codes, size_t shortest,
    Py_ssize_t start, Py_ssize_t stop, int64_t[::1] new_offsets, uint32_t[::1] new_values,
):
    """Recodes rows start..stop into the place where they began. Returns how many rows stayed."""
    cdef uint32_t short_row[SHORT_ROW + BLOCK]
    cdef uint32_t* kept
    cdef uint32_t code
    cdef int64_t at, end = offsets[start], spent = 0
    cdef size_t length
    cdef Py_ssize_t row, rows = 0
    for at in range(SHORT_ROW + BLOCK):
        short_row[at] = 0
    with nogil:
        for row in range(start, stop):
            kept = &short_row[0] if offsets[row + 1] - offsets[row] <= SHORT_ROW else &new_values[end]
            length = 0
            for at in range(offsets[row], offsets[row + 1]):
                code = codes[values[at]]
                kept[length] = code
                length += code != UINT32_MAX
            if length < shortest:
                continue
            if kept != short_row:
                sort(kept, kept + length)
            elif length:
                sort_short(kept, length, &new_values[end])
            end += length
            rows += 1
            new_offsets[start + rows] = end
            spend(&spent, 4 * length)
    return rows


def close_gaps(const int64_t[::1] offsets, list starts, list kept, int64_t[::1] new_offsets, uint32_t[::1] new_values):
    """Joins the pieces that `recode` left apart. Returns the number of rows."""
    cdef Py_ssize_t start, count, row, rows = 0
    cdef int64_t gap, length
    new_offsets[0] = 0
    for start, count in zip(starts, kept):
        if count == 0:
            continue
        with nogil:
            gap = offsets[start] - new_offsets[rows]
            length = new_offsets[start + count] - offsets[start]
            if gap and length:
                memmove(&new_values[new_offsets[rows]], &new_values[offsets[start]], length * sizeof(uint32_t))
            for row in range(1, count + 1):
                new_offsets[rows + row] = new_offsets[start + row] - gap
            rows += count
    return rows
