# The tree of all itemsets as a hash table of its edges, in which the count of any frequent itemset can be looked up.

from libc.stdint cimport uint32_t, uint64_t


cdef struct Edge:
    uint32_t parent  # a node is its slot's number. Slot 0 is the root; a free slot has parent and item 0
    uint32_t item  # the rank plus 1
    uint32_t count


cdef struct Edges:
    Edge* slots
    uint64_t size


cdef inline Edges edges_in(const uint32_t[:, ::1] table) noexcept nogil:
    return Edges(<Edge*>&table[0, 0], table.shape[0])


cdef inline uint64_t key_at(Edges edges, size_t slot) noexcept nogil:
    return <uint64_t>edges.slots[slot].item << 32 | edges.slots[slot].parent


cdef inline uint32_t slot_for(Edges edges, uint32_t node, uint32_t rank) noexcept nogil:
    """Where that edge is, or the free slot where it would go."""
    cdef uint64_t key = <uint64_t>(rank + 1) << 32 | node
    cdef uint64_t slot = (key * 0x9E3779B97F4A7C15ULL >> 32) * edges.size >> 32
    while min(key_at(edges, slot), key_at(edges, slot) ^ key):
        slot = slot + 1 if slot + 1 < edges.size else 0
    return slot


cdef inline uint32_t step(Edges edges, uint32_t node, uint32_t rank) noexcept nogil:
    """Adds a later item to a frequent itemset that stays frequent. An item with no edge is a perfect extension."""
    cdef uint32_t slot = slot_for(edges, node, rank)
    return node ^ (node ^ slot) & -<uint32_t>(edges.slots[slot].item != 0)


cdef inline uint32_t walk(Edges edges, uint32_t node, const uint32_t* ranks, const uint32_t* end) noexcept nogil:
    while ranks < end:
        node = step(edges, node, ranks[0])
        ranks += 1
    return node


cdef inline void step_each(Edges edges, uint32_t* nodes, size_t size, uint32_t rank) noexcept nogil:
    """`step` for several nodes at once, so that their cache misses overlap."""
    cdef size_t at
    for at in range(size):
        nodes[at] = step(edges, nodes[at], rank)
