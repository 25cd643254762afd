"""Dictionary-encodes the items of Python lists.

The caller keeps the GIL throughout, so no object can change, and native threads that never call into the
interpreter may read them. Threads from `peerd.kernels.parallel` could not: they need the GIL to start.
"""

from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libcpp.vector cimport vector

from bits cimport prefetch
from string_table cimport Slot, StringTable, close_table, find_key, find_long, find_string, open_table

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
    # Cython's own version of PyUnstable_Long_IsCompact, which Python 3.11 lacks.
    bint is_small "__Pyx_PyLong_IsCompact" (PyObject* number)
    Py_ssize_t small_value "__Pyx_PyLong_CompactValue" (PyObject* number)
    long long large_value "PyLong_AsLongLongAndOverflow" (PyObject* number, int* overflow)

cdef extern from "<thread>" namespace "std" nogil:
    cdef cppclass thread:
        thread(void (*work)(void*) noexcept nogil, void* argument) except +
        void join()


cdef enum:
    # Kinds of string table entry, besides a str's bytes per character (1, 2 or 4).
    LARGE_INTEGER = 0
    FLOAT = 3
    SMALL_INTEGER = 5
    IDENTITY = 6


cdef struct Worker:
    StringTable table
    StringTable firsts  # stores the address of the first object seen with each code
    PyObject** rows
    const int64_t* offsets
    uint32_t* values
    size_t start
    size_t stop
    bint repeats
    bint changed
    char padding[128]  # avoids false sharing between workers


cdef inline Slot* find_object(StringTable* table, PyObject* item) noexcept nogil:
    cdef uint64_t bits
    cdef double real
    cdef int overflow
    if type_of(item) == &PyUnicode_Type:
        if is_compact_ascii(item):
            return find_string(table, <uint8_t*>characters_of(item), length_of(item), 1)
        if is_compact(item):
            return find_string(table, <uint8_t*>characters_of(item), length_of(item) * width_of(item), width_of(item))
    elif type_of(item) == &PyLong_Type:
        if is_small(item):
            return find_key(table, <uint32_t>small_value(item) | <uint64_t>SMALL_INTEGER << 60, <uint8_t*>item, 0)
        bits = large_value(item, &overflow)
        if not overflow:
            return find_long(table, <uint8_t*>&bits, 8, LARGE_INTEGER)
    elif type_of(item) == &PyFloat_Type:
        real = float_of(item)
        return find_long(table, <uint8_t*>&real, 8, FLOAT)
    return find_key(table, <uint64_t>item >> 3 | <uint64_t>IDENTITY << 60, <uint8_t*>item, 0)


cdef inline void record_first(Worker* worker, PyObject* item) noexcept nogil:
    find_key(&worker.firsts, worker.table.count, <uint8_t*>&item, sizeof(PyObject*))


cdef inline PyObject* first_of(Worker* worker, size_t code) noexcept nogil:
    return (<PyObject**>worker.firsts.text)[code]


cdef inline bint is_row(PyObject* row) noexcept nogil:
    return type_of(row) == &PyList_Type or type_of(row) == &PyTuple_Type


cdef inline PyObject** items_of(PyObject* row) noexcept nogil:
    if is_row(row):
        return members_of(row)
    return NULL


