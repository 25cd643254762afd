# A frame is the baskets that hold some itemset, cut down to the items that are frequent among them.
#
# It is laid out in one of two ways, whichever is cheaper to search:
# - covers: for each item a bitmap of the rows that hold it;
# - lists: the rows' items in ascending order, and for each item where it occurs.

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc

from bits cimport HAS_PEXT, LANE_WORDS, intersect, lowest_bit, padded_words, pext, popcount


cdef extern from *:
    const uint32_t ROW_END "0x80000000u"  # set on the last entry of each row
    const uint32_t ENTRY_CODE "0x7fffffffu"


cdef enum:
    CACHED_WORDS = 1 << 17
    SLACK = 128  # bytes that a vector load or store may run past the end


cdef struct Room:
    void* memory
    size_t size


cdef struct Frame:
    size_t size
    # The first items only show that an itemset is not closed or maximal: no branch starts at them.
    size_t blockers
    uint32_t* ranks
    uint32_t* counts
    size_t words  # of each cover; 0 in a frame of lists
    uint64_t* covers
    uint32_t* entries
    uint32_t* starts
    uint32_t* occurrences
    Room item_room
    Room row_room


cdef inline void* reserve(Room* room, size_t size) except NULL nogil:
    """At least `size` bytes on a cache line's edge. What was there may be lost."""
    if size + SLACK > room.size:
        free(room.memory)
        room.size = size + size // 2 + SLACK
        room.memory = malloc(room.size + 64)
        if room.memory == NULL:
            room.size = 0
            with gil:
                raise MemoryError
    return <void*>((<size_t>room.memory + 63) & ~<size_t>63)


cdef inline int reserve_items(Frame* frame, size_t size) except -1 nogil:
    frame.ranks = <uint32_t*>reserve(&frame.item_room, 2 * size * sizeof(uint32_t))
    frame.counts = frame.ranks + size
    return 0


cdef inline size_t cover_words(size_t rows) noexcept nogil:
    return 1 if rows <= 64 else padded_words(rows)


cdef inline double step_nanoseconds(size_t words) noexcept nogil:
    """About what it costs on this tier to count the rows that two covers share."""
    return 0.3 if words == 1 else 0.7 + words * (0.05 if LANE_WORDS == 8 else 0.13 if LANE_WORDS == 4 else 0.3)


cdef inline bint covers_are_cheaper(double blockers, double tail, size_t rows, double entries) noexcept nogil:
    """Compares rough nanoseconds for the first step from a frame, in each layout."""
    cdef size_t words = cover_words(rows)
    cdef double pairs = tail * (tail / 2 + blockers)
    cdef double repacking = 0 if words <= LANE_WORDS else 0.15 * words
    cdef double size = words * (blockers + tail)
    cdef double covers = pairs * (step_nanoseconds(words) + repacking) + size * (0.3 if size < CACHED_WORDS else 3)
    cdef double lists = entries * (5 + entries / max(rows, <size_t>1)) + 130 * tail
    return covers < lists


cdef inline void deliver(
    const uint32_t* entries, size_t start, size_t stop, uint32_t* cursors, uint32_t* occurrences, bint whole_rows
) noexcept nogil:
    """Files each entry under its item: as its own position, or as its row's if earlier items matter."""
    cdef size_t at, row_start = start
    cdef uint32_t code
    for at in range(start, stop):
        code = entries[at] & ENTRY_CODE
        occurrences[cursors[code]] = row_start if whole_rows else at
        cursors[code] += 1
        row_start = at + 1 if entries[at] & ROW_END else row_start


cdef inline uint64_t squeeze(uint64_t word, uint64_t mask) noexcept nogil:
    """The bits of `word` that are within `mask`, moved down over the gaps in the mask."""
    if HAS_PEXT:
        return pext(word, mask)
    cdef uint64_t squeezed = 0
    word &= mask
    while word:
        squeezed |= <uint64_t>1 << popcount(mask & ((<uint64_t>1 << lowest_bit(word)) - 1))
        word &= word - 1
    return squeezed


cdef inline void repack(
    uint64_t* packed, size_t length, const uint64_t* cover, const uint64_t* rows, size_t words
) noexcept nogil:
    """Writes the bits of `cover` at the set bits of `rows`, side by side. May write one word past `length`."""
    cdef size_t at, filled = 0, taken, out = 0
    cdef uint64_t pending = 0, bits
    for at in range(words):
        bits = squeeze(cover[at], rows[at])
        taken = filled + popcount(rows[at])
        pending |= bits << filled
        packed[out] = pending
        out += taken >> 6
        pending = bits >> 1 >> (63 - filled) if taken >= 64 else pending
        filled = taken & 63
    packed[out] = pending
    for at in range(out + 1, length):
        packed[at] = 0


cdef inline int fill_covers(
    Frame* child, const uint64_t* covers, size_t words, size_t item, size_t count, const uint32_t* picked
) except -1 nogil:
    """Cuts the picked covers down to the `count` rows of `item`: shorter ones, if the search will repay the work."""
    cdef size_t at, length = cover_words(count)
    cdef const uint64_t* rows = covers + item * words
    cdef uint64_t* out = <uint64_t*>reserve(&child.row_room, child.size * words * sizeof(uint64_t))
    child.covers = out
    cdef double saved = 4 * (child.size - child.blockers) * (step_nanoseconds(words) - step_nanoseconds(length))
    if saved > 0.8 * words + (0 if HAS_PEXT else count):
        child.words = length
        for at in range(child.size):
            repack(out + at * length, length, covers + picked[at] * words, rows, words)
        return 0
    for at in range(child.size):
        intersect(out + at * words, rows, covers + picked[at] * words, words)
    return 0
