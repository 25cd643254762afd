# peerd: tiered
"""Joins the rows of a level into candidates, and finds a candidate's subsets.

The children of a row are a sorted run of the next level. Those among the 64 highest ranks are also a bit mask, so
that dense data, where nearly all the work is there, needs no search.
"""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.algorithm cimport lower_bound, upper_bound
from libcpp.vector cimport vector

from bits cimport lowest_bit, popcount, prefetch
from runtime cimport spend

import numpy as np


cdef struct Family:
    uint64_t top
    uint32_t first
    uint32_t end


cdef class Children:
    """A level, indexed by its parents."""

    cdef Family* families
    cdef const uint32_t[::1] parents
    cdef const uint32_t[::1] items
    cdef object storage
    cdef size_t parent_count, item_count
    cdef uint32_t base

    def __init__(self, const uint32_t[::1] parents, const uint32_t[::1] items, size_t parent_count, size_t item_count):
        self.parents, self.items, self.parent_count, self.item_count = parents, items, parent_count, item_count
        self.base = max(item_count, 64) - 64
        self.storage = np.zeros(2 * parent_count + 2, np.uint64)
        cdef uint64_t[::1] words = self.storage
        self.families = <Family*>&words[0]
        cdef Py_ssize_t row
        cdef Family family
        cdef uint64_t same
        family.top = family.first = 0
        with nogil:
            # Families are short and of any length, so a branch at each one's start would mostly be mispredicted.
            for row in range(items.shape[0]):
                same = -<uint64_t>(row > 0 and parents[row] == parents[row - 1])
                family.top = family.top & same | self.bit(items[row])
                family.first = family.first & same | row & ~same
                family.end = row + 1
                self.families[parents[row]] = family

    cdef inline uint64_t bit(self, uint32_t item) noexcept nogil:
        return <uint64_t>(item >= self.base) << ((item - self.base) & 63)

    cdef inline uint32_t child(self, uint32_t parent, uint32_t item) noexcept nogil:
        """The row of a child that exists."""
        cdef Family* family = self.families + parent
        if item >= self.base:
            return family.end - popcount(family.top >> (item - self.base))
        cdef const uint32_t* at = &self.items[0] + family.first
        cdef uint32_t half, left = family.end - family.first
        while left > 1:
            half = left // 2
            at += half if at[half] <= item else 0
            left -= half
        return at - &self.items[0]

    def descend(self, int64_t[::1] rows, const uint32_t[:] items):
        """Replaces each parent in `rows` by its child with that item, or by -1. A parent of -1 stays."""
        cdef Py_ssize_t at
        cdef Family* family
        cdef uint32_t row
        with nogil:
            for at in range(rows.shape[0]):
                if rows[at] < 0:
                    continue
                family = self.families + rows[at]
                row = self.child(rows[at], items[at]) if items[at] < self.item_count and family.end else UINT32_MAX
                rows[at] = <int64_t>row if row < family.end and self.items[row] == items[at] else -1

    def top_masks(self, const uint8_t[::1] joinable):
        """Each parent's joinable children among the highest ranks."""
        masks = np.zeros(self.parent_count, np.uint64)
        cdef uint64_t[::1] out = masks
        cdef Py_ssize_t row
        with nogil:
            for row in range(joinable.shape[0]):
                out[self.parents[row]] |= self.bit(self.items[row]) * joinable[row]
        return masks

    cdef size_t keep_common(
        self, uint32_t* siblings, size_t count, uint32_t parent, const uint8_t* joinable
    ) noexcept nogil:
        """Keeps the siblings whose item is also that of a joinable child of `parent`."""
        cdef const uint32_t* items = &self.items[0]
        cdef uint32_t row = self.families[parent].first, end = self.families[parent].end, wanted, found
        cdef size_t at = 0, kept = 0
        while at < count and row < end:
            wanted, found = items[siblings[at]], items[row]
            siblings[kept] = siblings[at]
            kept += (wanted == found) & joinable[row]
            at += wanted <= found
            row += found <= wanted
        return kept

    def join(
        self, const uint32_t[:, ::1] subsets, const uint8_t[::1] joinable, const uint64_t[::1] masks,
        uint32_t start, uint32_t stop, int64_t[::1] offsets, uint32_t[::1] out, int64_t limit,
    ):
        """Finds, for each row in start..stop, the later siblings with which all its subsets are joinable.

        With no `out`, offsets[row + 1] gets their number. With one, they go there from offsets[row] on.
        Returns how many they are in all, giving up past `limit`.
        """
        cdef vector[uint32_t] sibling_with = vector[uint32_t](self.base), found = vector[uint32_t](self.item_count + 1)
        cdef const uint32_t* items = &self.items[0]
        cdef const uint32_t* own
        cdef Family* family
        cdef Family* other
        cdef uint32_t* listed
        cdef uint32_t row, at, low_end = 0, marked_from = 0, marked_to = 0
        cdef size_t column, count, last = subsets.shape[1] - 1
        cdef uint64_t top
        cdef int64_t total = 0, spent = 0
        cdef bint writing = out is not None
        with nogil:
            for row in range(start, stop):
                own = &subsets[row, 0]
                family = self.families + own[last]
                if not joinable[row] or row + 1 == family.end or (writing and offsets[row] == offsets[row + 1]):
                    continue
                count = 0
                if items[row + 1] < self.base:
                    if row >= marked_to:
                        for at in range(marked_from, marked_to):
                            sibling_with[items[at]] = 0
                        marked_from, marked_to = row + 1, family.end - popcount(family.top)
                        for at in range(marked_from, marked_to):
                            sibling_with[items[at]] = at * joinable[at]
                    other = self.families + own[0]
                    low_end = other.end - popcount(other.top)
                    for at in range(other.first, low_end):
                        found[count] = sibling_with[items[at]]
                        count += (found[count] != 0) & joinable[at]
                    spend(&spent, (low_end - other.first) + count * last)
                    for column in range(1, last):
                        count = self.keep_common(found.data(), count, own[column], &joinable[0])
                top = masks[own[last]]
                for column in range(last):
                    top &= masks[own[column]]
                if writing:
                    listed = &out[offsets[row]]
                    for at in range(count):
                        listed[at] = found[at]
                    while top:
                        listed[count] = family.end - popcount(family.top >> lowest_bit(top))
                        count += 1
                        top &= top - 1
                else:
                    count += popcount(top)
                    offsets[row + 1] = count
                total += count
                if total > limit:
                    break
                spend(&spent, 20 + count)
        return total

    def subsets(
        self, const uint32_t[:, ::1] known, const uint32_t[::1] parents, const uint32_t[::1] siblings,
        uint32_t[:, ::1] out,
    ):
        """The rows of the subsets of each parent joined with its sibling, given those of the parents in `known`."""
        cdef Py_ssize_t at, column, last = known.shape[1] - 1
        cdef const uint32_t* own
        cdef uint32_t* row
        cdef uint32_t item
        cdef int64_t spent = 0
        with nogil:
            for at in range(parents.shape[0]):
                if at + 8 < parents.shape[0]:
                    own = &known[parents[at + 8], 0]
                    for column in range(min(last, 4)):
                        prefetch(self.families + own[column])
                own, row, item = &known[parents[at], 0], &out[at, 0], self.items[siblings[at]]
                for column in range(last):
                    row[column] = self.child(own[column], item)
                row[last], row[last + 1] = siblings[at], parents[at]
                spend(&spent, 10 * last + 10)


