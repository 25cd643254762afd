# An open-addressing hash table that gives byte strings consecutive codes in order of first appearance.
#
# A string of under 8 bytes is its own key, so finding it is one comparison. Nothing here touches Python, not
# even on failure: a table that runs out of memory sets `failed` and gives every new string the code 0.

from libc.stdint cimport uint8_t, uint32_t, uint64_t, int64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy


cdef extern from * nogil:
    """
    #include <sys/mman.h>
    #ifndef MADV_HUGEPAGE
    #define MADV_HUGEPAGE MADV_NORMAL
    #endif
    """
    int MADV_HUGEPAGE
    int madvise(void* start, size_t length, int advice)


cdef struct Slot:
    uint64_t key
    uint32_t code
    uint32_t last_row  # lets a reader drop an item that is repeated within a basket


cdef struct StringTable:
    Slot* slots
    size_t mask
    int shift
    size_t count
    int64_t* offsets
    uint8_t* text
    size_t text_capacity
    bint failed
    Slot fallback


cdef inline uint64_t load_word(const uint8_t* at) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, at, 8)
    return word


cdef inline size_t slot_index(const StringTable* table, uint64_t key) noexcept nogil:
    key *= 0x9E3779B97F4A7C15ULL
    return ((key ^ key >> 29) * 0xBF58476D1CE4E5B9ULL) >> table.shift


cdef inline bint resize_table(StringTable* table, int bits) noexcept nogil:
    cdef size_t size = <size_t>1 << bits, old_size = table.mask + 1 if table.slots else 0, old, at
    cdef int64_t* offsets = <int64_t*>realloc(table.offsets, size * sizeof(int64_t))
    if offsets:
        table.offsets = offsets
    cdef Slot* slots = <Slot*>calloc(size, sizeof(Slot)) if offsets and bits <= 32 else NULL
    if not slots:
        return False
    if bits >= 18:
        # With small pages, each look-up in a large table would also miss the TLB.
        madvise(<void*>((<size_t>slots + 4095) // 4096 * 4096), size * sizeof(Slot) - 4096, MADV_HUGEPAGE)
    table.mask = size - 1
    table.shift = 64 - bits
    for old in range(old_size):
        if table.slots[old].key:
            at = slot_index(table, table.slots[old].key)
            while slots[at].key:
                at = (at + 1) & table.mask
            slots[at] = table.slots[old]
    free(table.slots)
    table.slots = slots
    return True


cdef inline bint open_table(StringTable* table) noexcept nogil:
    """`table` must be all zeros."""
    if not resize_table(table, 10):
        return False
    table.offsets[0] = 0
    return True


cdef inline void close_table(StringTable* table) noexcept nogil:
    free(table.slots)
    free(table.offsets)
    free(table.text)


cdef inline Slot* add_string(StringTable* table, uint64_t key, const uint8_t* string, size_t length) noexcept nogil:
    cdef size_t used = table.offsets[table.count], at
    cdef uint8_t* text
    # A collision is a mispredicted branch, so a table stays very sparse while it fits the cache.
    if table.count * (16 if table.mask < 32767 else 4 if table.mask < 262143 else 2) > table.mask:
        table.failed |= not resize_table(table, 65 - table.shift)
    if used + length + 8 > table.text_capacity:
        text = <uint8_t*>realloc(table.text, 2 * (used + length) + 64)
        if text:
            table.text = text
            table.text_capacity = 2 * (used + length) + 64
        table.failed |= not text
    if table.failed:
        return &table.fallback
    memcpy(table.text + used, string, length)
    at = slot_index(table, key)
    while table.slots[at].key:
        at = (at + 1) & table.mask
    table.slots[at] = Slot(key, table.count, 0)
    table.count += 1
    table.offsets[table.count] = used + length
    return &table.slots[at]


cdef inline Slot* find_key(StringTable* table, uint64_t key, const uint8_t* string, size_t length) noexcept nogil:
    """Finds or adds a string whose key is unique to it. The key must be nonzero, with its top bit clear."""
    cdef size_t at = slot_index(table, key)
    while table.slots[at].key != key:
        if not table.slots[at].key:
            return add_string(table, key, string, length)
        at = (at + 1) & table.mask
    return &table.slots[at]


cdef inline uint64_t long_key(const uint8_t* string, size_t length, uint64_t kind) noexcept nogil:
    cdef uint64_t key = length * 0xD6E8FEB86659FD93ULL
    cdef size_t at = 0
    while at + 8 < length:
        key = (key ^ load_word(string + at)) * 0x9E3779B97F4A7C15ULL
        key ^= key >> 32
        at += 8
    key = (key ^ load_word(string + length - 8)) * 0x9E3779B97F4A7C15ULL
    return key >> 4 | (8 | kind) << 60


cdef inline Slot* find_long(StringTable* table, const uint8_t* string, size_t length, uint64_t kind) noexcept nogil:
    cdef uint64_t key = long_key(string, length, kind)
    cdef size_t at = slot_index(table, key)
    cdef int64_t* bounds
    while table.slots[at].key:
        if table.slots[at].key == key:
            bounds = table.offsets + table.slots[at].code
            if bounds[1] - bounds[0] == length and memcmp(table.text + bounds[0], string, length) == 0:
                return &table.slots[at]
        at = (at + 1) & table.mask
    return add_string(table, key, string, length)


cdef inline uint64_t short_key(const uint8_t* string, size_t length, uint64_t kind) noexcept nogil:
    return load_word(string) & ((<uint64_t>1 << 8 * length) - 1) | (length + 1) << 56 | kind << 60


cdef inline Slot* find_string(StringTable* table, const uint8_t* string, size_t length, uint64_t kind) noexcept nogil:
    """Eight bytes at `string` must be readable. Strings of different `kind` (0 to 4) are different strings."""
    if length >= 8:
        return find_long(table, string, length, kind)
    return find_key(table, short_key(string, length, kind), string, length)
