# What every kernel needs: a way to be stopped, and a way to hand back what it gathered.

from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef inline int checkpoint() except -1 with gil:
    from peerd.kernels.parallel import checkpoint as raise_if_stopped
    raise_if_stopped()
    return 0


cdef inline int spend(int64_t* spent, int64_t steps) except -1 nogil:
    """Notes work of about `steps` nanoseconds, and passes a checkpoint every 20 ms or so."""
    spent[0] += steps
    if spent[0] > 20_000_000:
        spent[0] = 0
        checkpoint()
    return 0


cdef inline object to_array(const void* values, size_t length, str dtype):
    """A NumPy copy of `length` values."""
    import numpy
    array = numpy.empty(length, dtype)
    cdef unsigned char[::1] raw = array.view("uint8")
    if length:
        memcpy(&raw[0], values, raw.shape[0])
    return array