def all_parents(const int64_t[::1] offsets):
    """`parents_at` every position."""
    cdef Py_ssize_t at, size = offsets[offsets.shape[0] - 1]
    parents = np.zeros(size + 1, np.uint32)
    cdef uint32_t[::1] out = parents
    cdef uint32_t parent = 0
    with nogil:
        for at in range(offsets.shape[0] - 1):
            out[offsets[at]] = at
        for at in range(size):
            parent = max(parent, out[at])
            out[at] = parent
    return parents[:size]


def parents_at(const int64_t[::1] offsets, const int64_t[::1] positions):
    """The row whose span of `offsets` holds each position. Ascending positions are quickest."""
    parents = np.empty(positions.shape[0], np.uint32)
    cdef uint32_t[::1] out = parents
    cdef int64_t* first = <int64_t*>&offsets[0]
    cdef int64_t position, row = 0, rows = offsets.shape[0] - 1, reach
    cdef Py_ssize_t at
    with nogil:
        for at in range(positions.shape[0]):
            position = positions[at]
            if not 0 <= position < first[rows]:
                raise IndexError("no candidate has this position")
            if position < first[row]:
                row = 0
            if row + 8 <= rows and position < first[row + 8]:
                reach = row
                for reach in range(reach + 1, reach + 8):
                    row += first[reach] <= position
            else:
                reach = 16
                while row + reach < rows and first[row + reach] <= position:
                    reach *= 2
                row = upper_bound(first + row, first + min(row + reach, rows), position) - first - 1
            out[at] = row
    return parents


def locate(
    const int64_t[::1] offsets, const uint32_t[::1] siblings, const int64_t[::1] parents, const int64_t[::1] wanted
):
    """The position of each parent joined with its wanted sibling, or -1."""
    positions = np.full(parents.shape[0], -1, np.int64)
    cdef int64_t[::1] out = positions
    cdef uint32_t* first = <uint32_t*>&siblings[0]
    cdef int64_t position, end
    cdef Py_ssize_t at
    with nogil:
        for at in range(parents.shape[0]):
            if parents[at] >= 0 and wanted[at] >= 0:
                end = offsets[parents[at] + 1]
                position = lower_bound(first + offsets[parents[at]], first + end, <uint32_t>wanted[at]) - first
                if position < end and first[position] == wanted[at]:
                    out[at] = position
    return positions


def least_of(const uint32_t[::1] values, const uint32_t[:, ::1] subsets):
    """values[subsets].min(axis=1), without the table in between."""
    least = np.empty(subsets.shape[0], np.uint32)
    cdef uint32_t[::1] out = least
    cdef Py_ssize_t row, column
    cdef uint32_t lowest
    with nogil:
        for row in range(subsets.shape[0]):
            lowest = UINT32_MAX
            for column in range(subsets.shape[1]):
                lowest = min(lowest, values[subsets[row, column]])
            out[row] = lowest
    return least
