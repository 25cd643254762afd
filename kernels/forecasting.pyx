"""Predicts a candidate's count from three of its subsets: see peerd.protocols.coding.forecast.

Every site must get the same bits. IEEE 754 rounds each operation here the same way everywhere, and no product is
ever added to anything, so there is nothing for a compiler to fuse.
"""

from libc.stdint cimport UINT64_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from bits cimport prefetch
from runtime cimport spend

cdef enum:
    # Which cell of the contingency table is sent. This is the upper two bits of a context.
    BOTH = 0
    ONLY_ONE = 1
    NEITHER = 2
    AHEAD = 6


cdef inline int quarter_octaves(double value) noexcept nogil:
    """About 4 log2(value), read off the float's bits."""
    cdef int64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return (bits >> 50) - 4 * 1023


cdef inline int clamp(int value, int maximum) noexcept nogil:
    return max(0, min(value, maximum))


cdef inline int64_t pivot(int cell, int64_t lowest, int64_t second, int64_t common) noexcept nogil:
    return lowest * (cell != BOTH) + (second - common) * (cell == NEITHER)


cdef inline double odds_against(int64_t some, int64_t of) noexcept nogil:
    """Half a basket on each side keeps the odds above 0."""
    return <double>(2 * (of - some) + 1) / (2 * some + 1)


cdef inline uint8_t odds_of(double estimate, double min_count) noexcept nogil:
    return clamp(quarter_octaves(estimate / min_count) + 64, 127)


def forecast(
    const uint32_t[:, ::1] subsets, const uint32_t[:, ::1] parent_subsets, const uint32_t[::1] counts,
    const uint32_t[::1] shorter_counts, int64_t baskets, double min_count,
    uint32_t[:, ::1] anchors, uint32_t[::1] estimates, uint32_t[::1] ceilings, int64_t[::1] pivots,
    uint8_t[::1] contexts, uint8_t[::1] odds,
):
    cdef Py_ssize_t row, column, size = subsets.shape[0]
    cdef uint64_t key, smallest, next_smallest
    cdef uint32_t x, y
    cdef int64_t lowest, second, third, common, spent = 0
    cdef double estimate, only_one, neither, expected, against
    cdef int cell
    with nogil:
        # The first pass leaves y's column in place of the third anchor, so that the second can fetch ahead.
        for row in range(size):
            smallest = next_smallest = UINT64_MAX
            for column in range(subsets.shape[1]):
                key = <uint64_t>counts[subsets[row, column]] << 32 | column
                next_smallest = min(next_smallest, max(smallest, key))
                smallest = min(smallest, key)
            x, y = <uint32_t>smallest, <uint32_t>next_smallest
            anchors[row, 0], anchors[row, 1], anchors[row, 2] = subsets[row, x], subsets[row, y], y - (y > x)
            spend(&spent, 2 * subsets.shape[1])
        for row in range(size):
            anchors[row, 2] = parent_subsets[anchors[row, 0], anchors[row, 2]]
        for row in range(size):
            if row + AHEAD < size:
                prefetch(&shorter_counts[anchors[row + AHEAD, 2]])
            lowest, second, common = counts[anchors[row, 0]], counts[anchors[row, 1]], shorter_counts[anchors[row, 2]]
            if subsets.shape[1] == 3:
                x = parent_subsets[anchors[row, 1], 0] + parent_subsets[anchors[row, 1], 1] - anchors[row, 2]
                y = parent_subsets[anchors[row, 0], 0] + parent_subsets[anchors[row, 0], 1] - anchors[row, 2]
                third = max(counts[subsets[row, 0]], counts[subsets[row, 1]], counts[subsets[row, 2]])
                against = (
                    odds_against(second, common) * odds_against(third, shorter_counts[y])
                    / odds_against(shorter_counts[x], baskets)
                )
                estimate = max(lowest / (1 + against), <double>(lowest + second - common))
                only_one = lowest - estimate
                neither = estimate + (common - lowest - second)
            else:
                estimate = <double>lowest * second / common
                only_one = <double>lowest * (common - second) / common
                neither = <double>(common - lowest) * (common - second) / common
            expected = min(estimate, only_one, neither)
            cell = ONLY_ONE if expected == only_one else NEITHER if expected == neither else BOTH
            estimates[row], ceilings[row] = max(1, min(<int64_t>estimate, lowest)), lowest
            pivots[row] = pivot(cell, lowest, second, common)
            contexts[row] = cell << 6 | clamp((quarter_octaves(max(expected, 0.0)) + 16) >> 1, 63)
            odds[row] = odds_of(estimate, min_count)
            spend(&spent, 8)


def pivots(
    const uint32_t[:, ::1] anchors, const uint8_t[::1] contexts, const uint32_t[::1] counts,
    const uint32_t[::1] shorter_counts, int64_t[::1] out,
):
    cdef Py_ssize_t row
    with nogil:
        for row in range(out.shape[0]):
            out[row] = pivot(
                contexts[row] >> 6, counts[anchors[row, 0]], counts[anchors[row, 1]], shorter_counts[anchors[row, 2]]
            )
