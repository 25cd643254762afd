"""Writes columns as lines of text."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport isfinite, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

import numpy as np


cdef extern from "<charconv>" namespace "std" nogil:
    cdef struct to_chars_result:
        char* ptr
    to_chars_result to_chars(char* first, char* last, int64_t value)
    to_chars_result to_chars(char* first, char* last, double value)


cdef enum:
    STRIDE = 16  # text is copied this many bytes at a time
    NUMBER_BYTES = 32
    CACHED_NUMBERS = 2048

cdef enum Kind:
    ITEMS, INTEGERS, FLOATS


cdef struct Text:
    const char* start
    size_t length


cdef struct Column:
    Kind kind
    Text before
    const void* values
    const int32_t* offsets


cdef struct Number:
    uint64_t bits
    char[NUMBER_BYTES - 1] text
    uint8_t length


cdef inline char* put_text(char* out, Text text) noexcept nogil:
    cdef size_t at = STRIDE
    memcpy(out, text.start, STRIDE)
    while at < text.length:
        memcpy(out + at, text.start + at, STRIDE)
        at += STRIDE
    return out + text.length


@cython.final
cdef class LineFormatter:
    """Holds a format's fixed texts: each item's name with the separator after it, and the text around the columns."""

    cdef bytes joined
    cdef vector[Text] items, literals
    cdef size_t separator, longest_item
    cdef Text infinite, undefined

    def __init__(self, list items, bytes separator, list literals, bytes infinite, bytes undefined):
        texts = [*(item + separator for item in items), *literals, infinite, undefined]
        self.joined = b"".join(texts) + bytes(STRIDE)
        self.separator = len(separator)
        self.longest_item = max(map(len, items), default=0) + self.separator
        cdef Text text = Text(self.joined, 0)
        for position, piece in enumerate(texts):
            text = Text(text.start + text.length, len(piece))
            if position < len(items):
                self.items.push_back(text)
            else:
                self.literals.push_back(text)
        self.infinite, self.undefined = self.literals[len(literals)], text

    def lines(self, list columns, size_t rows):
        """The text of `rows` lines. A column is int64s, float64s, or the int32 offsets and ids of item lists."""
        cdef vector[Column] layout
        cdef Column column
        cdef size_t size = 0, at
        cdef const int32_t* ids
        for position, given in enumerate(columns):
            column.before = self.literals[position]
            if isinstance(given, tuple):
                column.kind = ITEMS
                column.offsets = <const int32_t*><size_t>given[0].ctypes.data
                column.values = ids = <const int32_t*><size_t>given[1].ctypes.data
                if self.longest_item <= 2 * STRIDE:
                    size += column.offsets[rows] * self.longest_item
                else:
                    with nogil:
                        for at in range(column.offsets[rows]):
                            size += self.items[ids[at]].length
            else:
                column.kind = FLOATS if given.dtype == np.float64 else INTEGERS
                column.values = <const void*><size_t>given.ctypes.data
                size += rows * NUMBER_BYTES
            size += rows * column.before.length
            layout.push_back(column)
        cdef Text line_end = self.literals[layout.size()]
        buffer = PyBytes_FromStringAndSize(NULL, size + rows * line_end.length + NUMBER_BYTES)
        cdef char* start = PyBytes_AS_STRING(buffer)
        with nogil:
            size = self.write(layout, line_end, rows, start) - start
        return memoryview(buffer)[:size]

    cdef char* write(self, const vector[Column]& layout, Text line_end, size_t rows, char* out) noexcept nogil:
        # Counts and the measures made of them repeat a lot, and formatting a number costs more than all the rest.
        cdef vector[Number] cached = vector[Number](2 * CACHED_NUMBERS)
        cdef const Text* items = self.items.data()
        cdef const Column* column
        cdef Number* number
        cdef uint64_t bits
        cdef size_t row, position
        cdef int32_t at, end
        for row in range(rows):
            for position in range(layout.size()):
                column = &layout[position]
                out = put_text(out, column.before)
                if column.kind == ITEMS:
                    at, end = column.offsets[row], column.offsets[row + 1]
                    while at < end:
                        out = put_text(out, items[(<const int32_t*>column.values)[at]])
                        at += 1
                    out -= self.separator if column.offsets[row] < end else 0
                    continue
                memcpy(&bits, <const char*>column.values + 8 * row, 8)
                number = &cached[(bits * 0x9E3779B97F4A7C15ULL >> 32) % CACHED_NUMBERS * 2 + (column.kind == FLOATS)]
                if number.bits != bits or not number.length:
                    number.bits = bits
                    number.length = self.put_number(number.text, column, row) - &number.text[0]
                memcpy(out, number.text, NUMBER_BYTES)
                out += number.length
            out = put_text(out, line_end)
        return out

    cdef char* put_number(self, char* out, const Column* column, size_t row) noexcept nogil:
        if column.kind == INTEGERS:
            return to_chars(out, out + NUMBER_BYTES - 1, (<const int64_t*>column.values)[row]).ptr
        cdef double value = (<const double*>column.values)[row]
        if not isfinite(value):
            return put_text(out, self.undefined if isnan(value) else self.infinite)
        cdef char* end = to_chars(out, out + NUMBER_BYTES - 3, value).ptr
        cdef char* digit = out
        while digit < end:
            if digit[0] > c"9" or digit[0] == c".":
                return end
            digit += 1
        # Readers guess a column's type from its text, so a whole float keeps its point.
        memcpy(end, b".0", 2)
        return end + 2
