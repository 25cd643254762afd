cimport cython
from cpython.time cimport perf_counter
from libc.math cimport isinf
from libc.stdint cimport uint32_t
from libcpp.vector cimport vector

from runtime cimport to_array
from tree cimport NODE_WORDS, Node, extensions_of, node_after

import numpy as np

cdef enum:
    BLOCK_WORDS = 1 << 16


@cython.final
cdef class TreeWriter:
    """Follows a depth-first walk, and hands the nodes that it reports to `deliver` in blocks."""

    cdef object deliver
    cdef vector[uint32_t] path_words
    cdef uint32_t[::1] block
    cdef vector[Node*] path  # path[depth] is where the next node goes
    cdef size_t depth, length, written, used

    def __cinit__(self, size_t item_count):
        cdef size_t longest_path = (NODE_WORDS + 1) * (item_count + 2)
        self.path_words.resize(longest_path + 16)  # perfect extensions may be stored a vector at a time
        self.block = np.empty(BLOCK_WORDS + longest_path, np.uint32)
        self.path.resize(item_count + 2)
        self.path[0] = <Node*>self.path_words.data()

    cdef inline uint32_t* next_extensions(self) noexcept nogil:
        """Where to put the perfect extensions of the node that is entered next."""
        return extensions_of(self.path[self.depth])

    cdef inline void enter(self, uint32_t item, uint32_t count, uint32_t extension_count) noexcept nogil:
        cdef Node* node = self.path[self.depth]
        self.depth += 1
        self.length += 1 + extension_count
        node[0] = Node(2 * self.depth + 1, item, count, extension_count)
        self.path[self.depth] = node_after(node)

    cdef inline void leave(self) noexcept nogil:
        self.depth -= 1
        self.length -= 1 + self.path[self.depth].extension_count
        self.written = min(self.written, self.depth)

    cdef inline int report(self) except -1 nogil:
        """Writes the node just entered, after those of its ancestors that this block still lacks."""
        cdef const Node* node
        cdef Node* copy = NULL
        cdef size_t at
        while self.written < self.depth:
            node = self.path[self.written]
            copy = <Node*>&self.block[self.used]
            copy[0] = node[0]
            for at in range(node.extension_count):
                extensions_of(copy)[at] = extensions_of(node)[at]
            self.used += NODE_WORDS + node.extension_count
            self.written += 1
        copy.place -= 1
        if self.used >= BLOCK_WORDS:
            with gil:
                self.flush()
        return 0

    cdef int flush(self) except -1:
        if self.used:
            block = to_array(&self.block[0], self.used, "uint32")
            self.used = self.written = 0
            self.deliver(block)
        return 0


cdef class Walker:
    """Writes the tree, a branch of the root at a time."""

    cdef TreeWriter tree

    cdef int first_branch(self, size_t item) except -1 nogil:
        raise NotImplementedError

    def search(self, size_t start, size_t stop, deliver_block, double seconds):
        self.tree.deliver = deliver_block
        cdef double deadline = perf_counter() + seconds
        with nogil:
            while start < stop and (isinf(deadline) or perf_counter() < deadline):
                self.first_branch(start)
                start += 1
        self.tree.flush()
        self.tree.deliver = None
        return start
