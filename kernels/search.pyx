# peerd: tiered
"""The depth-first search for all, closed or maximal itemsets in one site's baskets."""

from libc.stdint cimport UINT32_MAX, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort

from bits cimport count_common, intersect, is_subset, lowest_bit, padded_words, prefetch, set_bit
from frames cimport (
    ENTRY_CODE, Frame, Room, covers_are_cheaper, deliver, repack_if_worthwhile, reserve, reserve_items,
)
from ids cimport ID_LANES, ids_load, ids_signs, ids_store
from runtime cimport spend

include "tree_writer.pxi"

cdef enum Target:
    ALL, CLOSED, MAXIMAL

cdef enum:
    BLOCKED = -2  # an earlier item is in every basket of the itemset, so another branch has found it
    PREFETCH_ROWS = 12


@cython.final
cdef class Searcher:
    """Searches branches of a shared root frame. Each thread needs its own."""

    cdef object root_arrays
    cdef vector[Frame] frames  # by depth
    cdef TreeWriter tree
    cdef Target target
    cdef uint32_t min_count
    cdef size_t max_len
    cdef int64_t spent
    cdef vector[uint32_t] gathered, tallies, codes, found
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
        self.found.resize(size + 1)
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

    def search(self, size_t start, size_t stop, deliver_block):
        """Delivers the tree's blocks for the itemsets whose rarest item has a rank in start..stop."""
        cdef size_t item
        self.tree.deliver = deliver_block
        with nogil:
            for item in range(start, stop):
                self.branch(&self.frames[0], item)
        self.tree.flush()

    cdef int branch(self, Frame* frame, size_t item) except -1 nogil:
        cdef Frame* child = frame + 1
        cdef int64_t perfect = 0
        cdef size_t branches, next_item
        child.size = child.blockers = 0
        if self.target != ALL or (item + 1 < frame.size and self.tree.depth + 1 < self.max_len):
            perfect = self.narrow_covers(frame, item, child) if frame.words else self.narrow_lists(frame, item, child)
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

    cdef inline int64_t narrow_covers(self, const Frame* frame, size_t item, Frame* child) except -1 nogil:
        """Makes the frame of the baskets that also hold `item`. Returns how many items are perfect, or BLOCKED."""
        cdef size_t words = frame.words, other, first = item, end = item, perfect = 0
        cdef uint32_t count = frame.counts[item], min_count = self.min_count, shared
        cdef const uint64_t* cover = frame.covers + item * words
        cdef uint32_t* perfect_items = self.tree.next_perfect()
        cdef uint64_t* covers = <uint64_t*>reserve(&child.row_room, frame.size * words * sizeof(uint64_t))
        reserve_items(child, frame.size)
        for other in range(item + 1, frame.size):
            shared = intersect(covers + end * words, cover, frame.covers + other * words, words)
            child.counts[end] = shared
            child.ranks[end] = perfect_items[perfect] = frame.ranks[other]
            perfect += shared == count
            end += shared - min_count < count - min_count
        spend(&self.spent, frame.size * (8 + words) // 4)

        cdef const uint64_t* core = NULL
        if self.target != ALL and item:
            if self.target == CLOSED:
                core = self.common_rows(cover, covers + item * words, end - item, words)
            for other in reversed(range(item)):
                if core != NULL and not is_subset(core, frame.covers + other * words, words):
                    continue
                shared = intersect(covers + (first - 1) * words, cover, frame.covers + other * words, words)
                if shared == count:
                    return BLOCKED
                child.counts[first - 1] = shared
                first -= shared >= min_count
                if self.target == MAXIMAL and end == item and first < item:
                    return BLOCKED

        child.size = end - first
        child.blockers = item - first
        child.ranks += first
        child.counts += first
        child.covers = covers + first * words
        child.words = words
        repack_if_worthwhile(child, cover, count)
        return perfect

    cdef inline const uint64_t* common_rows(
        self, const uint64_t* cover, const uint64_t* tail, size_t size, size_t words
    ) except? NULL nogil:
        """The rows that every itemset below this one keeps, or NULL if none. A blocker must hold them all."""
        cdef uint64_t* core = <uint64_t*>reserve(&self.cover_room, words * sizeof(uint64_t))
        cdef size_t item
        if size == 0:
            return cover
        cover = tail
        for item in range(1, size):
            if not intersect(core, cover, tail + item * words, words):
                return NULL
            cover = core
        return cover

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
        cdef size_t at, size = 0, stop = frame.starts[item + 1], room = self.gathered.size() - ID_LANES
        cdef uint32_t* gathered = self.gathered.data()
        cdef const uint32_t* source
        cdef uint32_t ends
        for at in range(frame.starts[item], stop):
            source = frame.entries + frame.occurrences[min(at + PREFETCH_ROWS, stop - 1)]
            prefetch(source)
            prefetch(source + 15)
            source = frame.entries + frame.occurrences[at]
            ends = 0
            while not ends:
                if size > room:
                    self.gathered.resize(2 * size)
                    gathered, room = self.gathered.data(), 2 * size - ID_LANES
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
        cdef uint64_t rows = 0
        cdef uint32_t code
        cdef size_t at, end = 0
        for at in range(size):
            code = codes[gathered[at] & ENTRY_CODE]
            kept[end] = rows << 32 | code
            end += code != UINT32_MAX
            rows += gathered[at] >> 31

        if covers_are_cheaper(frame.blockers, frame.size - frame.blockers, rows, entries):
            frame.words = padded_words(rows)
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
