"""Builds baskets from dictionary-encoded cells, and formats baskets as text."""

from libc.stdint cimport INT64_MIN, UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.vector cimport vector

from bits cimport popcount
from runtime cimport spend, to_array
from string_table cimport StringTable, close_table, find_key, load_word, open_table

import numpy as np


def recode(const uint32_t[::1] values, const uint32_t[::1] codes, uint32_t[::1] out):
    cdef Py_ssize_t at
    with nogil:
        for at in range(values.shape[0]):
            out[at] = codes[values[at]]


def recode_rows(int64_t[::1] offsets, uint32_t[::1] values, const uint32_t[::1] codes, size_t size):
    """Replaces each value by its code, in place. Drops duplicates in a row, and UINT32_MAX as a value or a code."""
    cdef uint32_t[::1] last_row = np.zeros(size, np.uint32)
    cdef int64_t row, at, start = 0, used = 0, spent = 0
    cdef uint32_t code
    with nogil:
        for row in range(1, offsets.shape[0]):
            for at in range(start, offsets[row]):
                code = UINT32_MAX if values[at] == UINT32_MAX else codes[values[at]]
                if code != UINT32_MAX:
                    values[used] = code
                    used += last_row[code] != row
                    last_row[code] = row
            spend(&spent, 2 * (offsets[row] - start) + 5)
            start = offsets[row]
            offsets[row] = used


def sum_amounts(
    const int64_t[::1] offsets, const uint32_t[::1] values, const uint32_t[::1] codes, size_t size,
    const int64_t[::1] amounts, int64_t limit,
):
    """The amounts of the values that `recode_rows` keeps, those of duplicates added. None if one reaches `limit`."""
    summed = np.empty(values.shape[0], np.int64)
    cdef int64_t[::1] sums = summed, places = np.full(size, -1, np.int64)
    cdef int64_t row, at, first, used = 0, spent = 0
    cdef uint32_t code
    cdef bint fits = True
    with nogil:
        for row in range(1, offsets.shape[0]):
            first = used
            for at in range(offsets[row - 1], offsets[row]):
                code = UINT32_MAX if values[at] == UINT32_MAX else codes[values[at]]
                if code != UINT32_MAX and fits:
                    if places[code] < first:
                        places[code], sums[used] = used, 0
                        used += 1
                    sums[places[code]] += amounts[at]
                    fits = -limit < sums[places[code]] < limit
            spend(&spent, 3 * (offsets[row] - offsets[row - 1]) + 5)
    return summed[:used] if fits else None


def renumber(const uint32_t[::1] values, size_t size):
    """Numbers values under `size` in order of first appearance. Returns the numbers, and each one's first position."""
    numbered, firsts = np.empty(values.shape[0], np.uint32), np.empty(size, np.int64)
    cdef uint32_t[::1] numbers = numbered, known = np.full(size, UINT32_MAX, np.uint32)
    cdef int64_t[::1] positions = firsts
    cdef Py_ssize_t at, count = 0
    with nogil:
        for at in range(values.shape[0]):
            if known[values[at]] == UINT32_MAX:
                known[values[at]], positions[count] = count, at
                count += 1
            numbers[at] = known[values[at]]
    return numbered, firsts[:count]


def common_codes(const uint32_t[::1] baskets, const uint32_t[::1] codes, uint32_t[::1] common):
    """Gives each basket the nonzero code of its rows. Returns the first row that has another one, or -1."""
    cdef Py_ssize_t at, differing = -1
    with nogil:
        for at in range(codes.shape[0]):
            if not common[baskets[at]]:
                common[baskets[at]] = codes[at]
            elif codes[at] and codes[at] != common[baskets[at]]:
                differing = at
                break
    return differing


