"""Decides which baskets of an ingest repeat others. Each function takes a table of `Key` rows and gives their marks.

The caller passes the order that sorts the table by `key`. Rows with one key are then taken by `place`: stored baskets,
those that the ingest is to delete, and last the incoming ones as they came.
"""

from libc.stdint cimport int64_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from runtime cimport spend

import numpy as np

cdef struct Key:
    uint64_t key
    uint64_t second
    uint64_t content
    uint64_t traits
    uint64_t place

ctypedef pair[uint64_t, int64_t] Member

cpdef enum Side:
    # The top two bits of `place`.
    STORED = 0
    OUTGOING = 1
    INCOMING = 2

cpdef enum Trait:
    # The low bits of `traits`. The rest number the basket's source, from 1; 0 is the store.
    HAS_TIME = 1
    HAS_ID = 2
    PER_SOURCE = 4

cpdef enum Mark:
    # Not stored, since it is there already.
    SKIPPED = 1
    # An incoming basket that takes the place of one that is the same, or of one that differs.
    SAME = 2
    CHANGED = 4
    # An earlier basket that an incoming one stands for, and one that must therefore go.
    MATCHED = 8
    REMOVED = 16
    # Its id is taken, and the data set has no rule for that.
    CONFLICT = 32
    # It has the items and the time of an earlier basket, and either lacks an id or both have one.
    LOOKALIKE = 64
    LOOKALIKE_WITH_ID = 128
    # An earlier source of this ingest has its id with other items.
    SPLIT = 256

cpdef enum Rule:
    REFUSE = 0
    REPLACE = 1
    KEEP = 2


cdef inline int side_of(const Key* row) noexcept nogil:
    return row.place >> 62


cdef Py_ssize_t next_group(
    const Key* rows, const int64_t[::1] order, Py_ssize_t start, vector[Member]& group
) except -1 nogil:
    """Fills `group` with the rows that have the key of order[start], and returns where the next key begins."""
    cdef Py_ssize_t stop = start
    group.clear()
    while stop < order.shape[0] and rows[order[stop]].key == rows[order[start]].key:
        group.push_back(Member(rows[order[stop]].place, order[stop]))
        stop += 1
    if group.size() > 1:
        sort(group.begin(), group.end())
    return stop


cdef Py_ssize_t find(const Key* rows, vector[int64_t]& among, const Key* row, bint same_content) noexcept nogil:
    """The last of `among` with the row's id, or -1. `second` tells apart the ids that share a key."""
    cdef Py_ssize_t at = among.size() - 1
    while at >= 0 and (rows[among[at]].second != row.second or same_content and rows[among[at]].content != row.content):
        at -= 1
    return at


def match_ids(const uint64_t[:, ::1] table, const int64_t[::1] order, Rule rule):
    """`key` and `second` are hashes of the id, and `content` of all else that is stored."""
    marked = np.zeros(table.shape[0], np.uint16)
    cdef unsigned short[::1] marks = marked
    cdef const Key* rows = <const Key*>&table[0, 0]
    cdef const Key* row
    cdef vector[Member] group
    cdef vector[int64_t] live, outgoing
    cdef Member member
    cdef Py_ssize_t start = 0, at
    cdef int64_t me, other, spent = 0
    with nogil:
        while start < order.shape[0]:
            start = next_group(rows, order, start, group)
            live.clear()
            outgoing.clear()
            for member in group:
                me, row = member.second, &rows[member.second]
                spend(&spent, 16)
                if side_of(row) == OUTGOING:
                    outgoing.push_back(me)
                    continue
                if side_of(row) == INCOMING:
                    # Without a time, equal baskets under one id may well be two.
                    at = find(rows, live, row, True) if row.traits & HAS_TIME or rule == REPLACE else -1
                    if at >= 0:
                        marks[me] |= SKIPPED
                        marks[live[at]] |= MATCHED
                        continue
                    at = find(rows, live, row, False)
                    if at >= 0 and side_of(&rows[live[at]]) == INCOMING and (rule != KEEP or row.traits & HAS_TIME):
                        marks[me] |= SPLIT
                    if at >= 0 and rule != KEEP:
                        other = live[at]
                        live.erase(live.begin() + at)
                        if rule == REFUSE or find(rows, live, row, False) >= 0:
                            marks[me] |= CONFLICT
                        marks[me] |= CHANGED
                        marks[other] |= MATCHED | REMOVED
                    elif (at := find(rows, outgoing, row, False)) >= 0:
                        marks[me] |= SAME if rows[outgoing[at]].content == row.content else CHANGED
                        marks[outgoing[at]] |= MATCHED
                        outgoing.erase(outgoing.begin() + at)
                live.push_back(me)
    return marked


def match_lookalikes(const uint64_t[:, ::1] table, const int64_t[::1] order):
    """`key` is a hash of the items and the time. An earlier basket is the lookalike of at most one from each source."""
    marked = np.zeros(table.shape[0], np.uint16)
    cdef unsigned short[::1] marks = marked
    cdef const Key* rows = <const Key*>&table[0, 0]
    cdef const Key* row
    cdef vector[Member] group
    cdef vector[int64_t] live, outgoing
    cdef Member member
    cdef Py_ssize_t start = 0, unmatched = 0
    cdef int64_t me, spent = 0
    cdef uint64_t source
    with nogil:
        while start < order.shape[0]:
            start = next_group(rows, order, start, group)
            live.clear()
            outgoing.clear()
            source = 0
            for member in group:
                me, row = member.second, &rows[member.second]
                spend(&spent, 16)
                if side_of(row) == OUTGOING:
                    outgoing.push_back(me)
                    continue
                if side_of(row) == INCOMING:
                    if row.traits // PER_SOURCE != source:
                        source, unmatched = row.traits // PER_SOURCE, live.size()
                    if outgoing.size():
                        marks[me] |= SAME if rows[outgoing.back()].content == row.content else CHANGED
                        marks[outgoing.back()] |= MATCHED
                        outgoing.pop_back()
                    elif unmatched and row.traits & HAS_TIME:
                        unmatched -= 1
                        marks[me] |= (
                            LOOKALIKE_WITH_ID if row.traits & rows[live[unmatched]].traits & HAS_ID else LOOKALIKE
                        )
                live.push_back(me)
    return marked
