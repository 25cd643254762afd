# peerd: tiered
"""Lays a site's baskets out as the database that the depth-first search starts from."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from projection cimport ROW_END, bitmap_words, bitmaps_are_cheaper, deliver_occurrences
from runtime cimport spend


def words_per_bitmap(size_t items, size_t rows, size_t entries):
    """The words in each item's tid bitmap, or 0 if occurrence lists are the cheaper layout."""
    return bitmap_words(rows) if bitmaps_are_cheaper(0, items, rows, entries) else 0


def fill_bitmaps(
    const int64_t[::1] offsets, const uint32_t[::1] values, const uint32_t[::1] codes,
    const int64_t[::1] row_groups, Py_ssize_t start, Py_ssize_t stop, uint64_t[:, ::1] bitmaps,
):
    """Fills words start..stop of every bitmap. Word w has the 64 rows from 64 * row_groups[w]."""
    cdef uint32_t items = bitmaps.shape[0]
    cdef vector[uint64_t] column = vector[uint64_t](items + 1)
    cdef Py_ssize_t word, item
    cdef int64_t row, first, at, spent = 0
    with nogil:
        for word in range(start, stop):
            first = 64 * row_groups[word]
            for row in range(first, min(first + 64, offsets.shape[0] - 1)):
                for at in range(offsets[row], offsets[row + 1]):
                    column[min(codes[values[at]], items)] |= <uint64_t>1 << (row & 63)
                spend(&spent, offsets[row + 1] - offsets[row])
            for item in range(items):
                bitmaps[item, word] = column[item]
                column[item] = 0


def fill_lists(
    const int64_t[::1] offsets, uint32_t[::1] entries, Py_ssize_t start, Py_ssize_t stop,
    uint32_t[::1] cursors, uint32_t[::1] occurrences, bint whole_rows,
):
    """Marks the ends of rows start..stop, none of them empty, and delivers their occurrences from `cursors` on."""
    cdef Py_ssize_t row, first, last
    cdef int64_t spent = 0
    with nogil:
        for first in range(start, stop, 1024):
            last = min(first + 1024, stop)
            for row in range(first, last):
                entries[offsets[row + 1] - 1] |= ROW_END
            deliver_occurrences(&entries[0], offsets[first], offsets[last], &cursors[0], &occurrences[0], whole_rows)
            spend(&spent, 3 * (offsets[last] - offsets[first]))
