# Bitmap loops. A bitmap's length in words is a multiple of LANE_WORDS (see `padded_words`), or 1.

from libc.stdint cimport uint32_t, uint64_t


cdef extern from "lanes.h" nogil:
    ctypedef struct lane:
        pass
    const size_t LANE_WORDS
    const bint HAS_PEXT
    lane lane_zero()
    lane lane_load(const uint64_t* at)
    void lane_store(uint64_t* at, lane words)
    lane lane_and(lane left, lane right)
    lane lane_add(lane left, lane right)
    lane lane_popcounts(lane words)
    uint64_t lane_sum(lane words)
    bint lane_has_extra(lane part, lane whole)
    uint64_t pext(uint64_t word, uint64_t mask)
    int popcount "__builtin_popcountll" (uint64_t word)
    int lowest_bit "__builtin_ctzll" (uint64_t word)
    int leading_zeros "__builtin_clzll" (uint64_t word)
    void prefetch "__builtin_prefetch" (const void* address)


cdef inline size_t padded_words(size_t bits) noexcept nogil:
    return (bits + 64 * LANE_WORDS - 1) // (64 * LANE_WORDS) * LANE_WORDS


cdef inline void set_bit(uint64_t* bitmap, size_t position) noexcept nogil:
    bitmap[position >> 6] |= <uint64_t>1 << (position & 63)


cdef inline uint32_t count_common(const uint64_t* left, const uint64_t* right, size_t words) noexcept nogil:
    if words == 1:
        return popcount(left[0] & right[0])
    cdef lane total = lane_zero()
    cdef size_t at = 0
    while at < words:
        total = lane_add(total, lane_popcounts(lane_and(lane_load(left + at), lane_load(right + at))))
        at += LANE_WORDS
    return lane_sum(total)


cdef inline uint32_t count_common_runs(
    const uint64_t* left, const uint64_t* right, const uint64_t* run_ends, size_t words
) noexcept nogil:
    """How many runs of positions have a common bit. `run_ends` marks the last position of each, and `words` is any."""
    cdef uint64_t both, inner, added, carried, carry = 0
    cdef uint32_t total = 0
    cdef size_t at
    for at in range(words):
        both, inner = left[at] & right[at], ~run_ends[at]
        # Adding ones to a run carries any of its bits to its end, where both terms are 0 and the carry stops.
        added = (both & inner) + inner
        carried = added + carry
        carry = (added < inner) | (carried < added)
        total += popcount((carried | both) & run_ends[at])
    return total


cdef inline uint32_t intersect(uint64_t* out, const uint64_t* left, const uint64_t* right, size_t words) noexcept nogil:
    """Stores left AND right, and returns how many bits that has."""
    if words == 1:
        out[0] = left[0] & right[0]
        return popcount(out[0])
    cdef lane total = lane_zero()
    cdef lane both
    cdef size_t at = 0
    while at < words:
        both = lane_and(lane_load(left + at), lane_load(right + at))
        lane_store(out + at, both)
        total = lane_add(total, lane_popcounts(both))
        at += LANE_WORDS
    return lane_sum(total)


cdef inline bint is_subset(const uint64_t* part, const uint64_t* whole, size_t words) noexcept nogil:
    if words == 1:
        return not part[0] & ~whole[0]
    cdef size_t at = 0
    while at < words:
        if lane_has_extra(lane_load(part + at), lane_load(whole + at)):
            return False
        at += LANE_WORDS
    return True