def encode_pairs(const uint32_t[::1] left, const uint32_t[::1] right):
    """Dictionary-encodes (left, right) pairs. Returns each pair's code, and each code's first position."""
    encoded = np.empty(left.shape[0], np.uint32)
    cdef uint32_t[::1] codes = encoded
    cdef vector[int64_t] firsts
    cdef StringTable table
    cdef uint64_t key, last_key = 0
    cdef uint32_t code = 0
    cdef int64_t at, spent = 0
    memset(&table, 0, sizeof(table))
    try:
        if not open_table(&table):
            raise MemoryError
        with nogil:
            for at in range(left.shape[0]):
                key = (<uint64_t>left[at] << 32 | right[at]) + 1
                if key != last_key:
                    last_key, code = key, find_key(&table, key, <uint8_t*>&key, 0).code
                    if code == firsts.size():
                        firsts.push_back(at)
                    spend(&spent, 30)
                codes[at] = code
        if table.failed:
            raise MemoryError
    finally:
        close_table(&table)
    return encoded, to_array(firsts.data(), firsts.size(), "int64")


def scatter(const uint32_t[::1] baskets, const uint32_t[::1] items, int64_t[::1] ends, uint32_t[::1] values):
    """The scatter step of a counting sort: appends each item to its basket, and advances that basket's end."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(items.shape[0]):
            values[ends[baskets[at]]] = items[at]
            ends[baskets[at]] += 1


def earliest_times(const uint32_t[::1] baskets, const int64_t[::1] times, int64_t[::1] earliest):
    """Updates each basket's earliest time. INT64_MIN is a missing time."""
    cdef Py_ssize_t at
    with nogil:
        for at in range(times.shape[0]):
            if times[at] != INT64_MIN and (earliest[baskets[at]] == INT64_MIN or times[at] < earliest[baskets[at]]):
                earliest[baskets[at]] = times[at]


cdef uint32_t[256][8] SET_BITS


cdef void fill_set_bits() noexcept:
    cdef int bits, bit
    for bits in range(256):
        for bit in range(8):
            if bits >> bit & 1:
                SET_BITS[bits][popcount(bits & (1 << bit) - 1)] = bit


fill_set_bits()


def nonzero_columns(const uint8_t[:, ::1] flags, uint32_t[::1] lengths, uint32_t[::1] columns):
    """Writes each row's count of nonzero bytes to `lengths`, and their columns to `columns`, sized to fit exactly."""
    cdef size_t row, at, first, used = 0, width = flags.shape[1], count = columns.shape[0], slot
    cdef const uint8_t* cells
    cdef uint64_t word, low_bits = 0x7F7F7F7F7F7F7F7FULL
    cdef int64_t spent = 0
    with nogil:
        for row in range(<size_t>flags.shape[0]):
            cells, first, at = &flags[row, 0] if width else NULL, used, 0
            while at + 8 <= width and used + 8 <= count:
                word = load_word(cells + at)
                # A bit for each byte that is not 0.
                word = ((word | (word & low_bits) + low_bits) & ~low_bits) * 0x0002040810204081ULL >> 56
                for slot in range(8):
                    columns[used + slot] = at + SET_BITS[word][slot]
                used += popcount(word)
                at += 8
            for at in range(at, width):
                if used < count:
                    columns[used] = at
                used += cells[at] != 0
            lengths[row] = used - first
            spend(&spent, width // 4 + 5)
    if used != count:
        raise ValueError("the matrix changed while it was read")


def format_lines(
    const int64_t[::1] offsets, const uint32_t[::1] values, const int64_t[::1] name_offsets, const uint8_t[::1] names
):
    """One line per row, with spaces between the item names."""
    cdef int64_t row, at, byte, used = offsets.shape[0] - 1
    with nogil:
        for at in range(values.shape[0]):
            used += name_offsets[values[at] + 1] - name_offsets[values[at]] + 1
    formatted = np.empty(used, np.uint8)
    cdef uint8_t[::1] text = formatted
    with nogil:
        used = 0
        for row in range(offsets.shape[0] - 1):
            for at in range(offsets[row], offsets[row + 1]):
                for byte in range(name_offsets[values[at]], name_offsets[values[at] + 1]):
                    text[used] = names[byte]
                    used += 1
                text[used] = b" "
                used += 1
            used += offsets[row] == offsets[row + 1]
            text[used - 1] = b"\n"
    return formatted[:used]
