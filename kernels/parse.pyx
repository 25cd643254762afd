"""Parses delimited text into dictionary codes. A chunk must end with a line end, followed by 64 bytes of padding."""

from libc.stdint cimport UINT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset
from libcpp.vector cimport vector

from bits cimport lowest_bit, prefetch
from fields cimport (
    CR, EXTRA_FIELD, LF, NO_ERROR, QUOTE, SPACE, Cursor, bytes_below, closing_quote, ends_line, field_end,
    is_whitespace, skip_line_end, skip_regular_rows, scan_plain_row, read_field,
)
from runtime cimport spend, to_array
from string_table cimport (
    Slot, StringTable, close_table, find_string, slot_index, load_word, long_key, open_table, short_key,
)

import numpy as np

ctypedef const uint8_t* text_pointer

cdef enum:
    CACHED_SLOTS = 1 << 17
    ROWS_AHEAD = 64


cdef class Vocabulary:
    """Dictionary encoding: gives strings consecutive codes in order of first appearance. The empty string is 0."""

    cdef StringTable table
    cdef uint32_t rows

    def __cinit__(self):
        if not open_table(&self.table):
            raise MemoryError
        self.clear()

    def clear(self):
        """Forgets the strings but keeps the memory, which would cost page faults and rehashing to grow again."""
        cdef uint64_t empty = 0
        memset(self.table.slots, 0, (self.table.mask + 1) * sizeof(Slot))
        self.table.count = self.rows = 0
        find_string(&self.table, <uint8_t*>&empty, 0, 0)

    def __dealloc__(self):
        close_table(&self.table)

    def __len__(self):
        return self.table.count

    cdef check(self):
        if self.table.failed:
            raise MemoryError

    def arrays(self):
        """The texts, as offsets and bytes."""
        self.check()
        return (
            to_array(self.table.offsets, self.table.count + 1, "int64"),
            to_array(self.table.text, self.table.offsets[self.table.count], "uint8"),
        )

    def encode(self, const int64_t[::1] offsets, const uint8_t[::1] data, const uint32_t[::1] chosen):
        """The code of each chosen string, after trimming. New strings are added."""
        coded = np.empty(chosen.shape[0], np.uint32)
        cdef uint32_t[::1] codes = coded
        cdef uint32_t[::1] cache = np.full(offsets.shape[0] - 1, UINT32_MAX, np.uint32)
        cdef uint64_t key, last = 0
        cdef const uint8_t* item
        cdef int64_t at, ahead, start, stop, spent = 0
        with nogil:
            for at in range(chosen.shape[0]):
                ahead = at + ROWS_AHEAD
                if self.table.mask > CACHED_SLOTS and ahead < chosen.shape[0] and chosen[ahead] != chosen[ahead - 1]:
                    start, stop = offsets[chosen[ahead]], offsets[chosen[ahead] + 1]
                    if cache[chosen[ahead]] == UINT32_MAX and start + 8 <= data.shape[0]:
                        item = &data[start]
                        key = short_key(item, stop - start, 0) if stop - start < 8 else long_key(item, stop - start, 0)
                        prefetch(self.table.slots + slot_index(&self.table, key))
                if cache[chosen[at]] == UINT32_MAX:
                    start, stop = offsets[chosen[at]], offsets[chosen[at] + 1]
                    while start < stop and data[start] <= SPACE:
                        start += 1
                    while start < stop and data[stop - 1] <= SPACE:
                        stop -= 1
                    if start + 8 <= data.shape[0]:
                        item = &data[start]
                    else:
                        item = <uint8_t*>&last
                        if start < stop:
                            memcpy(&last, &data[start], stop - start)
                    cache[chosen[at]] = find_string(&self.table, item, stop - start, 0).code
                    spend(&spent, 50)
                codes[at] = cache[chosen[at]]
        self.check()
        return coded


def decode(const int64_t[::1] offsets, const uint8_t[::1] data):
    cdef const char* text = <const char*>&data[0] if data.shape[0] else <const char*>""
    cdef Py_ssize_t at
    return [text[offsets[at]:offsets[at + 1]].decode("utf-8") for at in range(offsets.shape[0] - 1)]


