"""Solves the equations of an XOR filter (Graf and Lemire) by peeling."""

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from runtime cimport spend

cdef struct Cell:
    uint32_t keys
    # The XOR of its keys' rows, which is the row itself once one is left.
    uint32_t rows


def solve(const uint32_t[:, ::1] places, const uint64_t[:, ::1] values, uint64_t[:, ::1] table):
    """Changes one row of the table per key, so that the XOR of those at the key's three places is its row of values.

    Returns False, with the table as it was, if the keys do not peel.
    """
    if places.shape[1] != 3 or places.shape[0] != values.shape[0] or values.shape[1] != table.shape[1]:
        raise ValueError("each key needs three places, and values as wide as the table")
    cdef vector[Cell] cells = vector[Cell](table.shape[0])
    cdef vector[uint32_t] single, peeled
    cdef Py_ssize_t at = 0, key, which, word
    cdef uint32_t cell, other
    cdef int64_t spent = 0
    with nogil:
        for key in range(places.shape[0]):
            for which in range(3):
                cell = places[key, which]
                if cell >= cells.size():
                    raise ValueError("a place is outside the table")
                cells[cell].keys += 1
                cells[cell].rows ^= key
            spend(&spent, 20)
        for cell in range(cells.size()):
            if cells[cell].keys == 1:
                single.push_back(cell)
        while at < single.size():
            cell = single[at]
            at += 1
            if cells[cell].keys != 1:
                continue
            key = cells[cell].rows
            peeled.push_back(cell)
            for which in range(3):
                other = places[key, which]
                cells[other].keys -= 1
                if other != cell:
                    cells[other].rows ^= key
                if cells[other].keys == 1:
                    single.push_back(other)
            spend(&spent, 50)
    if peeled.size() < places.shape[0]:
        return False
    with nogil:
        for at in reversed(range(places.shape[0])):
            cell = peeled[at]
            key = cells[cell].rows
            for word in range(table.shape[1]):
                table[cell, word] ^= (
                    values[key, word]
                    ^ table[places[key, 0], word] ^ table[places[key, 1], word] ^ table[places[key, 2], word]
                )
            spend(&spent, 50)
    return True
