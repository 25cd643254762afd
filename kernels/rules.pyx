"""Splits itemsets into the rules that reach a confidence."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from edges cimport Edges, edges_in, step, step_each
from runtime cimport spend

import numpy as np


@cython.final
cdef class Splitter:
    """Gathers rules in its arrays, and calls `when_full(rules, offsets, ids, counts)` to have them taken away."""

    cdef object offsets, values, counts
    cdef int32_t[:, ::1] side_offsets, side_values
    cdef uint32_t[:, ::1] side_counts
    cdef object table, when_full
    cdef Edges edges
    cdef const int32_t[::1] ids_by_rank
    cdef uint64_t numerator, denominator
    cdef size_t max_consequent, rules
    cdef int64_t spent
    # The itemset being split:
    cdef const uint32_t* ranks
    cdef size_t length
    cdef uint32_t count
    cdef bint is_ordered
    cdef vector[uint64_t] by_id  # each item's id, then its position among the ranks
    cdef vector[uint8_t] in_consequent
    cdef vector[uint32_t] nodes  # for each size of consequent and each item: the antecedents without it, and before it

    def __init__(self, table, ids_by_rank, confidence, size_t max_consequent, size_t longest, size_t batch, when_full):
        self.table, self.ids_by_rank, self.when_full = table, ids_by_rank, when_full
        self.edges = edges_in(table)
        self.numerator, self.denominator = confidence.numerator, confidence.denominator
        self.max_consequent = max_consequent
        self.side_offsets = self.offsets = np.zeros((2, batch + 1), np.int32)
        self.side_values = self.values = np.empty((2, 8 * batch + longest + 1), np.int32)
        self.side_counts = self.counts = np.empty((3, batch), np.uint32)
        self.by_id.resize(longest)
        self.in_consequent.resize(longest)

    def split(self, const int32_t[::1] offsets, const uint32_t[::1] ranks, const int64_t[::1] counts):
        cdef Py_ssize_t row
        with nogil:
            for row in range(counts.shape[0]):
                self.length = offsets[row + 1] - offsets[row]
                if self.length > 1:
                    self.ranks, self.count, self.is_ordered = &ranks[offsets[row]], counts[row], False
                    self.extend_consequent(0, 0, 0, 0)

    cpdef int flush(self) except -1:
        if self.rules:
            self.when_full(self.rules, self.offsets, self.values, self.counts)
            self.rules = 0
        return 0

    cdef int extend_consequent(self, size_t first, uint32_t before, uint32_t consequent, size_t size) except -1 nogil:
        """Tries each item from `first` on as one more consequent. `before` is the node of the antecedents so far.

        A longer consequent never has a higher confidence, so one that fails is not extended.
        """
        cdef Edges edges = self.edges
        cdef size_t at, length = self.length
        cdef uint32_t antecedent_count, longer, rank
        if self.nodes.size() < 2 * (size + 1) * length:
            self.nodes.resize(2 * (size + 1) * length)
        cdef uint32_t* walked = &self.nodes[2 * size * length]
        for at in range(first, length):
            rank = self.ranks[at]
            step_each(edges, walked + first, at - first, rank)
            walked[at] = walked[length + at] = before
            if at + 1 < length:
                before = step(edges, before, rank)
        for at in range(first, length):
            antecedent_count = edges.slots[self.nodes[2 * size * length + at]].count
            if self.count * self.denominator >= antecedent_count * self.numerator:
                longer = step(edges, consequent, self.ranks[at])
                self.in_consequent[at] = True
                self.put(antecedent_count, edges.slots[longer].count)
                if size + 1 < self.max_consequent and size + 2 < length and at + 1 < length:
                    self.extend_consequent(at + 1, self.nodes[(2 * size + 1) * length + at], longer, size + 1)
                self.in_consequent[at] = False
        return spend(&self.spent, 5 * length * (length - first))

    cdef inline void order_by_id(self) noexcept nogil:
        cdef size_t at, slot
        cdef uint64_t key
        for at in range(self.length):
            key = <uint64_t>self.ids_by_rank[self.ranks[at]] << 32 | at
            for slot in range(at):
                self.by_id[slot], key = min(self.by_id[slot], key), max(self.by_id[slot], key)
            self.by_id[at] = key
        self.is_ordered = True

    cdef inline int put(self, uint32_t antecedent_count, uint32_t consequent_count) except -1 nogil:
        cdef size_t longest_side = max(self.side_offsets[0, self.rules], self.side_offsets[1, self.rules])
        if self.rules == self.side_counts.shape[1] or longest_side + self.length >= self.side_values.shape[1]:
            with gil:
                self.flush()
        if not self.is_ordered:
            self.order_by_id()
        cdef size_t rule = self.rules, at, is_consequent
        cdef size_t left = self.side_offsets[0, rule], right = self.side_offsets[1, rule]
        cdef int32_t* antecedents = &self.side_values[0, 0]
        cdef int32_t* consequents = &self.side_values[1, 0]
        for at in range(self.length):
            antecedents[left] = consequents[right] = self.by_id[at] >> 32
            is_consequent = self.in_consequent[<uint32_t>self.by_id[at]]
            left += 1 - is_consequent
            right += is_consequent
        self.side_offsets[0, rule + 1], self.side_offsets[1, rule + 1] = left, right
        self.side_counts[0, rule] = self.count
        self.side_counts[1, rule] = antecedent_count
        self.side_counts[2, rule] = consequent_count
        self.rules += 1
        return 0