cdef Cursor cursor_over(const uint8_t[::1] text, size_t start, size_t stop, uint8_t separator) except *:
    if stop + 64 > text.shape[0] or start > stop or (start < stop and not ends_line(text[stop - 1])):
        raise ValueError("a chunk must end with a line end and 64 bytes of padding")
    return Cursor(&text[start], &text[stop], separator, 0, NO_ERROR, NULL, 0)


def rows_end(const uint8_t[::1] text, size_t start, size_t stop, uint8_t separator):
    """The end of the last complete row in text[start:stop], or `start` if there is none. `start` begins a row."""
    cdef const uint8_t* first = &text[start]
    cdef const uint8_t* end = &text[stop]
    cdef const uint8_t* at = first
    cdef const uint8_t* found = first
    cdef const uint8_t* quote
    cdef const uint8_t* back
    with nogil:
        if separator and memchr(at, QUOTE, end - at):
            at = found = skip_regular_rows(at, end, separator)
        while at:
            quote = <const uint8_t*>memchr(at, QUOTE, end - at) if separator else NULL
            back = quote if quote else end
            while back > at and not ((back - 1)[0] == LF or ((back - 1)[0] == CR and back < end and back[0] != LF)):
                back -= 1
            if back > at:
                found = back
            if not quote:
                break
            back = quote
            while back > first and is_whitespace((back - 1)[0], separator):
                back -= 1
            if back == first or (back - 1)[0] == separator or ends_line((back - 1)[0]):
                quote = closing_quote(quote, end)
            at = quote + 1 if quote else NULL
    return start + (found - first)


def split_on_whitespace(
    const uint8_t[::1] text, size_t start, size_t stop, Vocabulary names, uint32_t[::1] lengths, uint32_t[::1] values
):
    """Parses one basket per line. Returns the numbers of baskets, values and lines."""
    cdef Cursor cursor = cursor_over(text, start, stop, 0)
    cdef const uint8_t* at = cursor.at
    cdef const uint8_t* fetched = at
    cdef const uint8_t* item
    cdef uint32_t* out = &values[0]
    cdef uint32_t row = names.rows
    cdef size_t baskets = 0, used = 0, first, length
    cdef uint64_t found
    cdef Slot* slot
    with nogil:
        while at < cursor.end:
            # Prefetches the next items' slots. As a function, this would be optimised away.
            while names.table.mask > CACHED_SLOTS and fetched < cursor.end and fetched - at < 256:
                found = bytes_below(load_word(fetched), SPACE + 1)
                length = lowest_bit(found) >> 3 if found else 7
                prefetch(names.table.slots + slot_index(&names.table, short_key(fetched, length, 0)))
                fetched += length + 1
            row += 1
            first = used
            while True:
                if at[0] > SPACE:
                    item = at
                    found = bytes_below(load_word(at), SPACE + 1)
                    while not found:
                        at += 8
                        found = bytes_below(load_word(at), SPACE + 1)
                    at += lowest_bit(found) >> 3
                    slot = find_string(&names.table, item, at - item, 0)
                    out[used] = slot.code
                    used += slot.last_row != row
                    slot.last_row = row
                if at[0] != SPACE and ends_line(at[0]):
                    break
                at += 1
            cursor.at = at
            skip_line_end(&cursor)
            at = cursor.at
            lengths[baskets] = used - first
            baskets += used > first
            row -= used == first
    names.rows = row
    names.check()
    return baskets, used, cursor.line


def split_on_separator(
    const uint8_t[::1] text, size_t start, size_t stop, uint8_t separator, Vocabulary names,
    uint32_t[::1] lengths, uint32_t[::1] values, uint32_t[::1] widths,
):
    """Parses one basket per row, with its field count in `widths`.

    Returns the numbers of baskets, values and lines, and the error code.
    """
    cdef Cursor cursor = cursor_over(text, start, stop, separator)
    cdef vector[uint8_t] unquoted
    cdef size_t baskets = 0, used = 0, first, width
    cdef bint more
    cdef Slot* slot
    with nogil:
        while cursor.at < cursor.end and not cursor.error:
            names.rows += 1
            first, width, more = used, 0, True
            while more:
                more = read_field(&cursor, &unquoted)
                width += 1
                if cursor.length:
                    slot = find_string(&names.table, cursor.field, cursor.length, 0)
                    values[used] = slot.code
                    used += slot.last_row != names.rows
                    slot.last_row = names.rows
            lengths[baskets] = used - first
            widths[baskets] = width
            baskets += used > first
            names.rows -= used == first
    names.check()
    return baskets, used, cursor.line, cursor.error


