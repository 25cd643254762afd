# peerd: tiered
"""Finds an itemset's first superset in a list of itemsets.

The list is a prefix tree from `varint_lists.read_tree`: entry e is the path from node ends[e] up to the root, node 0.
Parents come before their children, and have higher items.
"""

cimport cython
from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from bits cimport count_common, intersect, lowest_bit, popcount, prefetch
from runtime cimport spend, to_array

import numpy as np

cdef enum:
    # The entries are searched a tile at a time. One word then tells which words of an item's bitmap are not zero.
    TILE_WORDS = 64
    TILE = 64 * TILE_WORDS
    FEW_WORDS = 4
    AHEAD = 16


def first_with_pairs(
    const uint32_t[::1] parents, const uint32_t[::1] items, const uint32_t[::1] ends, size_t item_count, size_t limit,
):
    """The pairs that occur in some entry, in order, and the first entry with each. None if more than `limit` do."""
    cdef vector[uint32_t] first_below, by_item, starts, first_with, partners, pairs, firsts
    cdef uint32_t node, above, item, partner
    cdef Py_ssize_t at
    cdef int64_t spent = 0
    with nogil:
        first_below.assign(parents.shape[0], UINT32_MAX)
        for at in reversed(range(ends.shape[0])):
            first_below[ends[at]] = at
        starts.assign(item_count + 1, 0)
        for at in reversed(range(1, parents.shape[0])):
            first_below[parents[at]] = min(first_below[parents[at]], first_below[at])
            starts[items[at]] += 1
        for item in range(item_count):
            starts[item + 1] += starts[item]
        by_item.resize(parents.shape[0])
        for at in reversed(range(1, parents.shape[0])):
            starts[items[at]] -= 1
            by_item[starts[items[at]]] = at
        first_with.assign(item_count, UINT32_MAX)
        for item in range(item_count):
            for at in range(starts[item], starts[item + 1]):
                node = by_item[at]
                above = parents[node]
                while above:
                    partner = items[above]
                    if first_with[partner] == UINT32_MAX:
                        partners.push_back(partner)
                    first_with[partner] = min(first_with[partner], first_below[node])
                    above = parents[above]
                    spent += 3
                spend(&spent, 3)
            if firsts.size() + partners.size() > limit:
                with gil:
                    return None
            sort(partners.begin(), partners.end())
            for partner in partners:
                pairs.push_back(item)
                pairs.push_back(partner)
                firsts.push_back(first_with[partner])
                first_with[partner] = UINT32_MAX
            partners.clear()
    found = to_array(pairs.data(), pairs.size(), "uint32")
    return found.reshape(-1, 2), to_array(firsts.data(), firsts.size(), "uint32")


