"""Fills baskets from patterns, as Agrawal and Srikant's generator does."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort, upper_bound
from libcpp.vector cimport vector

from runtime cimport spend, to_array

import numpy as np

cdef enum:
    # A basket stops short of its size after this many patterns in a row that add nothing to it.
    MAX_ATTEMPTS = 50


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """SplitMix64, as a number in [0, 1)."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = (state[0] ^ state[0] >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return <int64_t>((bits ^ bits >> 31) >> 11) * (1.0 / 9007199254740992.0)


def fill_baskets(
    const int64_t[::1] sizes, const int64_t[::1] pattern_offsets, const uint32_t[::1] pattern_items,
    const double[::1] cumulative_weights, const double[::1] corruptions, size_t items, uint64_t seed,
):
    """Returns the offsets and the ascending items of a basket for each size. None is empty."""
    result = np.zeros(sizes.shape[0] + 1, np.int64)
    cdef int64_t[::1] offsets = result
    cdef uint32_t[::1] last_basket = np.zeros(items, np.uint32)
    cdef double* weights = <double*>&cumulative_weights[0]
    cdef size_t patterns = cumulative_weights.shape[0], pattern, first, before, attempts
    cdef vector[uint32_t] values, pending
    cdef uint32_t item
    cdef int64_t basket, at, spent = 0
    with nogil:
        for basket in range(1, offsets.shape[0]):
            first, attempts = values.size(), 0
            while values.size() - first < sizes[basket - 1] and attempts < MAX_ATTEMPTS:
                if pending.empty():
                    pattern = upper_bound(weights, weights + patterns - 1, uniform(&seed)) - weights
                    for at in range(pattern_offsets[pattern], pattern_offsets[pattern + 1]):
                        pending.push_back(pattern_items[at])
                    # The last attempt keeps at least one item, so that no basket is empty.
                    while pending.size() > (attempts == MAX_ATTEMPTS - 1) and uniform(&seed) < corruptions[pattern]:
                        pending[<size_t>(uniform(&seed) * pending.size())] = pending.back()
                        pending.pop_back()
                before = values.size()
                if before > first and before - first + pending.size() > sizes[basket - 1] and uniform(&seed) < 0.5:
                    break
                for item in pending:
                    if last_basket[item] != basket:
                        last_basket[item] = basket
                        values.push_back(item)
                spend(&spent, 50 + 20 * pending.size())
                pending.clear()
                attempts = attempts + 1 if values.size() == before else 0
            sort(values.begin() + first, values.end())
            offsets[basket] = values.size()
    return result, to_array(values.data(), values.size(), "uint32")
