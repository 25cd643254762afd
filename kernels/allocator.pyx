"""A NumPy memory handler (NEP 49) that asks the memory budget before each large array is allocated."""

from cpython.exc cimport PyErr_SetInterrupt
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport uint8_t
from libc.string cimport strcpy
from libcpp.unordered_map cimport unordered_map

from numpy._core._multiarray_umath import _ARRAY_API

from peerd.kernels.budget import admits

cdef enum:
    LARGE = 1 << 18
    # Places in NumPy's table of C functions, which its ABI fixes. Using them spares the build NumPy's headers.
    SET_HANDLER = 304
    DEFAULT_HANDLER = 306

cdef struct Handler:
    char name[127]
    uint8_t version
    void* context
    void* (*malloc)(void*, size_t) noexcept nogil
    void* (*calloc)(void*, size_t, size_t) noexcept nogil
    void* (*realloc)(void*, void*, size_t) noexcept nogil
    void (*free)(void*, void*, size_t) noexcept nogil

ctypedef object (*SetHandler)(object)

cdef void** api = <void**>PyCapsule_GetPointer(_ARRAY_API, NULL)
cdef Handler* plain = <Handler*>PyCapsule_GetPointer(<object>(<PyObject**>api[DEFAULT_HANDLER])[0], "mem_handler")
# The GIL guards both.
cdef unordered_map[size_t, size_t] sizes
cdef size_t total = 0


cdef bint admitted(size_t size) noexcept with gil:
    try:
        return admits(size)
    except KeyboardInterrupt:
        # No exception can pass through NumPy from here, so it is raised again afterwards.
        PyErr_SetInterrupt()
        return True
    except MemoryError:
        return False


cdef void* noted(void* block, size_t size) noexcept with gil:
    global total
    if block:
        sizes[<size_t>block] = size
        total += size
    return block


cdef void forget(void* block) noexcept with gil:
    global total
    if sizes.count(<size_t>block):
        total -= sizes[<size_t>block]
        sizes.erase(<size_t>block)


cdef void* allocate(void* context, size_t size) noexcept nogil:
    if size < LARGE:
        return plain.malloc(context, size)
    return noted(plain.malloc(context, size), size) if admitted(size) else NULL


cdef void* allocate_zeros(void* context, size_t count, size_t each) noexcept nogil:
    if count * each < LARGE:
        return plain.calloc(context, count, each)
    return noted(plain.calloc(context, count, each), count * each) if admitted(count * each) else NULL


cdef void* resize(void* context, void* block, size_t size) noexcept nogil:
    if size >= LARGE and not admitted(size):
        return NULL
    forget(block)
    block = plain.realloc(context, block, size)
    return noted(block, size) if size >= LARGE else block


cdef void release(void* context, void* block, size_t size) noexcept nogil:
    if size >= LARGE:
        forget(block)
    plain.free(context, block, size)


cdef Handler asking = plain[0]
strcpy(asking.name, "peerd")
asking.malloc, asking.calloc, asking.realloc, asking.free = allocate, allocate_zeros, resize, release
ASKING = PyCapsule_New(&asking, "mem_handler", NULL)


def set_handler(handler):
    """For this context and its copies. Returns the handler that it replaces."""
    return (<SetHandler>api[SET_HANDLER])(handler)


def array_bytes():
    """The size of the large arrays that `ASKING` has allocated and that are still alive."""
    return total
