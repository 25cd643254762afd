# A projected database: the baskets (rows) that hold some itemset, with only the items that are frequent among them.
#
# It has one of two layouts, whichever is cheaper to search:
# - tid bitmaps, as in Eclat: for each item, a bit for each row that holds it;
# - occurrence lists, as in LCM: the rows' items (entries) in ascending order, and for each item where it occurs.

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc

from bits cimport HAS_PEXT, LANE_WORDS, intersect, lowest_bit, padded_words, pext, popcount


cdef extern from *:
    const uint32_t ROW_END "0x80000000u"  # set on the last entry of each row
    const uint32_t ENTRY_CODE "0x7fffffffu"


cdef enum:
    CACHED_WORDS = 1 << 17
    SLACK = 128  # bytes that a vector load or store may run past the end


cdef struct Buffer:
    void* memory
    size_t size


cdef struct Database:
    size_t size
    # How many of the items come before the last branch item. Only the closure and maximality checks use them.
    size_t earlier
    uint32_t* ranks
    uint32_t* counts
    size_t words  # of each bitmap; 0 with occurrence lists
    uint64_t* bitmaps
    uint32_t* entries
    uint32_t* starts
    uint32_t* occurrences
    Buffer item_buffer
    Buffer row_buffer


cdef inline void* reserve(Buffer* buffer, size_t size) except NULL nogil:
    """At least `size` bytes aligned to a cache line. The old contents may be lost."""
    if size + SLACK > buffer.size:
        free(buffer.memory)
        buffer.size = size + size // 2 + SLACK
        buffer.memory = malloc(buffer.size + 64)
        if buffer.memory == NULL:
            buffer.size = 0
            with gil:
                raise MemoryError
    return <void*>((<size_t>buffer.memory + 63) & ~<size_t>63)


cdef inline int reserve_items(Database* db, size_t size) except -1 nogil:
    db.ranks = <uint32_t*>reserve(&db.item_buffer, 2 * size * sizeof(uint32_t))
    db.counts = db.ranks + size
    return 0


cdef inline size_t bitmap_words(size_t rows) noexcept nogil:
    return 1 if rows <= 64 else padded_words(rows)


cdef inline double step_nanoseconds(size_t words) noexcept nogil:
    """About what it costs on this tier to count the rows that two bitmaps share."""
    return 0.3 if words == 1 else 0.7 + words * (0.05 if LANE_WORDS == 8 else 0.13 if LANE_WORDS == 4 else 0.3)


cdef inline bint bitmaps_are_cheaper(double earlier, double tail, size_t rows, double entries) noexcept nogil:
    """Compares rough nanoseconds for the first projection from a database, in each layout."""
    cdef size_t words = bitmap_words(rows)
    cdef double pairs = tail * (tail / 2 + earlier)
    cdef double repacking = 0 if words <= LANE_WORDS else 0.15 * words
    cdef double size = words * (earlier + tail)
    cdef double bitmaps = pairs * (step_nanoseconds(words) + repacking) + size * (0.3 if size < CACHED_WORDS else 3)
    cdef double lists = entries * (5 + entries / max(rows, <size_t>1)) + 130 * tail
    return bitmaps < lists


cdef inline void deliver_occurrences(
    const uint32_t* entries, size_t start, size_t stop, uint32_t* cursors, uint32_t* occurrences, bint whole_rows
) noexcept nogil:
    """LCM's occurrence deliver: appends each entry's position, or with `whole_rows` its row's, to its item's list."""
    cdef size_t at, row_start = start
    cdef uint32_t code
    for at in range(start, stop):
        code = entries[at] & ENTRY_CODE
        occurrences[cursors[code]] = row_start if whole_rows else at
        cursors[code] += 1
        row_start = at + 1 if entries[at] & ROW_END else row_start


cdef inline uint64_t extract_bits(uint64_t word, uint64_t mask) noexcept nogil:
    """The bits of `word` that are within `mask`, moved down over the gaps in the mask."""
    if HAS_PEXT:
        return pext(word, mask)
    cdef uint64_t extracted = 0
    word &= mask
    while word:
        extracted |= <uint64_t>1 << popcount(mask & ((<uint64_t>1 << lowest_bit(word)) - 1))
        word &= word - 1
    return extracted


cdef inline void repack(
    uint64_t* packed, size_t length, const uint64_t* bitmap, const uint64_t* rows, size_t words
) noexcept nogil:
    """Writes the bits of `bitmap` at the set bits of `rows`, side by side. May write one word past `length`."""
    cdef size_t at, filled = 0, taken, out = 0
    cdef uint64_t pending = 0, bits
    for at in range(words):
        bits = extract_bits(bitmap[at], rows[at])
        taken = filled + popcount(rows[at])
        pending |= bits << filled
        packed[out] = pending
        out += taken >> 6
        pending = bits >> 1 >> (63 - filled) if taken >= 64 else pending
        filled = taken & 63
    packed[out] = pending
    for at in range(out + 1, length):
        packed[at] = 0


cdef inline int fill_bitmaps(
    Database* child, const uint64_t* bitmaps, size_t words, size_t item, size_t count, const uint32_t* picked
) except -1 nogil:
    """Intersects the picked bitmaps with that of `item`, and repacks them to its `count` rows if that will pay."""
    cdef size_t at, length = bitmap_words(count)
    cdef const uint64_t* rows = bitmaps + item * words
    cdef uint64_t* out = <uint64_t*>reserve(&child.row_buffer, child.size * words * sizeof(uint64_t))
    child.bitmaps = out
    cdef double saved = 4 * (child.size - child.earlier) * (step_nanoseconds(words) - step_nanoseconds(length))
    if saved > 0.8 * words + (0 if HAS_PEXT else count):
        child.words = length
        for at in range(child.size):
            repack(out + at * length, length, bitmaps + picked[at] * words, rows, words)
        return 0
    for at in range(child.size):
        intersect(out + at * words, rows, bitmaps + picked[at] * words, words)
    return 0
