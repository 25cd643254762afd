# Vectors of item numbers.

from libc.stdint cimport int8_t, int16_t, int32_t, uint32_t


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
    ids ids_shift_in(ids before, ids after)


# What results hold an item as: the narrowest of Arrow's dictionary indices that fits.
ctypedef fused item_id:
    int8_t
    int16_t
    int32_t
