"""Numbers the items of Python lists.

The caller keeps the GIL throughout, so no object can change, and native threads that never call into the
interpreter may read them. Threads from `peerd.kernels.parallel` could not: they need the GIL to start.
"""

from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libcpp.vector cimport vector

from bits cimport prefetch
from string_table cimport Slot, WordTable, close_table, find_key, find_long, find_word, open_table

import numpy as np


cdef extern from "Python.h" nogil:
    PyTypeObject PyUnicode_Type, PyLong_Type, PyFloat_Type, PyList_Type, PyTuple_Type
    PyTypeObject* type_of "Py_TYPE" (PyObject* value)
    PyObject** members_of "PySequence_Fast_ITEMS" (PyObject* sequence)
    Py_ssize_t size_of "Py_SIZE" (PyObject* sequence)
    bint is_compact "PyUnicode_IS_COMPACT" (PyObject* text)
    bint is_compact_ascii "PyUnicode_IS_COMPACT_ASCII" (PyObject* text)
    void* characters_of "PyUnicode_DATA" (PyObject* text)
    int width_of "PyUnicode_KIND" (PyObject* text)
    Py_ssize_t length_of "PyUnicode_GET_LENGTH" (PyObject* text)
    double float_of "PyFloat_AS_DOUBLE" (PyObject* number)
    # Cython's own spelling of PyUnstable_Long_IsCompact, which Python 3.11 lacks.
    bint is_small "__Pyx_PyLong_IsCompact" (PyObject* number)
    Py_ssize_t small_value "__Pyx_PyLong_CompactValue" (PyObject* number)
    long long large_value "PyLong_AsLongLongAndOverflow" (PyObject* number, int* overflow)

cdef extern from "<thread>" namespace "std" nogil:
    cdef cppclass thread:
        thread(void (*work)(void*) noexcept nogil, void* argument) except +
        void join()


cdef enum:
    # Kinds of word, beside a str's bytes per character (1, 2 or 4).
    WHOLE_NUMBER = 0
    FRACTION = 3
    SMALL_NUMBER = 5
    IDENTITY = 6


cdef struct Lane:
    WordTable table
    WordTable firsts  # its text is the address of the first object of each code
    PyObject** rows
    const int64_t* offsets
    uint32_t* values
    size_t start
    size_t stop
    bint repeats
    bint changed
    char apart[128]  # keeps two lanes off one cache line


cdef inline Slot* find_object(WordTable* table, PyObject* item) noexcept nogil:
    cdef uint64_t bits
    cdef double fraction
    cdef int overflow
    if type_of(item) == &PyUnicode_Type:
        if is_compact_ascii(item):
            return find_word(table, <uint8_t*>characters_of(item), length_of(item), 1)
        if is_compact(item):
            return find_word(table, <uint8_t*>characters_of(item), length_of(item) * width_of(item), width_of(item))
    elif type_of(item) == &PyLong_Type:
        if is_small(item):
            return find_key(table, <uint32_t>small_value(item) | <uint64_t>SMALL_NUMBER << 60, <uint8_t*>item, 0)
        bits = large_value(item, &overflow)
        if not overflow:
            return find_long(table, <uint8_t*>&bits, 8, WHOLE_NUMBER)
    elif type_of(item) == &PyFloat_Type:
        fraction = float_of(item)
        return find_long(table, <uint8_t*>&fraction, 8, FRACTION)
    return find_key(table, <uint64_t>item >> 3 | <uint64_t>IDENTITY << 60, <uint8_t*>item, 0)


cdef inline void note_first(Lane* lane, PyObject* item) noexcept nogil:
    find_key(&lane.firsts, lane.table.count, <uint8_t*>&item, sizeof(PyObject*))


cdef inline PyObject* first_of(Lane* lane, size_t code) noexcept nogil:
    return (<PyObject**>lane.firsts.text)[code]


cdef inline bint is_row(PyObject* row) noexcept nogil:
    return type_of(row) == &PyList_Type or type_of(row) == &PyTuple_Type


cdef inline PyObject** items_of(PyObject* row) noexcept nogil:
    if is_row(row):
        return members_of(row)
    return NULL


