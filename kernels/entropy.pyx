"""Adaptive entropy coding of numbers and flags: Exp-Golomb binarisation over a binary range coder.

Each value comes with a context, a byte that both ends know: values of one context are expected to be alike, and so
are near contexts. A context tracks the scale of its numbers. A number is then its bit length, as steps up or down
from that scale, and its lower bits.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, realloc

from bits cimport leading_zeros
from range_coder cimport (
    BITS_PER_BYTE, CERTAIN, PADDING, Probability, Reading, Writing, finish_writing, read_bit, read_plain,
    start_reading, start_writing, write_bit, write_plain,
)
from runtime cimport spend

import numpy as np

from peerd.errors import BadMessageError

cdef enum:
    CONTEXTS = 256
    NEIGHBOURS = 30
    OCTAVE = 4096
    SHAPES = 16
    STEPS = 8
    LONGEST = 62
    SCALE_WINDOW = 48
    # More than the costliest number takes: 63 unlikely steps and its lower bits.
    NUMBER_BYTES = 96
    BLOCK = 4096


cdef struct Shape:
    Probability reaches
    Probability goes_up[STEPS]
    Probability goes_down[STEPS]
    Probability upper_half[2 * STEPS]


cdef struct Scale:
    int log
    uint32_t seen


cdef struct Model:
    Scale scales[CONTEXTS]
    Shape shapes[SHAPES]


cdef inline Probability probability_of(int of_one, int seen) noexcept nogil:
    cdef Probability probability
    probability.of_one, probability.seen = of_one, seen
    return probability


cdef void start_model(Model* model) noexcept nogil:
    cdef int at, step
    cdef Shape* shape
    for at in range(CONTEXTS):
        model.scales[at].log, model.scales[at].seen = 3 * OCTAVE, 0
    for at in range(SHAPES):
        shape = &model.shapes[at]
        shape.reaches = probability_of(CERTAIN >> (5 - at if at < 4 else 1), 8)
        for step in range(STEPS):
            shape.goes_up[step] = probability_of(CERTAIN * 35 // 100, 8)
            shape.goes_down[step] = probability_of(CERTAIN * 45 // 100, 8)
            shape.upper_half[step] = probability_of(CERTAIN * 50 // 100, 24)
            shape.upper_half[STEPS + step] = probability_of(CERTAIN * (36 if step else 44) // 100, 24)


cdef inline int neighbour(int context, int attempt) noexcept nogil:
    """One below, one above, two below and so on."""
    return (context + (attempt // 2 + 1) * (1 if attempt % 2 else -1)) & (CONTEXTS - 1)


cdef Scale* first_scale(Model* model, int context) noexcept nogil:
    """A new context starts from the nearest one in use."""
    cdef int attempt, near
    for attempt in range(NEIGHBOURS):
        near = neighbour(context, attempt)
        if model.scales[near].seen:
            model.scales[context].log = model.scales[near].log
            model.scales[context].seen = min(model.scales[near].seen, 2)
            break
    return &model.scales[context]


cdef inline Scale* scale_of(Model* model, int context) noexcept nogil:
    return &model.scales[context] if model.scales[context].seen else first_scale(model, context)


cdef inline Shape* shape_of(Model* model, int log) noexcept nogil:
    """Similar scales share probabilities: in fine steps near zero, and by place in the octave once large."""
    cdef int halves = log // (OCTAVE // 2)
    cdef int small = (log >= OCTAVE // 24) + (log >= OCTAVE // 8) + (log >= OCTAVE // 4)
    return &model.shapes[small + min(halves, 10 + halves % 2)]


cdef inline int expected_length(int log) noexcept nogil:
    return max(1, (log + OCTAVE // 2) // OCTAVE)


cdef inline Probability* half_of(Shape* shape, int steps) noexcept nogil:
    return &shape.upper_half[max(0, min(STEPS + steps, 2 * STEPS - 1))]


cdef inline void track(Scale* scale, uint64_t number, int length) noexcept nogil:
    cdef int log = (length - 1) * OCTAVE + <int>(number << (63 - length) >> 51)
    if scale.seen == SCALE_WINDOW:
        scale.log += (log - scale.log) // <int>SCALE_WINDOW
    else:
        scale.seen += 1
        scale.log += (log - scale.log) // <int>scale.seen


cdef inline void write_number(Writing* stream, Model* model, int context, uint64_t value) noexcept nogil:
    cdef Scale* scale = scale_of(model, context)
    cdef Shape* shape = shape_of(model, scale.log)
    cdef uint64_t number = value + 1
    cdef int step, length = 63 - leading_zeros(number), expected = expected_length(scale.log)
    write_bit(stream, &shape.reaches, length >= expected)
    if length >= expected:
        for step in range(length - expected + 1):
            write_bit(stream, &shape.goes_up[min(step, STEPS - 1)], expected + step < length)
    else:
        for step in range(expected - max(length, 1)):
            write_bit(stream, &shape.goes_down[min(step, STEPS - 1)], expected - 1 - step > length)
    if length:
        write_bit(stream, half_of(shape, length - expected), number >> (length - 1) & 1)
        write_plain(stream, number, length - 1)
    track(scale, number, length)


cdef inline int64_t read_number(Reading* stream, Model* model, int context) noexcept nogil:
    """Gives -1 for a number that is too long."""
    cdef Scale* scale = scale_of(model, context)
    cdef Shape* shape = shape_of(model, scale.log)
    cdef uint64_t number = 1
    cdef int expected = expected_length(scale.log), length = expected
    if read_bit(stream, &shape.reaches):
        while length <= LONGEST and read_bit(stream, &shape.goes_up[min(length - expected, STEPS - 1)]):
            length += 1
        if length > LONGEST:
            return -1
    else:
        length -= 1
        while length and read_bit(stream, &shape.goes_down[min(expected - 1 - length, STEPS - 1)]):
            length -= 1
    if length:
        number = 2 | read_bit(stream, half_of(shape, length - expected))
        number = number << (length - 1) | read_plain(stream, length - 1)
    track(scale, number, length)
    return number - 1


cdef void start_flags(Probability* probabilities) noexcept nogil:
    cdef int at
    for at in range(CONTEXTS):
        probabilities[at] = probability_of(CERTAIN // 2, 0)


cdef inline Probability* flag_probability(Probability* probabilities, int context) noexcept nogil:
    cdef int attempt, near
    if probabilities[context].seen:
        return &probabilities[context]
    probabilities[context].seen = 2
    for attempt in range(NEIGHBOURS):
        near = neighbour(context, attempt)
        if probabilities[near].seen:
            probabilities[context] = probability_of(probabilities[near].of_one, min(probabilities[near].seen, 4))
            break
    return &probabilities[context]


cdef const uint8_t[::1] contexts_for(contexts, Py_ssize_t count):
    if contexts is None:
        return np.zeros(count, np.uint8)
    if len(contexts) != count:
        raise ValueError("each value needs a context")
    return np.ascontiguousarray(contexts)


cdef class Encoder:
    """Writes one payload. Each call starts with a fresh model."""

    cdef Writing stream
    cdef uint8_t* data
    cdef size_t capacity

    def __cinit__(self):
        start_writing(&self.stream, NULL)

    def __dealloc__(self):
        free(self.data)

    cdef int reserve(self, size_t more) except -1 nogil:
        cdef size_t used = self.stream.at - self.data
        cdef uint8_t* larger
        if used + more > self.capacity:
            larger = <uint8_t*>realloc(self.data, 2 * used + more)
            if larger == NULL:
                raise MemoryError
            self.data, self.capacity, self.stream.at = larger, 2 * used + more, larger + used
        return 0

    def size(self, uint64_t size):
        """One number, such as how many values follow."""
        cdef int more, length = 63 - leading_zeros(size + 1)
        self.reserve(NUMBER_BYTES)
        for more in range(length // 4, -1, -1):
            write_plain(&self.stream, more > 0, 1)
        write_plain(&self.stream, length, 2)
        write_plain(&self.stream, size + 1, length)

    def numbers(self, values, contexts=None):
        """Numbers from 0 up to 2**62."""
        cdef const int64_t[::1] numbers = np.ascontiguousarray(values, np.int64)
        cdef const uint8_t[::1] context = contexts_for(contexts, numbers.shape[0])
        cdef Py_ssize_t at, start = 0, stop
        cdef int64_t spent = 0
        cdef Model model
        cdef Writing stream
        with nogil:
            start_model(&model)
            while start < numbers.shape[0]:
                stop = min(start + BLOCK, numbers.shape[0])
                self.reserve((stop - start) * NUMBER_BYTES)
                stream = self.stream
                for at in range(start, stop):
                    if <uint64_t>numbers[at] >> LONGEST:
                        raise ValueError("a number is out of the coder's range")
                    write_number(&stream, &model, context[at], numbers[at])
                self.stream, start = stream, stop
                spend(&spent, 20 * BLOCK)

    def flags(self, values, contexts=None):
        cdef const uint8_t[::1] flags = np.ascontiguousarray(values, bool).view(np.uint8)
        cdef const uint8_t[::1] context = contexts_for(contexts, flags.shape[0])
        cdef Probability probabilities[CONTEXTS]
        cdef Py_ssize_t at
        cdef int64_t spent = 0
        self.reserve(2 * flags.shape[0] + NUMBER_BYTES)
        cdef Writing stream = self.stream
        with nogil:
            start_flags(probabilities)
            for at in range(flags.shape[0]):
                write_bit(&stream, flag_probability(probabilities, context[at]), flags[at])
                spend(&spent, 4)
        self.stream = stream

    def octets(self, const uint8_t[::1] data):
        """Bytes that are compressed already."""
        cdef Py_ssize_t at
        self.size(data.shape[0])
        self.reserve(data.shape[0] + NUMBER_BYTES)
        for at in range(data.shape[0]):
            write_plain(&self.stream, data[at], 8)

    def finish(self):
        self.reserve(NUMBER_BYTES)
        return self.data[:finish_writing(&self.stream) - self.data]


cdef class Decoder:
    """Reads what an `Encoder` wrote, by the same calls. Whatever is wrong raises `BadMessageError`."""

    cdef Reading stream
    cdef bytes payload

    def __cinit__(self, bytes payload not None):
        self.payload = payload
        start_reading(&self.stream, payload, len(payload))

    cdef int expect(self, uint64_t bits) except -1:
        """Refuses what the rest of the payload cannot hold, before any memory is taken for it."""
        cdef size_t end = self.stream.size + PADDING
        if self.stream.at >= end or bits // BITS_PER_BYTE > end - self.stream.at + PADDING:
            raise BadMessageError("it ends too early")
        return 0

    def size(self, uint64_t maximum):
        cdef int length = 0
        while length <= LONGEST and read_plain(&self.stream, 1):
            length += 4
        length += read_plain(&self.stream, 2)
        cdef uint64_t size = 0 if length > LONGEST else <uint64_t>1 << length | read_plain(&self.stream, length)
        self.expect(0)
        if size == 0 or size - 1 > maximum:
            raise BadMessageError("a size in it is out of range")
        return size - 1

    def numbers(self, Py_ssize_t count, int64_t maximum, contexts=None):
        self.expect(count)
        values = np.empty(count, np.int64)
        cdef int64_t[::1] out = values
        cdef const uint8_t[::1] context = contexts_for(contexts, count)
        cdef Py_ssize_t at
        cdef int64_t spent = 0
        cdef bint in_range = True
        cdef Model model
        cdef Reading stream = self.stream
        with nogil:
            start_model(&model)
            for at in range(count):
                out[at] = read_number(&stream, &model, context[at])
                in_range = 0 <= out[at] <= maximum
                if not in_range or stream.at >= stream.size + PADDING:
                    break
                spend(&spent, 20)
        self.stream = stream
        self.expect(0)
        if not in_range:
            raise BadMessageError("a number in it is out of range")
        return values

    def flags(self, Py_ssize_t count, contexts=None):
        self.expect(count)
        values = np.empty(count, np.uint8)
        cdef uint8_t[::1] out = values
        cdef const uint8_t[::1] context = contexts_for(contexts, count)
        cdef Probability probabilities[CONTEXTS]
        cdef Py_ssize_t at
        cdef int64_t spent = 0
        cdef Reading stream = self.stream
        with nogil:
            start_flags(probabilities)
            for at in range(count):
                out[at] = read_bit(&stream, flag_probability(probabilities, context[at]))
                spend(&spent, 4)
        self.stream = stream
        self.expect(0)
        return values.view(bool)

    def octets(self):
        data = bytearray(self.size(self.stream.size))
        cdef uint8_t* out = data
        cdef Py_ssize_t at
        for at in range(len(data)):
            out[at] = read_plain(&self.stream, 8)
        self.expect(0)
        return bytes(data)

    def finish(self):
        if self.stream.at < self.stream.size + PADDING - 4:
            raise BadMessageError("it has bytes left over")
