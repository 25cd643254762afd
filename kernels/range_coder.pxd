# A binary range coder whose probabilities adapt. Integers only, so every machine writes the same bytes.

from libc.stdint cimport UINT64_MAX, uint8_t, uint16_t, uint32_t, uint64_t

cdef enum:
    CERTAIN = 65536
    # No probability comes nearer than this to 0 or CERTAIN, which bounds how many bits a byte can stand for.
    MARGIN = 128
    BITS_PER_BYTE = 4096
    WINDOW = 255
    # A stream leaves out up to this many zero bytes at its end.
    PADDING = 8


cdef struct Probability:
    uint16_t of_one
    uint16_t seen


cdef struct Writing:
    uint64_t low
    uint64_t width
    uint8_t* at


cdef struct Reading:
    uint64_t offset
    uint64_t width
    const uint8_t* data
    size_t at
    size_t size


cdef inline void adapt(Probability* probability, uint64_t bit) noexcept nogil:
    """Moves the probability about 1/seen of the way: quickly at first, then steadily."""
    cdef int gap = MARGIN + (-<int>bit & (CERTAIN - 2 * MARGIN)) - probability.of_one
    if probability.seen == WINDOW:
        probability.of_one += (gap * (32768 // WINDOW) + 16384) >> 15
    else:
        probability.of_one += (gap * (32768 // <int>probability.seen) + 16384) >> 15
        probability.seen += 1


cdef inline void start_writing(Writing* stream, uint8_t* out) noexcept nogil:
    stream.low, stream.width, stream.at = 0, UINT64_MAX, out


cdef inline void narrow(Writing* stream, uint64_t skipped, uint64_t width) noexcept nogil:
    cdef uint8_t* digit = stream.at
    cdef int place
    stream.low += skipped
    if stream.low < skipped:
        while True:
            digit -= 1
            digit[0] += 1
            if digit[0]:
                break
    stream.width = width
    if width >> 32 == 0:
        for place in range(4):
            stream.at[place] = stream.low >> (56 - 8 * place)
        stream.at += 4
        stream.low <<= 32
        stream.width <<= 32


cdef inline void write_bit(Writing* stream, Probability* probability, uint64_t bit) noexcept nogil:
    cdef uint64_t ones = (stream.width >> 16) * probability.of_one, zero = bit - 1
    narrow(stream, ones & zero, ones + ((stream.width - 2 * ones) & zero))
    adapt(probability, bit)


cdef inline void write_plain(Writing* stream, uint64_t value, int bits) noexcept nogil:
    """The lowest `bits` of a value, each as likely 0 as 1."""
    cdef int now
    while bits > 0:
        now = min(bits, 16)
        bits -= now
        narrow(stream, (stream.width >> now) * (value >> bits & ((1 << now) - 1)), stream.width >> now)


cdef inline uint8_t* finish_writing(Writing* stream) noexcept nogil:
    """Ends on the shortest number inside the range. Returns the stream's end."""
    cdef int unused = 56
    while -stream.low & ((<uint64_t>1 << unused) - 1) >= stream.width:
        unused -= 8
    narrow(stream, -stream.low & ((<uint64_t>1 << unused) - 1), UINT64_MAX)
    for unused in range(56, unused - 8, -8):
        stream.at[0] = stream.low >> unused
        stream.at += 1
    return stream.at


cdef inline void refill(Reading* stream) noexcept nogil:
    cdef size_t at
    for at in range(stream.at, stream.at + 4):
        stream.offset = stream.offset << 8 | (stream.data[at] if at < stream.size else 0)
    stream.at += 4


cdef inline void start_reading(Reading* stream, const uint8_t* data, size_t size) noexcept nogil:
    stream.offset, stream.width, stream.data, stream.at, stream.size = 0, UINT64_MAX, data, 0, size
    refill(stream)
    refill(stream)


cdef inline void follow(Reading* stream, uint64_t skipped, uint64_t width) noexcept nogil:
    stream.offset -= skipped
    stream.width = width
    if width >> 32 == 0:
        refill(stream)
        stream.width <<= 32


cdef inline uint64_t read_bit(Reading* stream, Probability* probability) noexcept nogil:
    cdef uint64_t ones = (stream.width >> 16) * probability.of_one
    cdef uint64_t bit = stream.offset < ones, zero = bit - 1
    follow(stream, ones & zero, ones + ((stream.width - 2 * ones) & zero))
    adapt(probability, bit)
    return bit


cdef inline uint64_t read_plain(Reading* stream, int bits) noexcept nogil:
    cdef uint64_t value = 0, piece
    cdef int now
    while bits > 0:
        now = min(bits, 16)
        bits -= now
        piece = stream.offset // (stream.width >> now) & ((1 << now) - 1)
        follow(stream, (stream.width >> now) * piece, stream.width >> now)
        value = value << now | piece
    return value
