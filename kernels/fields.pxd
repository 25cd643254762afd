# Scans delimited text field by field. The text must end with a line end, followed by 64 bytes of padding.

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr
from libcpp.vector cimport vector

from bits cimport lowest_bit, popcount
from string_table cimport load_word


cdef extern from "byte_mask.h" nogil:
    uint64_t byte_mask64(const uint8_t* at, uint8_t byte)


cdef enum:
    LF = 10
    CR = 13
    SPACE = 32
    QUOTE = 34

cdef enum ParseError:
    NO_ERROR = 0
    OPEN_QUOTE = 1
    STRAY_QUOTE = 2
    EXTRA_FIELD = 3


cdef struct Cursor:
    const uint8_t* at
    const uint8_t* end
    uint8_t separator
    int64_t line  # line ends consumed
    ParseError error
    const uint8_t* field
    size_t length


cdef inline uint64_t bytes_below(uint64_t word, uint64_t bound) noexcept nogil:
    """A mask whose lowest set bit is in the first byte of `word` that is below `bound`."""
    return (word - 0x0101010101010101ULL * bound) & ~word & 0x8080808080808080ULL


cdef inline bint ends_line(uint8_t byte) noexcept nogil:
    return byte == LF or byte == CR


cdef inline bint is_whitespace(uint8_t byte, uint8_t separator) noexcept nogil:
    return byte <= SPACE and byte != separator and not ends_line(byte)


cdef inline const uint8_t* field_end(const uint8_t* at, uint8_t separator) noexcept nogil:
    cdef uint64_t word, found
    while True:
        word = load_word(at)
        found = bytes_below(word ^ (0x0101010101010101ULL * separator), 1) | bytes_below(word, CR + 1)
        if not found:
            at += 8
            continue
        at += lowest_bit(found) >> 3
        if at[0] == separator or ends_line(at[0]):
            return at
        at += 1


cdef inline const uint8_t* closing_quote(const uint8_t* opening, const uint8_t* end) noexcept nogil:
    cdef const uint8_t* at = opening + 1
    while True:
        at = <const uint8_t*>memchr(at, QUOTE, end - at)
        if not at or at + 1 == end or at[1] != QUOTE:
            return at
        at += 2


cdef inline const uint8_t* skip_regular_rows(const uint8_t* at, const uint8_t* end, uint8_t separator) noexcept nogil:
    """The start of a late row, found 64 bytes at a time by the parity of quotes. It stops at a quote inside a field."""
    cdef const uint8_t* row = at
    cdef uint64_t quotes, line_ends, bounds, inside, was_inside = 0, was_bound = 1
    cdef int step
    while at + 64 <= end:
        inside = quotes = byte_mask64(at, QUOTE)
        line_ends = byte_mask64(at, LF)
        bounds = quotes | line_ends | byte_mask64(at, separator)
        for step in range(6):
            inside ^= inside << (1 << step)
        inside ^= was_inside
        if quotes & inside & ~(bounds << 1 | was_bound):
            break
        if line_ends & ~inside:
            row = at + lowest_bit(line_ends & ~inside) + 1
        was_inside, was_bound = 0 - (inside >> 63), bounds >> 63
        at += 64
    return row


cdef inline int read_quoted(Cursor* cursor, vector[uint8_t]* unquoted) except -1 nogil:
    """Reads a field that starts with a quote. Returns 0 if its quotes are literal text, as in `"Best" tea`."""
    cdef const uint8_t* closing = closing_quote(cursor.at, cursor.end)
    cdef const uint8_t* at = cursor.at + 1
    if not closing:
        cursor.error = OPEN_QUOTE
        return 1
    cdef const uint8_t* after = closing + 1
    while is_whitespace(after[0], cursor.separator):
        after += 1
    if after[0] != cursor.separator and not ends_line(after[0]):
        if field_end(at, cursor.separator) > closing:
            return 0
        cursor.error = STRAY_QUOTE
        return 1
    if unquoted.size() < <size_t>(closing - at) + 8:
        unquoted.resize(2 * (closing - at) + 8)
    cdef uint8_t* out = unquoted.data()
    cdef size_t length = 0
    while at < closing:
        out[length] = at[0]
        length += length > 0 or at[0] > SPACE
        cursor.line += at[0] == LF or (at[0] == CR and at[1] != LF)
        # Normalises CR and CRLF inside a field to LF.
        if at[0] == CR and length:
            out[length - 1] = LF
            length -= at[1] == LF
        at += 1 + (at[0] == QUOTE)
    cursor.field = out
    cursor.length = length
    cursor.at = after
    return 1


cdef inline bint read_simply_quoted(Cursor* cursor) noexcept nogil:
    """Reads a quoted field in place, if it holds no quote, line end or leading space. Most quoted fields are such."""
    cdef const uint8_t* at = cursor.at + 1
    cdef uint64_t word, found
    while True:
        word = load_word(at)
        found = bytes_below(word ^ (0x0101010101010101ULL * QUOTE), 1) | bytes_below(word, CR + 1)
        if found:
            break
        at += 8
    at += lowest_bit(found) >> 3
    if at[0] != QUOTE or cursor.at[1] <= SPACE or not (at[1] == cursor.separator or ends_line(at[1])):
        return False
    cursor.field = cursor.at + 1
    cursor.length = at - cursor.field
    cursor.at = at + 1
    return True


cdef inline void skip_line_end(Cursor* cursor) noexcept nogil:
    cursor.at += 1 + (cursor.at[0] == CR and cursor.at + 1 < cursor.end and cursor.at[1] == LF)
    cursor.line += 1


cdef inline int read_field(Cursor* cursor, vector[uint8_t]* unquoted) except -1 nogil:
    """Sets `field` and `length`, trimmed. Returns 1 if another field follows, and 0 at the row's end or on an error."""
    while is_whitespace(cursor.at[0], cursor.separator):
        cursor.at += 1
    if cursor.at[0] != QUOTE or not (read_simply_quoted(cursor) or read_quoted(cursor, unquoted)):
        cursor.field = cursor.at
        cursor.at = field_end(cursor.at, cursor.separator)
        cursor.length = cursor.at - cursor.field
    elif cursor.error:
        cursor.length = 0
        return 0
    while cursor.length and cursor.field[cursor.length - 1] <= SPACE:
        cursor.length -= 1
    if cursor.at[0] == cursor.separator:
        cursor.at += 1
        return 1
    skip_line_end(cursor)
    return 0


cdef inline size_t scan_plain_row(const Cursor* cursor, const uint8_t** ends, size_t wanted) noexcept nogil:
    """Counts the fields of a row without quotes, 64 bytes at a time; 0 if it has a quote.

    Sets `ends` to where the first `wanted` fields end, and ends[wanted] to where the row does.
    """
    cdef const uint8_t* at = cursor.at
    cdef uint64_t separators, stops = 0
    cdef size_t fields = 0
    while not stops:
        stops = byte_mask64(at, LF) | byte_mask64(at, CR) | byte_mask64(at, QUOTE)
        separators = byte_mask64(at, cursor.separator) & (stops - 1) & ~stops
        while separators and fields < wanted:
            ends[fields] = at + lowest_bit(separators)
            separators &= separators - 1
            fields += 1
        fields += popcount(separators)
        at += lowest_bit(stops) if stops else 64
    ends[wanted] = ends[min(fields, wanted)] = at
    return 0 if at[0] == QUOTE else fields + 1
