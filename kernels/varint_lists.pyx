"""The lists that the papers' protocols send: varints, and front-coded names and itemsets.

Each reader takes a payload and a position in it, checks every byte, and returns what it read and where it stopped.
"""

from libc.stdint cimport UINT32_MAX, int64_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector

from runtime cimport spend, to_array

import numpy as np

from peerd.errors import BadMessageError

cdef enum:
    # A name shares fewer bytes than this with the one before, so a short payload cannot decode to a huge one.
    NAME_PREFIXES = 32
    # A step in a tree drops 0, 1 or 2 items and adds one, or else takes the long form, which states both numbers.
    TREE_STEPS = 4
    LONG_FORM = 3

cdef struct Cursor:
    const unsigned char* at
    const unsigned char* end


cdef inline int put(string& out, uint64_t number) except -1 nogil:
    while number > 0x7F:
        out.push_back(<char>(number | 0x80))
        number >>= 7
    out.push_back(<char>number)
    return 0


cdef int refuse(const char* why) except -1 with gil:
    raise BadMessageError(why.decode())


cdef inline int64_t get(Cursor* cursor) except -1 nogil:
    """A varint of at most 56 bits, so that sums of a few cannot overflow."""
    cdef int64_t byte, number = 0
    cdef int position
    for position in range(8):
        if cursor.at == cursor.end:
            refuse("it ends too early")
        byte = cursor.at[0]
        cursor.at += 1
        number |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return number
    return refuse("a number is out of range")


cdef inline int64_t get_item(Cursor* cursor, int64_t minimum, int64_t item_count) except -1 nogil:
    return checked_item(minimum + get(cursor), item_count)


cdef inline int64_t checked_item(int64_t item, int64_t item_count) except -1 nogil:
    return item if item < item_count else refuse("it names an item that is not frequent")


cdef Cursor cursor_at(bytes payload, Py_ssize_t at, Py_ssize_t entries) except *:
    """Every entry takes at least one byte, which bounds what a reader allocates."""
    cdef const unsigned char* start = payload
    if not 0 <= at <= len(payload) or not 0 <= entries <= len(payload) - at:
        refuse("it ends too early")
    return Cursor(start + at, start + len(payload))


cdef inline Py_ssize_t position_of(Cursor cursor, bytes payload):
    return len(payload) - (cursor.end - cursor.at)


def pack_counts(const uint32_t[::1] counts, uint32_t minimum):
    cdef string out
    cdef Py_ssize_t at
    with nogil:
        out.reserve(counts.shape[0])
        for at in range(counts.shape[0]):
            put(out, counts[at] - minimum)
    return <bytes>out


def read_counts(bytes payload, Py_ssize_t at, Py_ssize_t size, int64_t minimum, uint32_t maximum):
    cdef Cursor cursor = cursor_at(payload, at, size)
    read = np.empty(size, np.uint32)
    cdef uint32_t[::1] counts = read
    cdef int64_t count
    with nogil:
        for at in range(size):
            count = minimum + get(&cursor)
            if count > maximum:
                refuse("a count is larger than the baskets allow")
            counts[at] = count
    return read, position_of(cursor, payload)


def pack_names(names):
    cdef string out, previous, name
    cdef size_t kept
    for text in names:
        name = (<str?>text).encode()
        kept = 0
        while kept < min(previous.size(), name.size(), <size_t>NAME_PREFIXES - 1) and previous[kept] == name[kept]:
            kept += 1
        put(out, (name.size() - kept) * NAME_PREFIXES + kept)
        out.append(name, kept, name.size() - kept)
        previous.swap(name)
    return <bytes>out


def read_names(bytes payload, Py_ssize_t at, Py_ssize_t size, int64_t longest):
    cdef Cursor cursor = cursor_at(payload, at, size)
    cdef string name
    cdef int64_t head, kept, added
    cdef list names = []
    for at in range(size):
        head = get(&cursor)
        kept, added = head % NAME_PREFIXES, head // NAME_PREFIXES
        if kept > name.size() or added > cursor.end - cursor.at or kept + added > longest:
            refuse("a name has an impossible length")
        name.resize(kept)
        name.append(<const char*>cursor.at, added)
        cursor.at += added
        try:
            text = name.decode("utf-8")
        except UnicodeDecodeError:
            refuse("a name is not UTF-8")
        if at and text <= names[at - 1]:
            refuse("its names are out of order")
        names.append(text)
    return names, position_of(cursor, payload)


def pack_itemsets(const uint32_t[:, ::1] itemsets):
    """Ascending rows of ascending ranks. Each gives how many items it keeps of the last, then the others as gaps."""
    cdef string out
    cdef Py_ssize_t row, kept, at, length = itemsets.shape[1]
    cdef uint64_t gap
    with nogil:
        for row in range(itemsets.shape[0]):
            kept = 0
            while row and kept < length - 1 and itemsets[row, kept] == itemsets[row - 1, kept]:
                kept += 1
            gap = itemsets[row, kept] - (itemsets[row - 1, kept] + 1 if row else 0)
            put(out, gap * length + kept)
            for at in range(kept + 1, length):
                put(out, itemsets[row, at] - itemsets[row, at - 1] - 1)
    return <bytes>out