@cython.final
cdef class Tile:
    """For some consecutive entries, a bitmap per item of those that hold it."""

    cdef uint64_t[:, ::1] bitmaps
    cdef uint64_t[::1] filled_words
    cdef vector[uint32_t] held_items
    # Row d of `prefixes` has the entries with the first d + 1 items of `last`, for d below `known`.
    cdef uint64_t[:, ::1] prefixes
    cdef const uint32_t* last
    cdef size_t known, length

    def __cinit__(self, size_t item_count, size_t length):
        self.bitmaps = np.zeros((item_count, TILE_WORDS), np.uint64)
        self.filled_words = np.zeros(item_count, np.uint64)
        self.prefixes = np.empty((length, TILE_WORDS), np.uint64)
        self.length = length

    cdef int64_t load(
        self, const uint32_t* parents, const uint32_t* items, const uint32_t* ends, size_t entries,
    ) except -1 nogil:
        """Returns how many items the entries have."""
        cdef uint32_t item, node
        cdef size_t entry
        cdef int64_t steps = 0
        for item in self.held_items:
            while self.filled_words[item]:
                self.bitmaps[item, lowest_bit(self.filled_words[item])] = 0
                self.filled_words[item] &= self.filled_words[item] - 1
        self.held_items.clear()
        self.known = 0
        for entry in range(entries):
            if entry + AHEAD < entries:
                prefetch(parents + ends[entry + AHEAD])
                prefetch(items + ends[entry + AHEAD])
            node = ends[entry]
            while node:
                item = items[node]
                if not self.filled_words[item]:
                    self.held_items.push_back(item)
                self.filled_words[item] |= <uint64_t>1 << (entry >> 6)
                self.bitmaps[item, entry >> 6] |= <uint64_t>1 << (entry & 63)
                node = parents[node]
                steps += 1
        return steps

    cdef inline const uint64_t* with_prefix(self, const uint32_t* itemset) noexcept nogil:
        """The entries with all but the last item. Neighbours in sorted order share most of this work."""
        cdef size_t depth = 0
        cdef uint64_t* bitmap
        while depth < self.known and itemset[depth] == self.last[depth]:
            depth += 1
        for depth in range(depth, self.length - 1):
            bitmap = &self.bitmaps[itemset[depth], 0]
            intersect(&self.prefixes[depth, 0], &self.prefixes[depth - 1, 0] if depth else bitmap, bitmap, TILE_WORDS)
        self.last, self.known = itemset, self.length - 1
        return &self.prefixes[self.length - 2, 0]

    cdef inline int first_with(self, const uint32_t* itemset) noexcept nogil:
        """-1 if no entry holds the itemset."""
        cdef uint64_t words = ~<uint64_t>0, entries
        cdef size_t at, word
        for at in range(self.length):
            words &= self.filled_words[itemset[at]]
        if popcount(words) > FEW_WORDS and not count_common(
            self.with_prefix(itemset), &self.bitmaps[itemset[self.length - 1], 0], TILE_WORDS
        ):
            return -1
        while words:
            word = lowest_bit(words)
            entries = ~<uint64_t>0
            for at in range(self.length):
                entries &= self.bitmaps[itemset[at], word]
            if entries:
                return 64 * word + lowest_bit(entries)
            words &= words - 1
        return -1


def first_with_itemsets(
    const uint32_t[::1] parents, const uint32_t[::1] items, const uint32_t[::1] ends, size_t item_count,
    const uint32_t[:, ::1] itemsets, const uint32_t[:, ::1] subsets, const uint32_t[::1] first_with_subset,
):
    """The first entry with each itemset, or UINT32_MAX. It cannot come before the first entry with any subset."""
    found = np.full(itemsets.shape[0], UINT32_MAX, np.uint32)
    cdef uint32_t[::1] firsts = found
    cdef Tile tile = Tile(item_count, itemsets.shape[1])
    cdef vector[uint32_t] open_rows, open_starts
    cdef size_t row, at, kept, start, soonest = UINT32_MAX, base, entries = ends.shape[0]
    cdef int entry
    cdef int64_t spent = 0
    with nogil:
        for row in range(itemsets.shape[0]):
            start = 0
            for at in range(subsets.shape[1]):
                start = max(start, <size_t>first_with_subset[subsets[row, at]])
            if start < entries:
                open_rows.push_back(row)
                open_starts.push_back(start)
                soonest = min(soonest, start)
        while soonest < entries:
            base, soonest, kept = soonest, UINT32_MAX, 0
            spend(&spent, 3 * tile.load(&parents[0], &items[0], &ends[base], min(<size_t>TILE, entries - base)))
            for at in range(open_rows.size()):
                row, start = open_rows[at], open_starts[at]
                if start < base + TILE:
                    entry = tile.first_with(&itemsets[row, 0])
                    if entry >= 0:
                        firsts[row] = base + entry
                        continue
                    start = base + TILE
                open_rows[kept], open_starts[kept] = row, start
                soonest = min(soonest, start)
                kept += 1
            spend(&spent, 20 * open_rows.size())
            open_rows.resize(kept)
    return found
