# peerd: tiered
"""Counts candidates in baskets of ascending ranks, one first item (a root) at a time.

Pairs are tallied from the root's baskets. Longer candidates are counted by intersecting tid bitmaps over those baskets
alone, so a bitmap is short when the data is sparse and full when it is dense.
"""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from bits cimport count_common, count_common_runs, intersect, prefetch
from runtime cimport spend, to_array

import numpy as np

ctypedef const uint64_t* const_words

cdef enum:
    AHEAD = 12
    LINE_WORDS = 8
    # Visiting a basket's item again costs about as much as sweeping this many tallies.
    SWEEP = 16


cdef inline uint64_t* aligned(uint64_t* words) noexcept nogil:
    return <uint64_t*>((<size_t>words + 63) & ~<size_t>63)


cdef class Occurrences:
    """Occurrence lists: for each item, the last position of every basket that has it and a higher rank.

    With `customers`, a number for each basket, every count is of distinct customers. A customer's baskets are adjacent.
    """

    cdef const uint32_t[::1] values
    cdef uint32_t[::1] ends
    cdef int64_t[::1] starts
    cdef size_t item_count
    cdef bint by_customer
    # For each occurrence, whether it is its customer's last in the item's list.
    cdef uint8_t[::1] is_last

    def __init__(
        self, const int64_t[::1] offsets, const uint32_t[::1] values, size_t item_count,
        const uint32_t[::1] customers=None,
    ):
        self.values, self.item_count, self.by_customer = values, item_count, customers is not None
        cdef int64_t[::1] starts = np.zeros(item_count + 2, np.int64)
        cdef uint32_t[::1] ends = np.zeros(values.shape[0] + AHEAD, np.uint32)
        cdef int64_t row, at, last, spent = 0
        with nogil:
            for at in range(values.shape[0]):
                starts[values[at] + 2] += 1
            for row in range(1, offsets.shape[0]):
                starts[values[offsets[row] - 1] + 2] -= 1
            for at in range(<int64_t>item_count):
                starts[at + 2] += starts[at + 1]
            for row in range(offsets.shape[0] - 1):
                last = offsets[row + 1] - 1
                for at in range(offsets[row], last):
                    ends[starts[values[at] + 1]] = last
                    starts[values[at] + 1] += 1
                spend(&spent, 4 * (last - offsets[row]))
        self.starts, self.ends = starts, ends
        if self.by_customer:
            self.mark_last(offsets, customers)

    cdef mark_last(self, const int64_t[::1] offsets, const uint32_t[::1] customers):
        self.is_last = np.empty(self.values.shape[0], np.uint8)
        cdef int64_t[::1] stops = np.array(self.starts[1:]), later_customer = np.full(self.item_count, -1, np.int64)
        cdef int64_t row, at, spent = 0
        cdef uint32_t item
        with nogil:
            for row in range(offsets.shape[0] - 2, -1, -1):
                for at in range(offsets[row], offsets[row + 1] - 1):
                    item = self.values[at]
                    stops[item] -= 1
                    self.is_last[stops[item]] = later_customer[item] != customers[row]
                    later_customer[item] = customers[row]
                spend(&spent, 4 * (offsets[row + 1] - offsets[row]))

    def bitmap_words(self):
        """The length of a bitmap over each item's baskets, in whole cache lines."""
        baskets = np.diff(self.starts[:self.item_count + 1])
        return (baskets + 64 * LINE_WORDS - 1) // (64 * LINE_WORDS) * LINE_WORDS

    cdef inline const uint32_t* basket_end(self, int64_t occurrence) noexcept nogil:
        cdef const uint32_t* coming = &self.values[0] + self.ends[occurrence + AHEAD]
        prefetch(coming)
        prefetch(coming - 12)
        return &self.values[0] + self.ends[occurrence]

    cdef int64_t tally(self, uint32_t root, uint32_t* tallies, uint32_t* stamps, int64_t* spent) except -1 nogil:
        """Adds the root's pairs to `tallies`, and returns how many it met.

        An item's stamp is the customer who last added to it. No two roots use the same stamp, so none is cleared.
        """
        cdef const uint32_t* end
        cdef const uint32_t* item
        cdef int64_t at, met = 0
        cdef uint32_t stamp = self.starts[root] + 1
        for at in range(self.starts[root], self.starts[root + 1]):
            item = end = self.basket_end(at)
            if self.by_customer:
                while item[0] != root:
                    tallies[item[0]] += stamps[item[0]] != stamp
                    stamps[item[0]] = stamp
                    item -= 1
                stamp += self.is_last[at]
            else:
                while item[0] != root:
                    tallies[item[0]] += 1
                    item -= 1
            met += end - item
            spend(spent, 8 + (end - item))
        return met

    cdef void take(
        self, uint32_t root, int64_t met, uint32_t* tallies, uint32_t min_count, vector[uint64_t]& taken
    ) noexcept nogil:
        """Clears the tallies, keeping those that reach `min_count` as item << 32 | tally, in order."""
        cdef const uint32_t* item
        cdef int64_t at
        taken.clear()
        if met * SWEEP > <int64_t>(self.item_count - root):
            if min_count != UINT32_MAX:
                for at in range(root + 1, <int64_t>self.item_count):
                    if tallies[at] >= min_count:
                        taken.push_back(<uint64_t>at << 32 | tallies[at])
            memset(tallies + root, 0, (self.item_count - root) * sizeof(uint32_t))
            return
        for at in range(self.starts[root], self.starts[root + 1]):
            item = self.basket_end(at)
            while item[0] != root:
                if tallies[item[0]] >= min_count:
                    taken.push_back(<uint64_t>item[0] << 32 | tallies[item[0]])
                tallies[item[0]] = 0
                item -= 1
        sort(taken.begin(), taken.end())

    def add_pairs(self, const int64_t[::1] offsets, uint32_t start, uint32_t stop, uint32_t[::1] out):
        """Adds to the counts of these roots' pairs, in time that does not depend on how many are in no basket."""
        if self.by_customer:
            raise ValueError("add_pairs counts baskets, not customers: use pairs_at")
        cdef const uint32_t* end
        cdef const uint32_t* item
        cdef uint32_t* counts = &out[0]
        cdef uint32_t root
        cdef int64_t spent = 0, at, highest, shift
        with nogil:
            for root in range(start, stop):
                highest, shift = root + offsets[root + 1] - offsets[root], offsets[root] - root - 1
                if highest == root:
                    continue
                for at in range(self.starts[root], self.starts[root + 1]):
                    item = end = self.basket_end(at)
                    while item[0] > highest:
                        item -= 1
                    while item[0] != root:
                        counts[shift + item[0]] += 1
                        item -= 1
                    spend(&spent, 8 + (end - item))

    def pairs_at_least(
        self, const int64_t[::1] offsets, uint32_t start, uint32_t stop, int64_t min_count, size_t limit
    ):
        """Positions and counts, for a `min_count` above 0. Gives up once there are more than `limit`."""
        cdef vector[uint32_t] tallies = vector[uint32_t](self.item_count), counts
        cdef vector[uint32_t] stamps = vector[uint32_t](self.item_count * self.by_customer)
        cdef vector[uint64_t] taken
        cdef vector[int64_t] positions
        cdef uint64_t pair
        cdef uint32_t root
        cdef int64_t spent = 0, position, met
        with nogil:
            for root in range(start, stop):
                if self.starts[root + 1] - self.starts[root] < min_count:
                    continue
                met = self.tally(root, tallies.data(), stamps.data(), &spent)
                self.take(root, met, tallies.data(), min_count, taken)
                for pair in taken:
                    position = offsets[root] + <int64_t>(pair >> 32) - root - 1
                    if position < offsets[root + 1]:
                        positions.push_back(position)
                        counts.push_back(<uint32_t>pair)
                if counts.size() > limit:
                    break
        return to_array(positions.data(), counts.size(), "int64"), to_array(counts.data(), counts.size(), "uint32")

    def pairs_at(self, const uint32_t[::1] roots, const uint32_t[::1] items, uint32_t[::1] out):
        """The counts of these pairs, which are grouped by root."""
        cdef vector[uint32_t] tallies = vector[uint32_t](self.item_count)
        cdef vector[uint32_t] stamps = vector[uint32_t](self.item_count * self.by_customer)
        cdef vector[uint64_t] taken
        cdef Py_ssize_t at = 0
        cdef uint32_t root
        cdef int64_t spent = 0, met
        with nogil:
            while at < roots.shape[0]:
                root = roots[at]
                met = self.tally(root, tallies.data(), stamps.data(), &spent)
                while at < roots.shape[0] and roots[at] == root:
                    out[at] = tallies[items[at]]
                    at += 1
                self.take(root, met, tallies.data(), UINT32_MAX, taken)

    cdef int project(
        self, uint32_t root, const uint32_t* partners, size_t count, size_t words, uint64_t* word_of, uint64_t* out,
        int64_t* spent,
    ) except -1 nogil:
        """Writes each partner's bitmap over the root's baskets, gathering 64 baskets at a time in `word_of`."""
        cdef int64_t at, first = self.starts[root], stop = self.starts[root + 1]
        cdef const uint32_t* item
        cdef size_t word, column
        cdef uint64_t bit
        for column in range(count):
            word_of[partners[column]] = 0
            memset(out + (column + 1) * words - LINE_WORDS, 0, LINE_WORDS * sizeof(uint64_t))
        for word in range(<size_t>(stop - first + 63) // 64):
            bit = 1
            for at in range(first, min(first + 64, stop)):
                item = self.basket_end(at)
                while item[0] != root:
                    word_of[item[0]] |= bit
                    item -= 1
                bit <<= 1
            first += 64
            for column in range(count):
                out[column * words + word] = word_of[partners[column]]
                word_of[partners[column]] = 0
            spend(spent, 2000 + 2 * count)
        return 0

    cdef size_t project_last(self, uint32_t root, uint64_t* out) noexcept nogil:
        """Writes `is_last` as a bitmap over the root's baskets, and returns its length in words, without padding."""
        cdef size_t at, first = self.starts[root], baskets = self.starts[root + 1] - first, words = (baskets + 63) // 64
        memset(out, 0, words * sizeof(uint64_t))
        for at in range(baskets):
            out[at >> 6] |= <uint64_t>self.is_last[first + at] << (at & 63)
        return words

    def count(
        self, const int64_t[::1] roots, list levels, const int64_t[::1] offsets, const uint32_t[::1] siblings,
        const int64_t[::1] row_starts, const int64_t[::1] partner_starts, const int64_t[::1] bitmap_words,
        uint64_t[::1] kept, const int64_t[::1] places, uint8_t[::1] built, uint32_t[::1] out, int64_t first_position,
    ):
        """Adds the counts of these roots' candidates to `out`, which begins at `first_position`.

        `levels` runs from level 2. A root's rows are `partner_starts` in the first of them and `row_starts` in the
        last. With `kept`, its bitmaps stay there at its place, and `built` says whether they are there already.
        """
        cdef vector[const uint32_t*] parents, items
        cdef const uint32_t[::1] view
        for level in levels:
            view = level.parents
            parents.push_back(&view[0])
            view = level.items
            items.push_back(&view[0])
        cdef size_t words, partners, last = len(levels) - 1
        cdef vector[uint64_t] word_of = vector[uint64_t](self.item_count)
        cdef vector[const uint64_t*] bitmap_of = vector[const_words](self.item_count)
        cdef vector[const uint64_t*] prefix = vector[const_words](last + 1)
        cdef vector[uint32_t] path = vector[uint32_t](last + 1, UINT32_MAX)
        cdef const uint32_t* partner
        cdef const uint32_t* last_items = items[last]
        cdef const uint64_t* bitmap
        cdef uint64_t* stack
        cdef uint64_t* projected
        cdef int64_t at, root, row, position, depth, spent = 0
        cdef uint32_t node
        cdef bint keeping = kept is not None
        cdef size_t most = 0, run_words = 0
        for at in range(roots.shape[0]):
            root = roots[at]
            partners = 0 if keeping else partner_starts[root + 1] - partner_starts[root]
            most = max(most, <size_t>bitmap_words[root] * (last + partners + self.by_customer))
        # An array, so that the memory budget is asked for it.
        cdef uint64_t[::1] scratch = np.empty(most + LINE_WORDS, np.uint64)
        cdef uint64_t* run_ends = aligned(&scratch[0])
        with nogil:
            for at in range(roots.shape[0]):
                root = roots[at]
                words, partner = bitmap_words[root], items[0] + partner_starts[root]
                partners = partner_starts[root + 1] - partner_starts[root]
                stack = run_ends + words * self.by_customer
                if self.by_customer:
                    run_words = self.project_last(root, run_ends)
                projected = aligned(&kept[0]) + places[root] if keeping else stack + words * last
                if not (keeping and built[root]):
                    self.project(root, partner, partners, words, word_of.data(), projected, &spent)
                    built[root] = keeping
                for position in range(<int64_t>partners):
                    bitmap_of[partner[position]] = projected + position * words
                for row in range(row_starts[root], row_starts[root + 1]):
                    if offsets[row] == offsets[row + 1]:
                        continue
                    # Only the prefixes that the row before did not share are intersected again. NULL is empty.
                    depth, node = last, row
                    while depth >= 0 and path[depth] != node:
                        path[depth] = node
                        node = parents[depth][node]
                        depth -= 1
                    for depth in range(depth + 1, <int64_t>last + 1):
                        bitmap = bitmap_of[items[depth][path[depth]]]
                        if depth == 0:
                            prefix[0] = bitmap
                        elif prefix[depth - 1] and intersect(
                            stack + (depth - 1) * words, prefix[depth - 1], bitmap, words
                        ):
                            prefix[depth] = stack + (depth - 1) * words
                        else:
                            prefix[depth] = NULL
                    bitmap = prefix[last]
                    if bitmap and self.by_customer:
                        for position in range(offsets[row], offsets[row + 1]):
                            out[position - first_position] += count_common_runs(
                                bitmap, bitmap_of[last_items[siblings[position]]], run_ends, run_words
                            )
                    elif bitmap:
                        for position in range(offsets[row], offsets[row + 1]):
                            out[position - first_position] += count_common(
                                bitmap, bitmap_of[last_items[siblings[position]]], words
                            )
                    spend(&spent, (offsets[row + 1] - offsets[row] + 2) * (4 + words // 8))