cdef void read_lane(void* argument) noexcept nogil:
    cdef Lane* lane = <Lane*>argument
    cdef PyObject** items
    cdef PyObject** coming = NULL
    cdef uint32_t* out
    cdef size_t row, at, length, coming_length, known = 0
    cdef uint32_t mark
    cdef Slot* slot
    for row in range(lane.start, lane.stop):
        coming_length = 0
        if row + 16 < lane.stop:
            prefetch(lane.rows[row + 16])
            coming = items_of(lane.rows[row + 8])
            prefetch(coming)
            prefetch(coming + 8)
            coming = items_of(lane.rows[row + 3])
            coming_length = lane.offsets[row + 4] - lane.offsets[row + 3]
            if not is_row(lane.rows[row + 3]) or size_of(lane.rows[row + 3]) != coming_length:
                coming_length = 0
        items, length = items_of(lane.rows[row]), lane.offsets[row + 1] - lane.offsets[row]
        if not is_row(lane.rows[row]) or size_of(lane.rows[row]) != length:
            lane.changed = True
            return
        out, mark = lane.values + lane.offsets[row], row + 1
        for at in range(length):
            if at < coming_length:
                prefetch(<char*>coming[at] + 24)
            slot = find_object(&lane.table, items[at])
            out[at] = slot.code
            if slot.last_row == mark:
                out[at] = UINT32_MAX
                lane.repeats = True
            slot.last_row = mark
            if lane.table.count != known:
                known = lane.table.count
                note_first(lane, items[at])


def measure(list rows):
    """The rows' offsets, or None unless each row is exactly a list or a tuple."""
    cdef Py_ssize_t count = len(rows)
    measured = np.empty(count + 1, np.int64)
    cdef int64_t[::1] offsets = measured
    return measured if len(rows) == count and fill_offsets(rows, offsets) else None


cdef bint fill_offsets(list rows, int64_t[::1] offsets) noexcept:
    cdef PyObject** members = members_of(<PyObject*>rows)
    cdef Py_ssize_t row, count = len(rows)
    offsets[0] = 0
    for row in range(count):
        if row + 16 < count:
            prefetch(members[row + 16])
        if not is_row(members[row]):
            return False
        offsets[row + 1] = offsets[row] + size_of(members[row])
    return True


cdef void run_lanes(Lane* lanes, size_t count) except *:
    cdef vector[thread*] helpers
    cdef thread* helper
    cdef size_t at
    helpers.reserve(count)
    try:
        for at in range(1, count):
            helpers.push_back(new thread(read_lane, &lanes[at]))
        read_lane(&lanes[0])
    finally:
        for helper in helpers:
            helper.join()
            del helper


cdef void join_lane(Lane* main, Lane* lane, uint32_t* moved) noexcept nogil:
    """Gives `lane`'s values the codes of `main`."""
    cdef size_t code, known
    cdef int64_t at
    for code in range(lane.table.count):
        known = main.table.count
        moved[code] = find_object(&main.table, first_of(lane, code)).code
        if main.table.count != known:
            note_first(main, first_of(lane, code))
    for at in range(lane.offsets[lane.start], lane.offsets[lane.stop]):
        if lane.values[at] != UINT32_MAX:
            lane.values[at] = moved[lane.values[at]]


def number_items(list rows, const int64_t[::1] offsets, const int64_t[::1] cuts, uint32_t[::1] values):
    """Fills `values`, a thread per span of `cuts`. A repeat within a row becomes UINT32_MAX.

    Returns an object for each code, and whether there was a repeat; or None if the rows changed since `measure`.
    """
    cdef size_t count = cuts.shape[0] - 1, at, code
    cdef Lane* lanes = <Lane*>calloc(count, sizeof(Lane))
    cdef Lane* lane
    cdef vector[uint32_t] moved
    cdef bint repeats = False
    # Made now, since making a container can run the collector, and with it any Python code.
    firsts = []
    if not lanes:
        raise MemoryError
    try:
        for at in range(count):
            lane = &lanes[at]
            if not open_table(&lane.table) or not open_table(&lane.firsts):
                raise MemoryError
            lane.rows, lane.offsets, lane.values = members_of(<PyObject*>rows), &offsets[0], &values[0]
            lane.start, lane.stop = cuts[at], cuts[at + 1]
        if len(rows) + 1 != offsets.shape[0]:
            return None
        run_lanes(lanes, count)
        for at in range(count):
            lane = &lanes[at]
            if lane.changed:
                return None
            if at and not (lane.table.failed or lane.firsts.failed):
                moved.resize(lane.table.count)
                join_lane(lanes, lane, moved.data())
            if lane.table.failed or lane.firsts.failed or lanes.table.failed or lanes.firsts.failed:
                raise MemoryError
            repeats |= lane.repeats
        for code in range(lanes.table.count):
            firsts.append(<object>first_of(lanes, code))
        return firsts, repeats
    finally:
        for at in range(count):
            close_table(&lanes[at].table)
            close_table(&lanes[at].firsts)
        free(lanes)
