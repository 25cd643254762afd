"""Tests, orders and matches rules. Each takes a `peerd.mining.rule_set.RuleSet`."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from edges cimport Edges, edges_in, step
from runtime cimport spend

import numpy as np


cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"


cdef struct Side:
    const uint32_t* ids
    int64_t length


cdef struct Rule:
    Side left, right
    uint32_t count
    int64_t position


@cython.final
cdef class View:
    cdef const int64_t[::1] left_offsets, right_offsets
    cdef const uint32_t[::1] left_ids, right_ids
    cdef const uint32_t[:, :] counts
    cdef const uint32_t* left
    cdef const uint32_t* right
    cdef int64_t size

    def __init__(self, rules):
        self.left_offsets, self.left_ids = rules.antecedents.offsets, rules.antecedents.values
        self.right_offsets, self.right_ids = rules.consequents.offsets, rules.consequents.values
        self.left = &self.left_ids[0] if self.left_ids.shape[0] else NULL
        self.right = &self.right_ids[0] if self.right_ids.shape[0] else NULL
        self.counts = rules.counts
        self.size = len(rules)

    cdef inline Rule at(self, int64_t row) noexcept nogil:
        return Rule(
            Side(self.left + self.left_offsets[row], self.left_offsets[row + 1] - self.left_offsets[row]),
            Side(self.right + self.right_offsets[row], self.right_offsets[row + 1] - self.right_offsets[row]),
            self.counts[0, row],
            row,
        )


def count_marked(const int64_t[::1] offsets, const uint32_t[::1] ids, const uint8_t[::1] marks):
    """How many of each row's items are marked."""
    found = np.empty(offsets.shape[0] - 1, np.uint32)
    cdef uint32_t[::1] out = found
    cdef int64_t row, at
    cdef uint32_t marked
    with nogil:
        for row in range(out.shape[0]):
            marked = 0
            for at in range(offsets[row], offsets[row + 1]):
                marked += marks[ids[at]]
            out[row] = marked
    return found


def certain_rules(
    const int32_t[::1] offsets, const int32_t[::1] ids, const int64_t[::1] counts, const int64_t[::1] needed,
    int64_t max_consequent,
):
    """A lower bound on the rules of these itemsets, found without making any.

    `needed[i]` is the count at which an itemset's rule with item i as its only antecedent reaches the confidence.
    If the itemset has that count, every split with i among the antecedents reaches it too.
    """
    cdef double rules = 0, splits, doubtful
    cdef int64_t row, at, length, enough, size
    with nogil:
        for row in range(counts.shape[0]):
            length, enough = offsets[row + 1] - offsets[row], 0
            for at in range(offsets[row], offsets[row + 1]):
                enough += counts[row] >= needed[ids[at]]
            splits = doubtful = 1
            for size in range(1, min(length, max_consequent + 1) if enough else 0):
                splits = splits * (length - size + 1) / size
                if size > enough:
                    doubtful = doubtful * (length - size + 1) / (size - enough)
                rules += splits - (doubtful if size >= enough else 0)
                if rules > 1e18:
                    break
    return rules


def reach_lift(const uint32_t[:, :] counts, uint64_t baskets, uint64_t numerator, uint64_t denominator):
    found = np.empty(counts.shape[1], np.uint8)
    cdef uint8_t[::1] out = found
    cdef int64_t row
    with nogil:
        for row in range(out.shape[0]):
            out[row] = (
                <uint128>(counts[0, row] * baskets) * denominator
                >= <uint128>(<uint64_t>counts[1, row] * counts[2, row]) * numerator
            )
    return found.view(bool)


cdef inline void merge_ranks(Rule rule, const int32_t* ranks_by_id, vector[uint32_t]& items) noexcept nogil:
    """The rule's items in rank order: each is twice its rank, plus 1 for a consequent."""
    cdef int64_t at
    items.clear()
    for at in range(rule.left.length):
        items.push_back(2 * <uint32_t>ranks_by_id[rule.left.ids[at]])
    for at in range(rule.right.length):
        items.push_back(2 * <uint32_t>ranks_by_id[rule.right.ids[at]] + 1)
    sort(items.begin(), items.end())


def look_up(rules, const uint32_t[:, ::1] table, const int32_t[::1] ranks_by_id):
    """What the table holds for each rule's whole itemset, its antecedents and its consequents: three rows."""
    cdef View view = View(rules)
    found = np.empty((3, view.size), np.uint32)
    cdef uint32_t[:, ::1] out = found
    cdef Edges edges = edges_in(table)
    cdef vector[uint32_t] items
    cdef uint32_t[3] nodes
    cdef uint32_t item
    cdef int64_t row, part, spent = 0
    with nogil:
        for row in range(view.size):
            merge_ranks(view.at(row), &ranks_by_id[0], items)
            nodes[0] = nodes[1] = nodes[2] = 0
            for item in items:
                nodes[0] = step(edges, nodes[0], item >> 1)
                nodes[1 + (item & 1)] = step(edges, nodes[1 + (item & 1)], item >> 1)
            for part in range(3):
                out[part, row] = edges.slots[nodes[part]].count
            spend(&spent, 200)
    return found


