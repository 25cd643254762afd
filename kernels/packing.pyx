"""Fields of any width laid end to end as one long number, lowest bits first, and arithmetic on such numbers."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from runtime cimport spend, to_array

import numpy as np

ctypedef fused count_t:
    uint32_t
    uint64_t

cdef extern from * nogil:
    # Cython needs to know only that it is an integer.
    ctypedef uint64_t uint128_t "unsigned __int128"

cdef enum:
    BLOCK = 1 << 16
    # A field this wide still fits one word when it starts in the middle of a byte.
    WIDEST_AT_ONCE = 56


cdef inline uint64_t lowest_bits(uint64_t value, unsigned int width) noexcept nogil:
    return value & ((<uint64_t>1 << width) - 1)


cdef struct Writer:
    uint8_t* at
    uint64_t held
    unsigned int bits


cdef inline void put(Writer* writer, uint64_t value, unsigned int width) noexcept nogil:
    writer.held |= lowest_bits(value, width) << writer.bits
    writer.bits += width
    memcpy(writer.at, &writer.held, 8)
    writer.at += writer.bits >> 3
    writer.held >>= writer.bits & ~7U
    writer.bits &= 7


cdef inline uint64_t field(const uint8_t* packed, uint64_t bit, unsigned int width) noexcept nogil:
    cdef uint64_t word
    if width > WIDEST_AT_ONCE:
        return field(packed, bit, 32) | field(packed, bit + 32, width - 32) << 32
    memcpy(&word, packed + (bit >> 3), 8)
    return lowest_bits(word >> (bit & 7), width)


def bits_in(const uint8_t[::1] widths):
    cdef uint64_t bits = 0
    cdef Py_ssize_t at
    cdef uint8_t widest = 0
    with nogil:
        for at in range(widths.shape[0]):
            bits += widths[at]
            widest = max(widest, widths[at])
    if widest > 64:
        raise ValueError("a field is wider than 64 bits")
    return bits


def pack(const count_t[::1] values, const uint8_t[::1] widths):
    """Returns 64-bit words, with a spare one at the end. A value loses the bits that do not fit its field."""
    if values.shape[0] != widths.shape[0]:
        raise ValueError("each value needs a width")
    packed = np.zeros(bits_in(widths) // 64 + 2, np.uint64)
    cdef uint64_t[::1] words = packed
    cdef Writer writer
    cdef Py_ssize_t at
    cdef int64_t spent = 0
    writer.at, writer.held, writer.bits = <uint8_t*>&words[0], 0, 0
    with nogil:
        for at in range(values.shape[0]):
            if widths[at] > WIDEST_AT_ONCE:
                put(&writer, values[at], 32)
                put(&writer, <uint64_t>values[at] >> 32, widths[at] - 32)
            else:
                put(&writer, values[at], widths[at])
            if not at & (BLOCK - 1):
                spend(&spent, BLOCK)
    return packed


cdef const uint8_t* checked(const uint64_t[::1] words, const uint8_t[::1] widths) except NULL:
    if words.shape[0] < bits_in(widths) // 64 + 2:
        raise ValueError("the fields need more words")
    return <const uint8_t*>&words[0]


def unpack(const uint64_t[::1] words, const uint8_t[::1] widths):
    cdef const uint8_t* packed = checked(words, widths)
    unpacked = np.empty(widths.shape[0], np.uint64)
    cdef uint64_t[::1] values = unpacked
    cdef uint64_t bit = 0
    cdef Py_ssize_t at
    with nogil:
        for at in range(widths.shape[0]):
            values[at] = field(packed, bit, widths[at])
            bit += widths[at]
    return unpacked


def unpack_at_least(const uint64_t[::1] words, const uint8_t[::1] widths, uint64_t minimum):
    """The positions and the values of the fields that reach `minimum`."""
    cdef const uint8_t* packed = checked(words, widths)
    cdef vector[int64_t] positions, values
    cdef uint64_t value, bit = 0
    cdef Py_ssize_t at
    cdef int64_t spent = 0
    with nogil:
        for at in range(widths.shape[0]):
            value = field(packed, bit, widths[at])
            bit += widths[at]
            if value >= minimum:
                positions.push_back(at)
                values.push_back(value)
            if not at & (BLOCK - 1):
                spend(&spent, BLOCK)
    return to_array(positions.data(), positions.size(), "int64"), to_array(values.data(), values.size(), "int64")


def add(uint64_t[::1] words, const uint8_t[::1] addend, uint64_t carry=0, bint inverted=False):
    """Adds a number that comes as bytes, lowest first, to the words that it spans. Returns the carry out of them.

    Adding it with every bit inverted, and a carry of 1, subtracts it.
    """
    cdef Py_ssize_t at, whole = addend.shape[0] // 8, rest = addend.shape[0] % 8
    if whole + (rest > 0) > words.shape[0]:
        raise ValueError("the addend is longer than the number")
    cdef uint64_t word, flips = -<uint64_t>inverted
    cdef uint128_t total
    with nogil:
        for at in range(whole + (rest > 0)):
            if at < whole:
                memcpy(&word, &addend[8 * at], 8)
            else:
                word = 0
                memcpy(&word, &addend[8 * at], rest)
            total = <uint128_t>words[at] + (word ^ flips) + carry
            words[at], carry = <uint64_t>total, <uint64_t>(total >> 64)
    return carry


def joined_widths(const int64_t[::1] offsets, const uint32_t[::1] siblings, const uint8_t[::1] row_widths):
    """For each candidate, the lesser of its parent's width and its sibling's. The arguments are `Candidates`'."""
    joined = np.empty(offsets[offsets.shape[0] - 1], np.uint8)
    cdef uint8_t[::1] widths = joined
    cdef uint8_t own
    cdef uint8_t* out
    cdef const uint8_t* of_row = &row_widths[0]
    cdef const uint32_t* sibling
    cdef int64_t parent, at, size, spent = 0
    cdef bint pairs = siblings is None
    with nogil:
        for parent in range(offsets.shape[0] - 1):
            own, size = of_row[parent], offsets[parent + 1] - offsets[parent]
            if not size:
                continue
            out = &widths[offsets[parent]]
            if pairs:
                for at in range(size):
                    out[at] = min(own, of_row[parent + 1 + at])
            else:
                sibling = &siblings[offsets[parent]]
                for at in range(size):
                    out[at] = min(own, of_row[sibling[at]])
            spend(&spent, size)
    return joined