cdef inline uint32_t code_of(StringTable* table, const uint8_t* start, const uint8_t* stop) noexcept nogil:
    while start < stop and start[0] <= SPACE:
        start += 1
    while start < stop and (stop - 1)[0] <= SPACE:
        stop -= 1
    return find_string(table, start, stop - start, 0).code


def split_columns(
    const uint8_t[::1] text, size_t start, size_t stop, uint8_t separator, const int32_t[::1] positions, size_t columns,
    Vocabulary texts,
):
    """Field f goes to column positions[f], or is dropped if that is negative. Blank lines are skipped.

    Returns the cells row by row, the line on which each row starts, the number of lines, and the error code.
    """
    cdef Cursor cursor = cursor_over(text, start, stop, separator)
    cdef vector[uint8_t] unquoted
    cdef vector[uint32_t] cells
    cdef vector[int64_t] lines
    cdef const uint8_t* row_start
    cdef uint32_t* row
    cdef size_t width, field, wanted = np.flatnonzero(np.asarray(positions) >= 0).max(initial=-1) + 1
    cdef vector[text_pointer] ends = vector[text_pointer](wanted + 1)
    cdef int64_t line, spent = 0
    cdef bint more
    with nogil:
        while cursor.at < cursor.end and not cursor.error:
            row_start = cursor.at
            while is_whitespace(row_start[0], separator):
                row_start += 1
            if ends_line(row_start[0]):
                cursor.at = row_start
                skip_line_end(&cursor)
                continue
            line, width = cursor.line, scan_plain_row(&cursor, ends.data(), wanted)
            if cells.size() < (lines.size() + 1) * columns:
                cells.resize(2 * (lines.size() + 1) * columns)
            row = cells.data() + lines.size() * columns
            more = not 0 < width <= positions.shape[0]
            if more:
                width = 0
            else:
                for field in range(min(width, wanted)):
                    if positions[field] >= 0:
                        row[positions[field]] = code_of(&texts.table, cursor.at, ends[field])
                    cursor.at = ends[field] + 1
                cursor.at = ends[wanted]
                skip_line_end(&cursor)
            while more:
                more = read_field(&cursor, &unquoted)
                if cursor.length and width >= positions.shape[0]:
                    cursor.error, cursor.line, more = EXTRA_FIELD, line, False
                elif cursor.length and positions[width] >= 0:
                    row[positions[width]] = find_string(&texts.table, cursor.field, cursor.length, 0).code
                width += 1
            lines.push_back(line)
            spend(&spent, 5 * (width + columns))
    return (
        to_array(cells.data(), lines.size() * columns, "uint32").reshape(lines.size(), columns),
        to_array(lines.data(), lines.size(), "int64"),
        cursor.line,
        cursor.error,
    )


def first_rows(const uint8_t[::1] text, size_t start, size_t stop, uint8_t separator, size_t limit):
    """Up to `limit` rows as (fields, end offset, lines consumed so far), the lines consumed, and the error code."""
    cdef Cursor cursor = cursor_over(text, start, stop, separator)
    cdef vector[uint8_t] unquoted
    cdef bint more
    rows = []
    while cursor.at < cursor.end and len(rows) < limit:
        fields, more = [], True
        while more:
            more = read_field(&cursor, &unquoted)
            fields.append(cursor.field[:cursor.length] if cursor.length else b"")
        if cursor.error:
            break
        rows.append((fields, cursor.at - &text[0], cursor.line))
    return rows, cursor.line, cursor.error


def find_lines(const uint8_t[::1] text, size_t start, size_t stop):
    """The offsets of the lines from `start`, and which of the lines are not blank."""
    cdef Cursor cursor = cursor_over(text, start, stop, 0)
    cdef vector[int64_t] offsets = [0], filled
    with nogil:
        while cursor.at < cursor.end:
            while is_whitespace(cursor.at[0], LF):
                cursor.at += 1
            if not ends_line(cursor.at[0]):
                filled.push_back(cursor.line)
                cursor.at = field_end(cursor.at, LF)
            skip_line_end(&cursor)
            offsets.push_back(cursor.at - &text[start])
    return to_array(offsets.data(), offsets.size(), "int64"), to_array(filled.data(), filled.size(), "int64")
