"""Hashes baskets by what they hold, so that the same ones are known again in any order and under any numbering."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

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


def hash_texts(const int64_t[::1] offsets, const uint8_t[::1] data, uint64_t seed):
    """Stores keep these hashes, so they must never change."""
    cdef Py_ssize_t text, texts = offsets.shape[0] - 1
    hashed = np.empty(texts, np.uint64)
    cdef uint64_t[::1] hashes = hashed
    cdef int64_t at, stop
    cdef uint64_t state, word
    with nogil:
        for text in range(texts):
            at, stop = offsets[text], offsets[text + 1]
            state = scramble(scramble(seed) + <uint64_t>(stop - at))
            while at < stop:
                word = 0
                memcpy(&word, &data[at], min(stop - at, 8))
                state = scramble(state ^ word)
                at += 8
            hashes[text] = state
    return hashed


def combine(const uint64_t[::1] first, const uint64_t[::1] second):
    """A hash of each pair."""
    if first.shape[0] != second.shape[0]:
        raise ValueError("the hashes differ in number")
    combined = np.empty(first.shape[0], np.uint64)
    cdef uint64_t[::1] out = combined
    cdef Py_ssize_t at
    with nogil:
        for at in range(first.shape[0]):
            out[at] = scramble(scramble(first[at]) ^ second[at])
    return combined


cdef inline bint precedes(const int64_t* offsets, const uint8_t* data, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef int64_t length = offsets[a + 1] - offsets[a], other = offsets[b + 1] - offsets[b]
    return length < other if length != other else memcmp(data + offsets[a], data + offsets[b], length) < 0


def extreme_texts(const int64_t[::1] offsets, const uint8_t[::1] data):
    """The positions of the first and the last text, by length and then by bytes, which is how numbers rise."""
    cdef Py_ssize_t text, first = 0, last = 0
    if data.shape[0]:
        with nogil:
            for text in range(1, offsets.shape[0] - 1):
                if precedes(&offsets[0], &data[0], last, text):
                    last = text
                elif precedes(&offsets[0], &data[0], text, first):
                    first = text
    return first, last


def intersect(const uint64_t[::1] one, const uint64_t[::1] other):
    """Whether two ascending arrays share a value."""
    if one.shape[0] > other.shape[0]:
        one, other = other, one
    cdef Py_ssize_t at, ahead = 0, size = other.shape[0]
    cdef bint found = False
    with nogil:
        for at in range(one.shape[0]):
            while ahead + 16 < size and other[ahead + 16] < one[at]:
                ahead += 16
            while ahead < size and other[ahead] < one[at]:
                ahead += 1
            if ahead < size and other[ahead] == one[at]:
                found = True
                break
    return found
