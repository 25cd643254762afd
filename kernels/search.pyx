# peerd: tiered
"""The depth-first search for all, closed or maximal itemsets in one site's baskets.

Each step projects the database (projection.pxd) on one more item: by intersecting tid bitmaps, as Eclat does, or
by counting the rows in the item's occurrence list, as LCM does. Perfect extensions get no branch. Closed itemsets are
found by LCM's prefix-preserving closure extension: a branch is pruned if its closure has an earlier item.
"""

from libc.stdint cimport UINT32_MAX, UINT64_MAX, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort

from bits cimport LANE_WORDS, count_common, intersect, is_subset, lowest_bit, popcount, prefetch, set_bit
from projection cimport (
    ENTRY_CODE, Buffer, Database, bitmap_words, bitmaps_are_cheaper, deliver_occurrences, fill_bitmaps, reserve,
    reserve_items,
)
from ids cimport ID_LANES, ids_load, ids_signs, ids_store, pick, signs_of_64
from runtime cimport spend

include "tree_writer.pxi"

cdef enum Target:
    ALL, CLOSED, MAXIMAL

cdef enum:
    PRUNED = -2  # an earlier item extends the itemset, so no itemset in this branch is closed or maximal
    PREFETCH_ROWS = 32


@cython.final
cdef class Searcher(Walker):
    """Searches branches of a shared root database. Each thread needs its own."""

    cdef object root_arrays
    cdef vector[Database] databases  # by depth
    cdef Target target
    cdef uint32_t min_count
    cdef size_t max_len
    cdef int64_t spent
    cdef vector[uint32_t] gathered, tallies, codes, found, shared, earlier_found
    cdef vector[uint64_t] frequent
    cdef Buffer kept_buffer, bitmap_buffer, order_buffer

    def __cinit__(self, root, str target, uint32_t min_count, size_t max_len):
        cdef size_t size = len(root.counts)
        self.root_arrays = root
        self.target = <Target><int>("all", "closed", "maximal").index(target)
        self.min_count = min_count
        self.max_len = max_len
        self.tree = TreeWriter(size)
        self.databases.resize(size + 2)
        self.gathered.resize(1024)
        self.tallies.resize(size)
        self.codes.resize(size, UINT32_MAX)
        self.found.resize(size + 2 * ID_LANES)
        self.shared.resize(size + 64)
        self.earlier_found.resize(size + 2 * ID_LANES)
        self.frequent.resize(size // 64 + 1)

        cdef Database* db = &self.databases[0]
        db.size = size
        db.words = root.bitmaps.shape[1]
        db.ranks = <uint32_t*><size_t>root.ranks.ctypes.data
        db.counts = <uint32_t*><size_t>root.counts.ctypes.data
        db.bitmaps = <uint64_t*><size_t>root.bitmaps.ctypes.data
        db.entries = <uint32_t*><size_t>root.entries.ctypes.data
        db.starts = <uint32_t*><size_t>root.starts.ctypes.data
        db.occurrences = <uint32_t*><size_t>root.occurrences.ctypes.data

    def __dealloc__(self):
        for db in self.databases:
            free(db.item_buffer.memory)
            free(db.row_buffer.memory)
        free(self.kept_buffer.memory)
        free(self.bitmap_buffer.memory)
        free(self.order_buffer.memory)

    cdef int first_branch(self, size_t item) except -1 nogil:
        return self.branch(&self.databases[0], item)

    cdef int branch(self, Database* db, size_t item) except -1 nogil:
        cdef Database* child = db + 1
        cdef int64_t perfect = 0
        cdef size_t branches, next_item
        child.size = child.earlier = 0
        if self.target != ALL or (item + 1 < db.size and self.tree.depth + 1 < self.max_len):
            perfect = self.project(db, item, child)
            if perfect == PRUNED:
                return 0
        self.tree.enter(db.ranks[item], db.counts[item], perfect)
        if self.target == ALL or self.tree.length <= self.max_len:
            if self.target != MAXIMAL or child.size == 0:
                self.tree.report()
            branches = child.size
            if self.target == MAXIMAL and child.words and child.earlier < child.size:
                branches = self.extend_greedily(child)
            for next_item in range(child.earlier, branches):
                self.branch(child, next_item)
        self.tree.leave()
        return 0

    cdef inline int64_t project(self, const Database* db, size_t item, Database* child) except -1 nogil:
        """Projects the database on `item`, into `child`. Returns the number of perfect extensions, or PRUNED."""
        # Most bitmaps are short, and a constant length lets the compiler drop their loops.
        if db.words == 1:
            return self.project_bitmaps(db, item, child, 1)
        if db.words == LANE_WORDS:
            return self.project_bitmaps(db, item, child, LANE_WORDS)
        if db.words:
            return self.project_bitmaps(db, item, child, db.words)
        return self.project_lists(db, item, child)

    cdef inline int64_t project_bitmaps(
        self, const Database* db, size_t item, Database* child, size_t words
    ) except -1 nogil:
        cdef uint32_t count = db.counts[item], min_count = self.min_count
        cdef const uint64_t* bitmaps = db.bitmaps
        cdef const uint64_t* bitmap = bitmaps + item * words
        cdef uint32_t* shared = self.shared.data()
        cdef uint32_t* picked = self.found.data()
        cdef uint32_t* extensions = self.tree.next_extensions()
        cdef size_t other, at, size = db.size, first = item, end = item, perfect = 0
        spend(&self.spent, size * (8 + words) // 4)

        for other in range(item + 1, size):
            shared[other] = count_common(bitmap, bitmaps + other * words, words)
        end += pick(shared, item + 1, size, min_count, count, picked + item)
        perfect = pick(shared, item + 1, size, count, count + 1, extensions)
        for at in range(perfect):
            extensions[at] = db.ranks[extensions[at]]

        cdef const uint64_t* common = NULL
        cdef uint32_t most = 0, enough = min_count if self.target == MAXIMAL and end == item else count
        if self.target != ALL and item:
            if words > LANE_WORDS and self.target == CLOSED:
                common = self.common_rows(db, item, picked + item, end - item)
            for other in range(item):
                if common == NULL or is_subset(common, bitmaps + other * words, words):
                    shared[other] = count_common(bitmap, bitmaps + other * words, words)
                else:
                    shared[other] = 0
                most = max(most, shared[other])
            if most >= enough:
                return PRUNED
            if end > item:
                first -= pick(shared, 0, item, min_count, count, self.earlier_found.data())
                memcpy(picked + first, self.earlier_found.data(), (item - first) * sizeof(uint32_t))
        if end == item:
            return perfect

        child.size, child.earlier, child.words = end - first, item - first, words
        reserve_items(child, child.size)
        for at in range(end - first):
            child.counts[at] = shared[picked[first + at]]
            child.ranks[at] = db.ranks[picked[first + at]]
        if child.size > 1 or self.target == MAXIMAL:
            fill_bitmaps(child, bitmaps, words, item, count, picked + first)
        return perfect

    cdef const uint64_t* common_rows(
        self, const Database* db, size_t item, const uint32_t* tail, size_t size
    ) except? NULL nogil:
        """The rows common to all itemsets of this branch, or NULL if none. An item in a closure is in them all."""
        cdef size_t at, words = db.words
        cdef uint64_t* common = <uint64_t*>reserve(&self.bitmap_buffer, words * sizeof(uint64_t))
        cdef const uint64_t* rows = db.bitmaps + item * words
        for at in range(size):
            if not intersect(common, rows, db.bitmaps + tail[at] * words, words):
                return NULL
            rows = common
        return rows

    cdef int64_t extend_greedily(self, Database* db) except -1 nogil:
        """Grows one itemset greedily as far as it goes, reports it if maximal, and moves its items last.

        Every other maximal itemset has an item outside it. Returns where those items end.
        """
        cdef size_t words = db.words, tail = db.size - db.earlier, at, item, inside = 0, outside
        cdef size_t bitmap_bytes = words * sizeof(uint64_t)
        cdef uint64_t* order = <uint64_t*>reserve(&self.order_buffer, tail * sizeof(uint64_t))
        cdef uint64_t* sorted_bitmaps = <uint64_t*>reserve(&self.bitmap_buffer, (tail + 2) * bitmap_bytes)
        cdef uint64_t* held = sorted_bitmaps + tail * words
        cdef uint64_t* trial = held + words
        cdef uint32_t* ranks = self.found.data()
        cdef uint32_t count = 0, shared
        for at in range(tail):
            item = db.earlier + at
            order[at] = <uint64_t>db.counts[item] << 32 | at << 1
            ranks[at] = db.ranks[item]
        sort(order, order + tail)
        memcpy(sorted_bitmaps, db.bitmaps + db.earlier * words, tail * bitmap_bytes)
        memset(held, 0xFF, bitmap_bytes)
        for at in reversed(range(tail)):
            shared = intersect(trial, held, sorted_bitmaps + (<uint32_t>order[at] >> 1) * words, words)
            if shared >= self.min_count:
                held, trial, count = trial, held, shared
                order[at] |= 1
                inside += 1

        cdef size_t[2] slots = [db.earlier, db.size - inside]
        for at in range(tail):
            item = slots[order[at] & 1]
            slots[order[at] & 1] += 1
            db.counts[item] = order[at] >> 32
            db.ranks[item] = ranks[<uint32_t>order[at] >> 1]
            memcpy(db.bitmaps + item * words, sorted_bitmaps + (<uint32_t>order[at] >> 1) * words, bitmap_bytes)
        outside = db.size - inside

        if self.tree.length + inside > self.max_len:
            return outside
        for item in reversed(range(db.earlier)):
            if db.counts[item] >= self.min_count <= count_common(held, db.bitmaps + item * words, words):
                return outside
        memcpy(self.tree.next_extensions(), db.ranks + outside + 1, (inside - 1) * sizeof(uint32_t))
        self.tree.enter(db.ranks[outside], count, inside - 1)
        self.tree.report()
        self.tree.leave()
        return outside

    cdef int64_t gather(self, const Database* db, size_t item) except -1 nogil:
        """Copies the rows of `item` side by side, so that the passes over them have no row loop to mispredict."""
        cdef size_t at, size = 0, last = db.starts[db.size] - 1, capacity = self.gathered.size() - 128
        cdef uint32_t* gathered = self.gathered.data()
        cdef const uint32_t* source
        cdef uint32_t ends
        for at in range(db.starts[item], db.starts[item + 1]):
            source = db.entries + db.occurrences[min(at + PREFETCH_ROWS, last)]
            prefetch(source)
            prefetch(source + 15)
            source = db.entries + db.occurrences[at]
            ends = 0
            while not ends:
                if size > capacity:
                    self.gathered.resize(2 * size)
                    gathered, capacity = self.gathered.data(), 2 * size - 128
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

    cdef int64_t project_lists(self, const Database* db, size_t item, Database* child) except -1 nogil:
        """As `project_bitmaps`, from occurrence lists."""
        cdef size_t size = self.gather(db, item), frequent = self.tally(size), at, entries = 0
        cdef uint32_t count = db.counts[item], other, shared
        cdef int64_t perfect = 0
        reserve_items(child, frequent)
        for at in range(frequent):
            other = self.found[at]
            shared = self.tallies[other]
            if other == item:
                continue
            if shared < count:
                self.codes[other] = child.size
                child.ranks[child.size] = db.ranks[other]
                child.counts[child.size] = shared
                child.size += 1
                child.earlier += other < item
                entries += shared
            elif other > item:
                self.tree.next_extensions()[perfect] = db.ranks[other]
                perfect += 1
            else:
                perfect = PRUNED
                break

        if perfect != PRUNED and child.size > child.earlier:
            self.lay_out(child, size, entries)
        for at in range(frequent):
            self.codes[self.found[at]] = UINT32_MAX
        if db.size < 8 * size:
            memset(self.tallies.data(), 0, db.size * sizeof(uint32_t))
        else:
            for at in range(size):
                self.tallies[self.gathered[at] & ENTRY_CODE] = 0
        return perfect

    cdef int lay_out(self, Database* db, size_t size, size_t entries) except -1 nogil:
        """Fills a database whose items are known, from the gathered rows, in the cheaper layout."""
        if self.target == ALL and (db.size == 1 or self.tree.depth + 2 >= self.max_len):
            return 0
        cdef uint64_t* kept = <uint64_t*>reserve(&self.kept_buffer, (entries + 1) * sizeof(uint64_t))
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

        if bitmaps_are_cheaper(db.earlier, db.size - db.earlier, rows, entries):
            db.words = bitmap_words(rows)
            db.bitmaps = <uint64_t*>reserve(&db.row_buffer, db.size * db.words * sizeof(uint64_t))
            memset(db.bitmaps, 0, db.size * db.words * sizeof(uint64_t))
            for at in range(entries):
                set_bit(db.bitmaps + <uint32_t>kept[at] * db.words, kept[at] >> 32)
            return 0

        db.words = 0
        db.starts = <uint32_t*>reserve(&db.row_buffer, (db.size + 1 + 2 * entries) * sizeof(uint32_t))
        db.occurrences = db.starts + db.size + 1
        db.entries = db.occurrences + entries
        kept[entries] = rows << 32
        for at in range(entries):
            db.entries[at] = <uint32_t>kept[at] | <uint32_t>(kept[at] >> 32 != kept[at + 1] >> 32) << 31
        # Each item's cursor starts one slot up, and ends as the start of the next item.
        db.starts[0] = db.starts[1] = 0
        for at in range(1, db.size):
            db.starts[at + 1] = db.starts[at] + db.counts[at - 1]
        deliver_occurrences(db.entries, 0, entries, db.starts + 1, db.occurrences, self.target != ALL)
        return 0