cdef struct RedundancyTest:
    Edges edges
    const uint32_t* end
    uint64_t both, left
    int64_t spent


cdef bint has_general_rule(
    RedundancyTest* rule, const uint32_t* item, uint32_t left, uint32_t both, int64_t to_drop, int64_t antecedents
) except -1 nogil:
    """Whether dropping `to_drop` of the `antecedents` from `item` on can leave a rule that is as confident."""
    while item < rule.end:
        if not item[0] & 1:
            if to_drop and has_general_rule(rule, item + 1, left, both, to_drop - 1, antecedents - 1):
                return True
            if to_drop == antecedents:
                return False
            antecedents -= 1
            left = step(rule.edges, left, item[0] >> 1)
        both = step(rule.edges, both, item[0] >> 1)
        item += 1
    spend(&rule.spent, 100)
    return rule.edges.slots[both].count * rule.left >= rule.edges.slots[left].count * rule.both


def improve(rules, const uint32_t[:, ::1] table, const int32_t[::1] ranks_by_id):
    """Whether each rule is more confident than every rule with its consequents and only some of its antecedents."""
    cdef View view = View(rules)
    found = np.ones(view.size, np.uint8)
    cdef uint8_t[::1] out = found
    cdef RedundancyTest test = RedundancyTest(edges_in(table), NULL, 0, 0, 0)
    cdef vector[uint32_t] items
    cdef Rule rule
    cdef int64_t row, to_drop
    with nogil:
        for row in range(view.size):
            rule = view.at(row)
            merge_ranks(rule, &ranks_by_id[0], items)
            test.end, test.both, test.left = items.data() + items.size(), rule.count, view.counts[1, row]
            # Dropping a single antecedent already exposes nearly every redundant rule.
            for to_drop in range(1, rule.left.length):
                if has_general_rule(&test, items.data(), 0, 0, to_drop, rule.left.length):
                    out[row] = False
                    break
    return found.view(bool)


cdef inline int compare(Side one, Side other) noexcept nogil:
    cdef int64_t at
    for at in range(min(one.length, other.length)):
        if one.ids[at] != other.ids[at]:
            return -1 if one.ids[at] < other.ids[at] else 1
    return (one.length > other.length) - (one.length < other.length)


cdef bint comes_first(const Rule& one, const Rule& other) noexcept nogil:
    if one.count != other.count:
        return one.count > other.count
    if one.left.length + one.right.length != other.left.length + other.right.length:
        return one.left.length + one.right.length < other.left.length + other.right.length
    return (compare(one.left, other.left) or compare(one.right, other.right)) < 0


def break_ties(rules, const double[::1] keys, int64_t[::1] order):
    """Sorts each run of `order` that has one key: by falling count, then by length, then by the items."""
    cdef View view = View(rules)
    cdef vector[Rule] run
    cdef int64_t start = 0, stop, at, spent = 0
    with nogil:
        while start < order.shape[0]:
            stop = start + 1
            while stop < order.shape[0] and keys[order[stop]] == keys[order[start]]:
                stop += 1
            if stop > start + 1:
                run.clear()
                for at in range(start, stop):
                    run.push_back(view.at(order[at]))
                sort(run.begin(), run.end(), comes_first)
                for at in range(start, stop):
                    order[at] = run[at - start].position
            spend(&spent, 200 * (stop - start))
            start = stop


cdef inline uint64_t mixed(uint64_t state, Side side) noexcept nogil:
    cdef int64_t at
    for at in range(side.length):
        state = (state ^ state >> 29 ^ side.ids[at]) * 0x9E3779B97F4A7C15ULL
    return state + side.length


cdef inline size_t slot_of(Rule rule, View held, const int32_t[::1] slots) noexcept nogil:
    cdef size_t slot = (mixed(mixed(1, rule.left), rule.right) >> 32) * slots.shape[0] >> 32
    cdef Rule other
    while slots[slot] >= 0:
        other = held.at(slots[slot])
        if not compare(rule.left, other.left) and not compare(rule.right, other.right):
            break
        slot = slot + 1 if slot + 1 < slots.shape[0] else 0
    return slot


def match(rules, others):
    """Where each of `rules` is among `others`, or -1."""
    cdef View sought = View(rules), held = View(others)
    cdef int32_t[::1] slots = np.full(2 * held.size + 1, -1, np.int32)
    found = np.empty(sought.size, np.int64)
    cdef int64_t[::1] out = found
    cdef int64_t row, spent = 0
    with nogil:
        for row in range(held.size):
            slots[slot_of(held.at(row), held, slots)] = row
            spend(&spent, 100)
        for row in range(sought.size):
            out[row] = slots[slot_of(sought.at(row), held, slots)]
            spend(&spent, 100)
    return found
