# peerd: tiered
"""The depth-first search for all, closed or maximal itemsets in one site's baskets."""

from libc.stdint cimport UINT32_MAX, UINT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort

from bits cimport LANE_WORDS, count_common, intersect, is_subset, lowest_bit, popcount, prefetch, set_bit
from projection cimport (
    ENTRY_CODE, Frame, Room, cover_words, covers_are_cheaper, deliver, fill_covers, reserve, reserve_items,
)
from ids cimport ID_LANES, ids_load, ids_signs, ids_store, pick, signs_of_64
from runtime cimport spend

include "tree_writer.pxi"

cdef enum Target:
    ALL, CLOSED, MAXIMAL

cdef enum:
    BLOCKED = -2  # an earlier item is in every basket of the itemset, so another branch has found it
    PREFETCH_ROWS = 32


@cython.final
cdef class Searcher(Walker):
    """Searches branches of a shared root frame. Each thread needs its own."""

    cdef object root_arrays
    cdef vector[Frame] frames  # by depth
    cdef Target target
    cdef uint32_t min_count
    cdef size_t max_len
    cdef int64_t spent
    cdef vector[uint32_t] gathered, tallies, codes, found, shared, blocking
    cdef vector[uint64_t] frequent
    cdef Room kept_room, cover_room, order_room

    def __cinit__(self, root, str target, uint32_t min_count, size_t max_len):
        cdef size_t size = len(root.counts)
        self.root_arrays = root
        self.target = <Target><int>("all", "closed", "maximal").index(target)
        self.min_count = min_count
        self.max_len = max_len
        self.tree = TreeWriter(size)
        self.frames.resize(size + 2)
        self.gathered.resize(1024)
        self.tallies.resize(size)
        self.codes.resize(size, UINT32_MAX)
        self.found.resize(size + 2 * ID_LANES)
        self.shared.resize(size + 64)
        self.blocking.resize(size + 2 * ID_LANES)
        self.frequent.resize(size // 64 + 1)

        cdef Frame* frame = &self.frames[0]
        frame.size = size
        frame.words = root.covers.shape[1]
        frame.ranks = <uint32_t*><size_t>root.ranks.ctypes.data
        frame.counts = <uint32_t*><size_t>root.counts.ctypes.data
        frame.covers = <uint64_t*><size_t>root.covers.ctypes.data
        frame.entries = <uint32_t*><size_t>root.entries.ctypes.data
        frame.starts = <uint32_t*><size_t>root.starts.ctypes.data
        frame.occurrences = <uint32_t*><size_t>root.occurrences.ctypes.data

    def __dealloc__(self):
        for frame in self.frames:
            free(frame.item_room.memory)
            free(frame.row_room.memory)
        free(self.kept_room.memory)
        free(self.cover_room.memory)
        free(self.order_room.memory)

    cdef int first_branch(self, size_t item) except -1 nogil:
        return self.branch(&self.frames[0], item)

    cdef int branch(self, Frame* frame, size_t item) except -1 nogil:
        cdef Frame* child = frame + 1
        cdef int64_t perfect = 0
        cdef size_t branches, next_item
        child.size = child.blockers = 0
        if self.target != ALL or (item + 1 < frame.size and self.tree.depth + 1 < self.max_len):
            perfect = self.narrow(frame, item, child)
            if perfect == BLOCKED:
                return 0
        self.tree.enter(frame.ranks[item], frame.counts[item], perfect)
        if self.target == ALL or self.tree.length <= self.max_len:
            if self.target != MAXIMAL or child.size == 0:
                self.tree.report()
            branches = child.size
            if self.target == MAXIMAL and child.words and child.blockers < child.size:
                branches = self.settle_pivot(child)
            for next_item in range(child.blockers, branches):
                self.branch(child, next_item)
        self.tree.leave()
        return 0

    cdef inline int64_t narrow(self, const Frame* frame, size_t item, Frame* child) except -1 nogil:
        """Makes the frame of the baskets that also hold `item`. Returns how many items are perfect, or BLOCKED."""
        # Most covers are short, and a constant length lets the compiler drop their loops.
        if frame.words == 1:
            return self.narrow_covers(frame, item, child, 1)
        if frame.words == LANE_WORDS:
            return self.narrow_covers(frame, item, child, LANE_WORDS)
        if frame.words:
            return self.narrow_covers(frame, item, child, frame.words)
        return self.narrow_lists(frame, item, child)

    cdef inline int64_t narrow_covers(
        self, const Frame* frame, size_t item, Frame* child, size_t words
    ) except -1 nogil:
        cdef uint32_t count = frame.counts[item], min_count = self.min_count
        cdef const uint64_t* covers = frame.covers
        cdef const uint64_t* cover = covers + item * words
        cdef uint32_t* shared = self.shared.data()
        cdef uint32_t* picked = self.found.data()
        cdef uint32_t* perfect_items = self.tree.next_perfect()
        cdef size_t other, at, size = frame.size, first = item, end = item, perfect = 0
        spend(&self.spent, size * (8 + words) // 4)

        for other in range(item + 1, size):
            shared[other] = count_common(cover, covers + other * words, words)
        end += pick(shared, item + 1, size, min_count, count, picked + item)
        perfect = pick(shared, item + 1, size, count, count + 1, perfect_items)
        for at in range(perfect):
            perfect_items[at] = frame.ranks[perfect_items[at]]

        cdef const uint64_t* core = NULL
        cdef uint32_t most = 0, enough = min_count if self.target == MAXIMAL and end == item else count
        if self.target != ALL and item:
            if words > LANE_WORDS and self.target == CLOSED:
                core = self.common_rows(frame, item, picked + item, end - item)
            for other in range(item):
                if core == NULL or is_subset(core, covers + other * words, words):
                    shared[other] = count_common(cover, covers + other * words, words)
                else:
                    shared[other] = 0
                most = max(most, shared[other])
            if most >= enough:
                return BLOCKED
            if end > item:
                first -= pick(shared, 0, item, min_count, count, self.blocking.data())
                memcpy(picked + first, self.blocking.data(), (item - first) * sizeof(uint32_t))
        if end == item:
            return perfect

        child.size, child.blockers, child.words = end - first, item - first, words
        reserve_items(child, child.size)
        for at in range(end - first):
            child.counts[at] = shared[picked[first + at]]
            child.ranks[at] = frame.ranks[picked[first + at]]
        if child.size > 1 or self.target == MAXIMAL:
            fill_covers(child, covers, words, item, count, picked + first)
        return perfect

    cdef const uint64_t* common_rows(
        self, const Frame* frame, size_t item, const uint32_t* tail, size_t size
    ) except? NULL nogil:
        """The rows that every itemset from this one down keeps, or NULL if none. A blocker must hold them all."""
        cdef size_t at, words = frame.words
        cdef uint64_t* core = <uint64_t*>reserve(&self.cover_room, words * sizeof(uint64_t))
        cdef const uint64_t* rows = frame.covers + item * words
        for at in range(size):
            if not intersect(core, rows, frame.covers + tail[at] * words, words):
                return NULL
            rows = core
        return rows

    cdef int64_t settle_pivot(self, Frame* frame) except -1 nogil:
        """Grows one itemset greedily as far as it goes, reports it if maximal, and moves its items last.

        Every other maximal itemset has an item outside it. Returns where those items end.
        """
        cdef size_t words = frame.words, tail = frame.size - frame.blockers, at, item, inside = 0, outside
        cdef size_t cover_bytes = words * sizeof(uint64_t)
        cdef uint64_t* order = <uint64_t*>reserve(&self.order_room, tail * sizeof(uint64_t))
        cdef uint64_t* sorted_covers = <uint64_t*>reserve(&self.cover_room, (tail + 2) * cover_bytes)
        cdef uint64_t* held = sorted_covers + tail * words
        cdef uint64_t* trial = held + words
        cdef uint32_t* ranks = self.found.data()
        cdef uint32_t count = 0, shared
        for at in range(tail):
            item = frame.blockers + at
            order[at] = <uint64_t>frame.counts[item] << 32 | at << 1
            ranks[at] = frame.ranks[item]
        sort(order, order + tail)
        memcpy(sorted_covers, frame.covers + frame.blockers * words, tail * cover_bytes)
        memset(held, 0xFF, cover_bytes)
        for at in reversed(range(tail)):
            shared = intersect(trial, held, sorted_covers + (<uint32_t>order[at] >> 1) * words, words)
            if shared >= self.min_count:
                held, trial, count = trial, held, shared
                order[at] |= 1
                inside += 1

        cdef size_t[2] slots = [frame.blockers, frame.size - inside]
        for at in range(tail):
            item = slots[order[at] & 1]
            slots[order[at] & 1] += 1
            frame.counts[item] = order[at] >> 32
            frame.ranks[item] = ranks[<uint32_t>order[at] >> 1]
            memcpy(frame.covers + item * words, sorted_covers + (<uint32_t>order[at] >> 1) * words, cover_bytes)
        outside = frame.size - inside

        if self.tree.length + inside > self.max_len:
            return outside
        for item in reversed(range(frame.blockers)):
            if frame.counts[item] >= self.min_count <= count_common(held, frame.covers + item * words, words):
                return outside
        memcpy(self.tree.next_perfect(), frame.ranks + outside + 1, (inside - 1) * sizeof(uint32_t))
        self.tree.enter(frame.ranks[outside], count, inside - 1)
        self.tree.report()
        self.tree.leave()
        return outside

    cdef int64_t gather(self, const Frame* frame, size_t item) except -1 nogil:
        """Copies the rows of `item` side by side, so that the passes over them have no row loop to mispredict."""
        cdef size_t at, size = 0, last = frame.starts[frame.size] - 1, room = self.gathered.size() - 128
        cdef uint32_t* gathered = self.gathered.data()
        cdef const uint32_t* source
        cdef uint32_t ends
        for at in range(frame.starts[item], frame.starts[item + 1]):
            source = frame.entries + frame.occurrences[min(at + PREFETCH_ROWS, last)]
            prefetch(source)
            prefetch(source + 15)
            source = frame.entries + frame.occurrences[at]
            ends = 0
            while not ends:
                if size > room:
                    self.gathered.resize(2 * size)
                    gathered, room = self.gathered.data(), 2 * size - 128
                ids_store(gathered + size, ids_load(source))
                ends = ids_signs(ids_load(source))
                size += lowest_bit(ends | 1 << (ID_LANES - 1)) + 1
                source += ID_LANES
        spend(&self.spent, 200 + 4 * size)
        return size

    cdef size_t tally(self, size_t size) noexcept nogil:
        """Counts the gathered entries. Lists the frequent items in `found`, ascending, and returns how many."""
        cdef const uint32_t* gathered = self.gathered.data()
        cdef uint32_t* tallies = self.tallies.data()
        cdef uint32_t* found = self.found.data()
        cdef uint32_t code, tally, min_count = self.min_count, lowest = UINT32_MAX, highest = 0
        cdef size_t at, frequent = 0
        for at in range(size):
            code = gathered[at] & ENTRY_CODE
            tally = tallies[code] = tallies[code] + 1
            if tally == min_count:
                set_bit(self.frequent.data(), code)
                lowest, highest = min(lowest, code), max(highest, code)
        for at in range(lowest >> 6, (highest >> 6) + 1):
            while self.frequent[at]:
                found[frequent] = 64 * at + lowest_bit(self.frequent[at])
                frequent += 1
                self.frequent[at] &= self.frequent[at] - 1
        return frequent

    cdef int64_t narrow_lists(self, const Frame* frame, size_t item, Frame* child) except -1 nogil:
        """As `narrow_covers`, from a frame of lists."""
        cdef size_t size = self.gather(frame, item), frequent = self.tally(size), at, entries = 0
        cdef uint32_t count = frame.counts[item], other, shared
        cdef int64_t perfect = 0
        reserve_items(child, frequent)
        for at in range(frequent):
            other = self.found[at]
            shared = self.tallies[other]
            if other == item:
                continue
            if shared < count:
                self.codes[other] = child.size
                child.ranks[child.size] = frame.ranks[other]
                child.counts[child.size] = shared
                child.size += 1
                child.blockers += other < item
                entries += shared
            elif other > item:
                self.tree.next_perfect()[perfect] = frame.ranks[other]
                perfect += 1
            else:
                perfect = BLOCKED
                break

        if perfect != BLOCKED and child.size > child.blockers:
            self.lay_out(child, size, entries)
        for at in range(frequent):
            self.codes[self.found[at]] = UINT32_MAX
        if frame.size < 8 * size:
            memset(self.tallies.data(), 0, frame.size * sizeof(uint32_t))
        else:
            for at in range(size):
                self.tallies[self.gathered[at] & ENTRY_CODE] = 0
        return perfect

    cdef int lay_out(self, Frame* frame, size_t size, size_t entries) except -1 nogil:
        """Fills a frame whose items are known, from the gathered rows, in the cheaper layout."""
        if self.target == ALL and (frame.size == 1 or self.tree.depth + 2 >= self.max_len):
            return 0
        cdef uint64_t* kept = <uint64_t*>reserve(&self.kept_room, (entries + 1) * sizeof(uint64_t))
        cdef const uint32_t* gathered = self.gathered.data()
        cdef const uint32_t* codes = self.codes.data()
        cdef uint64_t rows = 0, wanted, row_ends
        cdef uint32_t[64] mapped
        cdef size_t at, first, end = 0
        memset(&self.gathered[size], 0, 64 * sizeof(uint32_t))
        for first in range(0, size, 64):
            for at in range(64):
                mapped[at] = codes[gathered[first + at] & ENTRY_CODE]
            wanted = ~signs_of_64(mapped) & UINT64_MAX >> (64 - min(size - first, <size_t>64))
            row_ends = signs_of_64(gathered + first)
            while wanted:
                kept[end] = (rows + popcount(row_ends & (wanted - 1) & ~wanted)) << 32 | mapped[lowest_bit(wanted)]
                end += 1
                wanted &= wanted - 1
            rows += popcount(row_ends)

        if covers_are_cheaper(frame.blockers, frame.size - frame.blockers, rows, entries):
            frame.words = cover_words(rows)
            frame.covers = <uint64_t*>reserve(&frame.row_room, frame.size * frame.words * sizeof(uint64_t))
            memset(frame.covers, 0, frame.size * frame.words * sizeof(uint64_t))
            for at in range(entries):
                set_bit(frame.covers + <uint32_t>kept[at] * frame.words, kept[at] >> 32)
            return 0

        frame.words = 0
        frame.starts = <uint32_t*>reserve(&frame.row_room, (frame.size + 1 + 2 * entries) * sizeof(uint32_t))
        frame.occurrences = frame.starts + frame.size + 1
        frame.entries = frame.occurrences + entries
        kept[entries] = rows << 32
        for at in range(entries):
            frame.entries[at] = <uint32_t>kept[at] | <uint32_t>(kept[at] >> 32 != kept[at + 1] >> 32) << 31
        # Each item's cursor starts one slot up, and ends as the start of the next item.
        frame.starts[0] = frame.starts[1] = 0
        for at in range(1, frame.size):
            frame.starts[at + 1] = frame.starts[at] + frame.counts[at - 1]
        deliver(frame.entries, 0, entries, frame.starts + 1, frame.occurrences, self.target != ALL)
        return 0
