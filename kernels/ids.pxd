# Vectors of item numbers.

from libc.stdint cimport int8_t, int16_t, int32_t, uint32_t, uint64_t

from bits cimport popcount


cdef extern from "ids.h" nogil:
    ctypedef struct ids:
        pass
    const size_t ID_LANES
    ids ids_load(const void* at)
    void ids_store(void* at, ids stored)
    void ids_store_as[Narrow](Narrow* at, ids stored)
    ids ids_all(int32_t value)
    ids ids_min(ids left, ids right)
    ids ids_max(ids left, ids right)
    uint32_t ids_signs(ids values)
    uint32_t ids_below(ids values, uint32_t low, uint32_t width)
    const bint HAS_COMPRESS
    void store_positions(uint32_t* at, uint32_t first, uint32_t bits)
    ids ids_shift_in(ids before, ids after)


# What results hold an item as: the narrowest of Arrow's dictionary indices that fits.
ctypedef fused item_id:
    int8_t
    int16_t
    int32_t


cdef inline uint64_t signs_of_64(const uint32_t* values) noexcept nogil:
    cdef uint64_t signs = 0
    cdef size_t at
    for at in range(64 // ID_LANES):
        signs |= <uint64_t>ids_signs(ids_load(values + at * ID_LANES)) << at * ID_LANES
    return signs


cdef inline size_t pick(
    const uint32_t* values, size_t start, size_t stop, uint32_t low, uint32_t high, uint32_t* positions
) noexcept nogil:
    """Lists the positions in start..stop whose value is in low..high. Reads and writes up to a vector further."""
    cdef size_t picked = 0
    cdef uint32_t bits
    while start < stop:
        if HAS_COMPRESS and stop - start > 6:
            bits = ids_below(ids_load(values + start), low, high - low) & (1 << min(stop - start, ID_LANES)) - 1
            store_positions(positions + picked, start, bits)
            picked += popcount(bits)
            start += ID_LANES
        else:
            positions[picked] = start
            picked += values[start] - low < high - low
            start += 1
    return picked