def read_itemsets(bytes payload, Py_ssize_t at, Py_ssize_t size, Py_ssize_t length, uint32_t item_count):
    cdef Cursor cursor = cursor_at(payload, at, size)
    read = np.empty((size, length), np.uint32)
    cdef uint32_t[:, ::1] itemsets = read
    cdef Py_ssize_t row, kept
    cdef int64_t head
    with nogil:
        for row in range(size):
            head = get(&cursor)
            kept = head % length
            if kept and not row:
                refuse("its first itemset continues another")
            for at in range(kept):
                itemsets[row, at] = itemsets[row - 1, at]
            itemsets[row, kept] = checked_item(head // length + (itemsets[row - 1, kept] + 1 if row else 0), item_count)
            for at in range(kept + 1, length):
                itemsets[row, at] = get_item(&cursor, itemsets[row, at - 1] + 1, item_count)
    return read, position_of(cursor, payload)


cdef struct Branch:
    size_t start
    size_t stop
    int64_t depth


def tree_order(const int64_t[::1] offsets, const uint32_t[::1] values, int64_t[::1] rows):
    """Sorts `rows`, which are distinct itemsets, as `pack_tree` wants them: by their last items, descending."""
    cdef vector[Branch] branches
    cdef vector[uint64_t] keys = vector[uint64_t](rows.shape[0])
    cdef Branch branch
    cdef size_t at, start
    cdef int64_t row, place, spent = 0
    with nogil:
        branches.push_back(Branch(0, rows.shape[0], 0))
        while not branches.empty():
            branch = branches.back()
            branches.pop_back()
            for at in range(branch.start, branch.stop):
                row = rows[at]
                place = offsets[row + 1] - 1 - branch.depth
                keys[at] = <uint64_t>(UINT32_MAX - values[place] if place >= offsets[row] else 0) << 32 | row
            sort(keys.begin() + branch.start, keys.begin() + branch.stop)
            start = branch.start
            for at in range(branch.start, branch.stop):
                rows[at] = <uint32_t>keys[at]
                if at + 1 == branch.stop or keys[at + 1] >> 32 != keys[at] >> 32:
                    if at > start and keys[at] >> 32:
                        branches.push_back(Branch(start, at + 1, branch.depth + 1))
                    start = at + 1
            spend(&spent, 50 * (branch.stop - branch.start))


def pack_tree(const int64_t[::1] offsets, const uint32_t[::1] values, const int64_t[::1] rows, uint32_t item_count):
    """Itemsets of any length as a walk through their prefix tree, commonest item first, where they share the most."""
    cdef string out
    cdef vector[uint32_t] path
    cdef const uint32_t* last
    cdef int64_t at, kept, length, dropped, gap, spent = 0
    cdef Py_ssize_t row
    with nogil:
        for row in range(rows.shape[0]):
            length = offsets[rows[row] + 1] - offsets[rows[row]]
            last = &values[offsets[rows[row] + 1] - 1]
            kept = 0
            while kept < min(<int64_t>path.size(), length - 1) and path[kept] == last[-kept]:
                kept += 1
            dropped = path.size() - kept
            gap = (path[kept] if dropped else path.back() if kept else item_count) - last[-kept] - 1
            if length == kept + 1 and dropped < LONG_FORM:
                put(out, gap * TREE_STEPS + dropped)
            else:
                put(out, gap * TREE_STEPS + LONG_FORM)
                put(out, dropped)
                put(out, length - kept - 1)
            path.resize(kept)
            for at in range(kept, length):
                if at > kept:
                    put(out, path.back() - last[-at] - 1)
                path.push_back(last[-at])
            spend(&spent, 100)
    return <bytes>out


def read_tree(bytes payload, Py_ssize_t at, Py_ssize_t size, uint32_t item_count):
    """Each node's parent and item, and the node at which each itemset ends. Node 0 is the root."""
    cdef Cursor cursor = cursor_at(payload, at, size)
    cdef vector[uint32_t] parents, items, ends
    cdef vector[pair[uint32_t, uint32_t]] path
    cdef int64_t head, gap, dropped, more, above, spent = 0
    with nogil:
        parents.push_back(0)
        items.push_back(item_count)
        path.push_back(pair[uint32_t, uint32_t](0, item_count))
        while ends.size() < size:
            head = get(&cursor)
            gap, dropped, more = head // TREE_STEPS, head % TREE_STEPS, 0
            if dropped == LONG_FORM:
                dropped = get(&cursor)
                more = get(&cursor)
            if dropped >= path.size():
                refuse("an itemset drops more items than the one before has")
            above = path[path.size() - max(dropped, 1)].second
            path.resize(path.size() - dropped)
            while True:
                above = item_count - 1 - checked_item(item_count - above + gap, item_count)
                parents.push_back(path.back().first)
                path.push_back(pair[uint32_t, uint32_t](items.size(), above))
                items.push_back(above)
                if not more:
                    break
                more -= 1
                gap = get(&cursor)
            ends.push_back(path.back().first)
            spend(&spent, 20)
    return (
        to_array(parents.data(), parents.size(), "uint32"),
        to_array(items.data(), items.size(), "uint32"),
        to_array(ends.data(), ends.size(), "uint32"),
        position_of(cursor, payload),
    )
