"""Builds the table of edges, looks itemsets up in it, and finds the closed and maximal ones with it."""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t
from libcpp.algorithm cimport upper_bound
from libcpp.vector cimport vector

from edges cimport Edge, Edges, edges_in, slot_for, step, step_each, walk
from runtime cimport spend
from tree cimport Node, depth_of, extensions_of, node_after

import numpy as np


def build(list blocks, size_t nodes, uint32_t baskets):
    table = np.zeros((3 * nodes + 2, 3), np.uint32)
    cdef Edges edges = edges_in(table)
    cdef vector[uint32_t] path = vector[uint32_t](1)
    cdef const uint32_t[::1] block
    cdef const Node* node
    cdef int64_t spent = 0
    edges.slots[0] = Edge(UINT32_MAX, UINT32_MAX, baskets)
    for block in blocks:
        with nogil:
            node = <const Node*>&block[0]
            while node < <const Node*>(&block[0] + block.shape[0]):
                path.resize(depth_of(node))
                path.push_back(slot_for(edges, path.back(), node.item))
                edges.slots[path.back()] = Edge(path[depth_of(node) - 1], node.item + 1, node.count)
                node = node_after(node)
            spend(&spent, 10 * block.shape[0])
    return table


def look_up(const uint32_t[:, ::1] table, const int64_t[::1] offsets, const uint32_t[::1] ranks):
    """The count of each frequent itemset, given as ascending ranks."""
    found = np.empty(offsets.shape[0] - 1, np.uint32)
    cdef uint32_t[::1] counts = found
    cdef Edges edges = edges_in(table)
    cdef const uint32_t* first = &ranks[0] if ranks.shape[0] else NULL
    cdef Py_ssize_t row
    cdef int64_t spent = 0
    with nogil:
        for row in range(counts.shape[0]):
            counts[row] = edges.slots[walk(edges, 0, first + offsets[row], first + offsets[row + 1])].count
            spend(&spent, 100)
    return found


def mark_subsumed(const uint32_t[:, ::1] table, const uint32_t[::1] block, bint same_count_only, uint8_t[::1] subsumed):
    """Marks the nodes that this block shows not to be maximal or, with `same_count_only`, not closed.

    Take a node's itemset X, perfect extensions included, and the last item j that X could gain. Then X + j is the
    itemset of a node with j on its path. So it is enough to drop each path item from each node in turn.
    """
    cdef Edges edges = edges_in(table)
    cdef const Node* node = <const Node*>&block[0]
    cdef vector[uint32_t] slots = vector[uint32_t](1)
    # By depth: the nodes of the itemset up to that node's item, less each path item; and its later perfect extensions.
    cdef vector[vector[uint32_t]] subsets = vector[vector[uint32_t]](1)
    cdef vector[vector[uint32_t]] later = vector[vector[uint32_t]](1)
    cdef vector[uint32_t] whole_subsets
    cdef uint32_t subset, item
    cdef size_t depth, at
    cdef int64_t spent = 0
    with nogil:
        while node < <const Node*>(&block[0] + block.shape[0]):
            depth = depth_of(node)
            if depth == subsets.size():
                subsets.resize(depth + 1)
                later.resize(depth + 1)
            subsets[depth] = subsets[depth - 1]
            later[depth].clear()
            for item in later[depth - 1]:
                if item < node.item:
                    step_each(edges, subsets[depth].data(), depth - 1, item)
                else:
                    later[depth].push_back(item)
            step_each(edges, subsets[depth].data(), depth - 1, node.item)
            slots.resize(depth)
            subsets[depth].push_back(slots.back())
            slots.push_back(step(edges, slots.back(), node.item))
            for at in range(node.extension_count):
                item = extensions_of(node)[at]
                later[depth].insert(upper_bound(later[depth].begin(), later[depth].end(), item), item)

            whole_subsets = subsets[depth]
            for item in later[depth]:
                step_each(edges, whole_subsets.data(), depth, item)
            for subset in whole_subsets:
                if edges.slots[subset].count == node.count or not same_count_only:
                    subsumed[subset] = True
            spend(&spent, 5 * depth * (later[depth].size() + 1))
            node = node_after(node)


def without_subsumed(const uint32_t[:, ::1] table, const uint32_t[::1] block, const uint8_t[::1] subsumed):
    """A copy of the block in which the marked nodes are prefixes only."""
    copy = np.array(block)
    cdef uint32_t[::1] words = copy
    cdef Edges edges = edges_in(table)
    cdef Node* node = <Node*>&words[0]
    cdef vector[uint32_t] slots = vector[uint32_t](1)
    with nogil:
        while node < <Node*>(&words[0] + words.shape[0]):
            slots.resize(depth_of(node))
            slots.push_back(step(edges, slots.back(), node.item))
            node.place |= subsumed[slots.back()]
            node = node_after(node)
    return copy
