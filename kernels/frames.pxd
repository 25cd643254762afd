# A frame is the baskets that hold some itemset, cut down to the items that are frequent among them.
#
# It is laid out in one of two ways, whichever is cheaper to search:
# - covers: for each item a bitmap of the rows that hold it;
# - lists: the rows' items in ascending order, and for each item where it occurs.

from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport free, malloc

from bits cimport HAS_PEXT, LANE_WORDS, lowest_bit, padded_words, pext, popcount


cdef extern from *:
    const uint32_t ROW_END "0x80000000u"  # set on the last entry of each row
    const uint32_t ENTRY_CODE "0x7fffffffu"


cdef enum:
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


cdef inline double word_nanoseconds() noexcept nogil:
    """About what it costs to intersect and count one word on this tier."""
    return 0.05 if LANE_WORDS == 8 else 0.13 if LANE_WORDS == 4 else 0.3


cdef inline bint covers_are_cheaper(double blockers, double tail, size_t rows, double entries) noexcept nogil:
    """Compares rough nanoseconds for the first step from a frame, in each layout."""
    cdef size_t words = padded_words(rows)
    cdef double pairs = tail * (tail / 2 + blockers)
    cdef double repacking = 0 if words == LANE_WORDS else 0.1
    cdef double covers = pairs * (1 + words * (word_nanoseconds() + repacking)) + 0.3 * words * (blockers + tail)
    cdef double lists = entries * (8 + 1.5 * entries / max(rows, <size_t>1)) + 200 * tail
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
    """The bits of `word`, all within `mask`, moved down over the gaps in the mask."""
    if HAS_PEXT:
        return pext(word, mask)
    cdef uint64_t squeezed = 0
    while word:
        squeezed |= <uint64_t>1 << popcount(mask & ((<uint64_t>1 << lowest_bit(word)) - 1))
        word &= word - 1
    return squeezed


cdef inline void repack(Frame* frame, const uint64_t* rows, size_t words) noexcept nogil:
    """Shortens every cover, in place, to the set bits of `rows`."""
    cdef size_t item, at, filled, taken, out
    cdef uint64_t pending, bits
    cdef const uint64_t* cover
    cdef uint64_t* packed
    for item in range(frame.size):
        cover = frame.covers + item * frame.words
        packed = frame.covers + item * words
        pending = filled = out = 0
        for at in range(frame.words):
            bits = squeeze(cover[at], rows[at])
            taken = filled + popcount(rows[at])
            pending |= bits << filled
            packed[out] = pending
            out += taken >> 6
            pending = bits >> 1 >> (63 - filled) if taken >= 64 else pending
            filled = taken & 63
        for at in range(out, words):
            packed[at] = pending
            pending = 0
    frame.words = words


cdef inline void repack_if_worthwhile(Frame* frame, const uint64_t* rows, size_t count) noexcept nogil:
    cdef size_t words = padded_words(count + 1)
    if words >= frame.words:
        return
    cdef double cost = 0.8 * frame.words + (0 if HAS_PEXT else count)
    if 2 * (frame.size - frame.blockers) * (frame.words - words) * word_nanoseconds() > cost:
        repack(frame, rows, words)
