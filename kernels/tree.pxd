# The pattern tree: all frequent itemsets in a compact form.
#
# A node adds one item to its parent's path. Its perfect extensions are the later items that every basket with that
# path holds. The node stands for its path plus any subset of the perfect extensions along it, all with one count.
# In a tree of closed or maximal itemsets it stands for the one itemset that has them all.
#
# A block is an array of nodes in depth-first order, each a Node followed by its perfect extensions.
# It starts at depth 1.

from libc.stdint cimport uint32_t


cdef struct Node:
    uint32_t place  # twice the depth, plus 1 if the node is only a prefix of others, and not reported itself
    uint32_t item
    uint32_t count
    uint32_t extension_count


cdef enum:
    NODE_WORDS = 4


cdef inline uint32_t depth_of(const Node* node) noexcept nogil:
    return node.place >> 1


cdef inline bint is_prefix_only(const Node* node) noexcept nogil:
    return node.place & 1


cdef inline uint32_t* extensions_of(const Node* node) noexcept nogil:
    return <uint32_t*>node + NODE_WORDS


cdef inline Node* node_after(const Node* node) noexcept nogil:
    return <Node*>(extensions_of(node) + node.extension_count)
