"""Makes the Python sets that pandas users expect of itemsets."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.stdint cimport int32_t

from ids cimport item_id


cdef extern from "Python.h":
    object PyFrozenSet_New(PyObject* iterable)
    int PySet_Add(object new_set, object item) except -1
    void PyObject_GC_UnTrack(void* container)
    int PyGC_Disable()
    int PyGC_Enable()


def fill(const int32_t[::1] offsets, const item_id[::1] ids, list names, object[::1] sets):
    cdef Py_ssize_t row
    cdef int32_t at
    # Sets of strings are in no cycle; left to the collector, millions of them would take most of the time.
    cdef bint was_collecting = PyGC_Disable()
    try:
        for row in range(sets.shape[0]):
            itemset = PyFrozenSet_New(NULL)
            for at in range(offsets[row], offsets[row + 1]):
                PySet_Add(itemset, names[ids[at]])
            PyObject_GC_UnTrack(<void*>itemset)
            sets[row] = itemset
            if row & 0xFFF == 0:
                PyErr_CheckSignals()
    finally:
        if was_collecting:
            PyGC_Enable()