cdef void encode_rows(void* argument) noexcept nogil:
    cdef Worker* worker = <Worker*>argument
    cdef PyObject** items
    cdef PyObject** ahead = NULL
    cdef uint32_t* out
    cdef size_t row, at, length, ahead_length, known = 0
    cdef uint32_t row_number
    cdef Slot* slot
    for row in range(worker.start, worker.stop):
        ahead_length = 0
        if row + 16 < worker.stop:
            prefetch(worker.rows[row + 16])
            ahead = items_of(worker.rows[row + 8])
            prefetch(ahead)
            prefetch(ahead + 8)
            ahead = items_of(worker.rows[row + 3])
            ahead_length = worker.offsets[row + 4] - worker.offsets[row + 3]
            if not is_row(worker.rows[row + 3]) or size_of(worker.rows[row + 3]) != ahead_length:
                ahead_length = 0
        items, length = items_of(worker.rows[row]), worker.offsets[row + 1] - worker.offsets[row]
        if not is_row(worker.rows[row]) or size_of(worker.rows[row]) != length:
            worker.changed = True
            return
        out, row_number = worker.values + worker.offsets[row], row + 1
        for at in range(length):
            if at < ahead_length:
                prefetch(<char*>ahead[at] + 24)
            slot = find_object(&worker.table, items[at])
            out[at] = slot.code
            if slot.last_row == row_number:
                out[at] = UINT32_MAX
                worker.repeats = True
            slot.last_row = row_number
            if worker.table.count != known:
                known = worker.table.count
                record_first(worker, items[at])


def row_offsets(list rows):
    """The rows' offsets, or None unless each row is exactly a list or a tuple."""
    cdef Py_ssize_t count = len(rows)
    result = np.empty(count + 1, np.int64)
    cdef int64_t[::1] offsets = result
    return result if len(rows) == count and fill_offsets(rows, offsets) else None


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


cdef void run_workers(Worker* workers, size_t count) except *:
    cdef vector[thread*] threads
    cdef thread* started
    cdef size_t at
    threads.reserve(count)
    try:
        for at in range(1, count):
            threads.push_back(new thread(encode_rows, &workers[at]))
        encode_rows(&workers[0])
    finally:
        for started in threads:
            started.join()
            del started


cdef void merge_codes(Worker* main, Worker* worker, uint32_t* new_codes) noexcept nogil:
    """Recodes `worker`'s values with the codes of `main`."""
    cdef size_t code, known
    cdef int64_t at
    for code in range(worker.table.count):
        known = main.table.count
        new_codes[code] = find_object(&main.table, first_of(worker, code)).code
        if main.table.count != known:
            record_first(main, first_of(worker, code))
    for at in range(worker.offsets[worker.start], worker.offsets[worker.stop]):
        if worker.values[at] != UINT32_MAX:
            worker.values[at] = new_codes[worker.values[at]]


def encode_items(list rows, const int64_t[::1] offsets, const int64_t[::1] cuts, uint32_t[::1] values):
    """Fills `values`, with a thread per range of rows in `cuts`. A repeat within a row becomes UINT32_MAX.

    Returns an object for each code, and whether there was a repeat; or None if the rows changed since `row_offsets`.
    """
    cdef size_t count = cuts.shape[0] - 1, at, code
    cdef Worker* workers = <Worker*>calloc(count, sizeof(Worker))
    cdef Worker* worker
    cdef vector[uint32_t] new_codes
    cdef bint repeats = False
    # Created now, since creating a container can run the garbage collector, and so any Python code.
    firsts = []
    if not workers:
        raise MemoryError
    try:
        for at in range(count):
            worker = &workers[at]
            if not open_table(&worker.table) or not open_table(&worker.firsts):
                raise MemoryError
            worker.rows, worker.offsets, worker.values = members_of(<PyObject*>rows), &offsets[0], &values[0]
            worker.start, worker.stop = cuts[at], cuts[at + 1]
        if len(rows) + 1 != offsets.shape[0]:
            return None
        run_workers(workers, count)
        for at in range(count):
            worker = &workers[at]
            if worker.changed:
                return None
            if at and not (worker.table.failed or worker.firsts.failed):
                new_codes.resize(worker.table.count)
                merge_codes(workers, worker, new_codes.data())
            if worker.table.failed or worker.firsts.failed or workers.table.failed or workers.firsts.failed:
                raise MemoryError
            repeats |= worker.repeats
        for code in range(workers.table.count):
            firsts.append(<object>first_of(workers, code))
        return firsts, repeats
    finally:
        for at in range(count):
            close_table(&workers[at].table)
            close_table(&workers[at].firsts)
        free(workers)
