"""Bit-sliced vectors. Plane b is a row of bytes with bit b of every number, eight numbers to a byte, lowest first."""

from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from runtime cimport spend

import numpy as np

ctypedef fused number_t:
    uint32_t
    uint64_t

cdef enum:
    # Bytes of each plane that are worked on at a time, in the first-level cache.
    BLOCK = 256


cdef inline uint64_t transposed(uint64_t bits) noexcept nogil:
    """A word as a matrix of 8 × 8 bits."""
    cdef uint64_t moved = (bits ^ bits >> 7) & 0x00AA00AA00AA00AAULL
    bits ^= moved ^ moved << 7
    moved = (bits ^ bits >> 14) & 0x0000CCCC0000CCCCULL
    bits ^= moved ^ moved << 14
    moved = (bits ^ bits >> 28) & 0x00000000F0F0F0F0ULL
    return bits ^ moved ^ moved << 28


def to_planes(const number_t[::1] numbers, int width, uint64_t cap=UINT64_MAX, uint64_t offset=0):
    """The lowest `width` planes of min(number, cap) + offset."""
    if not 0 <= width <= 64:
        raise ValueError("a number has at most 64 planes")
    sliced = np.empty((width, (numbers.shape[0] + 7) // 8), np.uint8)
    cdef uint8_t[:, ::1] planes = sliced
    cdef uint64_t capped[8 * BLOCK]
    cdef uint64_t words[BLOCK]
    cdef uint8_t* octets = <uint8_t*>words
    cdef uint8_t* plane
    cdef Py_ssize_t block, start, size, count, at
    cdef int octet, bit
    cdef int64_t spent = 0
    with nogil:
        for block in range((planes.shape[1] + BLOCK - 1) // BLOCK):
            start = block * BLOCK
            size = min(<Py_ssize_t>BLOCK, planes.shape[1] - start)
            count = min(8 * size, numbers.shape[0] - 8 * start)
            for at in range(count):
                capped[at] = min(<uint64_t>numbers[8 * start + at], cap) + offset
            for octet in range((width + 7) // 8):
                words[size - 1] = 0
                for at in range(count):
                    octets[at] = <uint8_t>(capped[at] >> 8 * octet)
                for at in range(size):
                    words[at] = transposed(words[at])
                for bit in range(min(8, width - 8 * octet)):
                    plane = &planes[8 * octet + bit, start]
                    for at in range(size):
                        plane[at] = octets[8 * at + bit]
            spend(&spent, size * width)
    return sliced


def to_numbers(const uint8_t[:, ::1] planes, Py_ssize_t count):
    if planes.shape[0] > 64 or not 0 <= count <= 8 * planes.shape[1]:
        raise ValueError("the planes do not hold such numbers")
    joined = np.zeros(count, np.uint64)
    cdef uint64_t[::1] numbers = joined
    cdef uint64_t words[BLOCK]
    cdef uint8_t* octets = <uint8_t*>words
    cdef Py_ssize_t block, start, size, at, octet, bit, width = planes.shape[0]
    cdef int64_t spent = 0
    with nogil:
        for block in range((planes.shape[1] + BLOCK - 1) // BLOCK):
            start = block * BLOCK
            size = min(<Py_ssize_t>BLOCK, planes.shape[1] - start)
            for octet in range((width + 7) // 8):
                memset(words, 0, 8 * size)
                for bit in range(min(8, width - 8 * octet)):
                    for at in range(size):
                        octets[8 * at + bit] = planes[8 * octet + bit, start + at]
                for at in range(size):
                    words[at] = transposed(words[at])
                for at in range(min(8 * size, count - 8 * start)):
                    numbers[8 * start + at] |= <uint64_t>octets[at] << 8 * octet
            spend(&spent, size * width)
    return joined


def add(uint8_t[:, ::1] planes, const uint8_t[:, ::1] addend, widths, bint subtract=False, Py_ssize_t first=0):
    """Adds in place, from the column `first` on. The rows are fields of these widths, and each wraps by itself."""
    if not sum(widths) == planes.shape[0] == addend.shape[0] or min(widths) < 0:
        raise ValueError("the widths are not those of the planes")
    if not 0 <= first <= planes.shape[1] - addend.shape[1]:
        raise ValueError("the addend is longer than the planes")
    cdef uint8_t carries[BLOCK]
    cdef uint8_t* sums
    cdef const uint8_t* terms
    # Adding a number with every bit inverted, and a carry of 1, subtracts it.
    cdef uint8_t term, half, carry, flips = 255 if subtract else 0
    cdef Py_ssize_t block, start, size, at, row, width, lowest = 0
    for width in widths:
        with nogil:
            for block in range((addend.shape[1] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(<Py_ssize_t>BLOCK, addend.shape[1] - start)
                memset(carries, flips, size)
                for row in range(lowest, lowest + width):
                    sums, terms = &planes[row, first + start], &addend[row, start]
                    for at in range(size):
                        term, carry = terms[at] ^ flips, carries[at]
                        half = sums[at] ^ term
                        carries[at] = (sums[at] & term) | (half & carry)
                        sums[at] = half ^ carry
        lowest += width
