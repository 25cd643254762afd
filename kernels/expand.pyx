# peerd: tiered
"""Expands a block of the pattern tree to the itemsets that it stands for."""

from libc.math cimport ldexp
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from bits cimport lowest_bit, popcount
from ids cimport ID_LANES, ids, ids_all, ids_load, ids_max, ids_min, ids_shift_in, ids_store, ids_store_as, item_id
from runtime cimport spend
from tree cimport Node, depth_of, extensions_of, is_prefix_only, node_after

cdef enum:
    COUNTED_CHOICES = 16


def measure(const uint32_t[::1] block, bint closures, size_t max_len):
    """(nodes, itemsets, their total length, the longest row that `expand` builds). The middle two are floats."""
    cdef const Node* node = <const Node*>&block[0]
    cdef const Node* end = <const Node*>(&block[0] + block.shape[0])
    cdef vector[size_t] perfect = vector[size_t](1)
    cdef double rows = 0, values = 0, ways
    cdef size_t depth, choices, chosen, nodes = 0, longest = 0
    with nogil:
        while node < end:
            nodes += 1
            depth = depth_of(node)
            if depth == perfect.size():
                perfect.push_back(0)
            choices = perfect[depth] = perfect[depth - 1] + node.extension_count
            longest = max(longest, depth + choices if closures else min(depth + choices, max_len))
            if is_prefix_only(node):
                pass
            elif depth + choices <= max_len:
                ways = 1 if closures else <uint64_t>1 << choices if choices < 64 else ldexp(1, min(choices, 500))
                rows += ways
                values += ways * (depth + (choices if closures else 0.5 * choices))
            elif not closures:
                ways = 1
                for chosen in range(max_len - depth + 1):
                    rows += ways
                    values += ways * (depth + chosen)
                    ways = min(ways * (choices - chosen) / (chosen + 1), 1e150)
            node = node_after(node)
    return nodes, rows, values, longest


cdef struct Output:
    int32_t* offsets
    int64_t* counts
    double* supports
    size_t rows, used, most_rows, most_values
    int64_t count
    double support
    void* when_full


cdef struct Expander:
    Output output
    size_t stride, max_len
    const int32_t* choices
    int64_t spent


cdef inline void insert(const int32_t* row, size_t length, int32_t item, int32_t* longer) noexcept nogil:
    """Inserts into a sorted row that is padded with INT32_MAX, and pads the new row in turn."""
    cdef ids block = ids_load(row), before
    cdef size_t at = ID_LANES
    ids_store(longer, ids_max(ids_shift_in(ids_all(0), block), ids_min(block, ids_all(item))))
    while at <= length:
        before, block = block, ids_load(row + at)
        ids_store(longer + at, ids_max(ids_shift_in(before, block), ids_min(block, ids_all(item))))
        at += ID_LANES
    if at == length + 1:
        ids_store(longer + at, ids_all(INT32_MAX))


cdef int flush(void* when_full, size_t rows) except -1 with gil:
    (<object>when_full)(rows)
    return 0


cdef inline int put(Output* output, item_id* values, const int32_t* row, size_t length) except -1 nogil:
    if output.rows == output.most_rows or output.used + length > output.most_values:
        flush(output.when_full, output.rows)
        output.rows = output.used = 0
    cdef size_t at = ID_LANES
    ids_store_as(values + output.used, ids_load(row))
    while at < length:
        ids_store_as(values + output.used + at, ids_load(row + at))
        at += ID_LANES
    output.counts[output.rows] = output.count
    output.supports[output.rows] = output.support
    output.used += length
    output.rows += 1
    output.offsets[output.rows] = output.used
    return 0


cdef int put_choices(Expander* state, item_id* values, int32_t* row, size_t length, size_t choices) except -1 nogil:
    """Puts `row` with each non-empty subset of the first `choices` perfect extensions. Later rows are scratch."""
    cdef size_t most_chosen = state.max_len - length, stride = state.stride, chosen, item
    cdef size_t counted = min(choices, <size_t>COUNTED_CHOICES)
    cdef const int32_t* items = state.choices
    cdef int32_t* longer
    cdef uint64_t choice = 1
    if most_chosen == 0:
        return 0
    # A copy, which the compiler can keep in registers: a store of bytes might change anything behind a pointer.
    cdef Output output = state.output
    # Counting in binary, a choice without its lowest bit is the last one seen with one item fewer.
    while not choice >> counted:
        chosen = popcount(choice)
        longer = row + chosen * stride
        insert(longer - stride, length + chosen - 1, items[lowest_bit(choice)], longer)
        put(&output, values, longer, length + chosen)
        choice += choice & -choice if chosen == most_chosen else 1
    state.output = output
    spend(&state.spent, 3 << counted)
    for item in range(counted, choices):
        insert(row, length, items[item], row + stride)
        put(&state.output, values, row + stride, length + 1)
        put_choices(state, values, row + stride, length + 1, item)
    return 0


def expand(
    list blocks, bint closures, size_t max_len, size_t longest, const int32_t[::1] ids_by_rank, double baskets,
    int32_t[::1] offsets, item_id[::1] values, int64_t[::1] counts, double[::1] supports, when_full,
):
    """Fills the arrays with rows of ascending ids, and returns how many rows they hold at the end.

    Whenever they are full it calls `when_full(rows)` and starts them anew. The last 16 values are scratch space.
    """
    cdef Expander state
    state.output = Output(
        &offsets[0], &counts[0], &supports[0], 0, 0, counts.shape[0], values.shape[0] - 16, 0, 0, <void*>when_full
    )
    state.spent = offsets[0] = 0
    state.stride = (longest // ID_LANES + 2) * ID_LANES
    state.max_len = max_len

    cdef vector[ids] rows = vector[ids](state.stride // ID_LANES * (2 if closures else longest + 2), ids_all(INT32_MAX))
    cdef vector[int32_t] choices = vector[int32_t](ids_by_rank.shape[0] + 1)
    cdef vector[size_t] perfect = vector[size_t](longest + 1)
    cdef const uint32_t[::1] block
    cdef const Node* node
    cdef int32_t* row
    cdef size_t depth, length, at
    state.choices = choices.data()
    for block in blocks:
        with nogil:
            node = <const Node*>&block[0]
            while node < <const Node*>(&block[0] + block.shape[0]):
                depth = depth_of(node)
                if rows.size() * ID_LANES <= depth * state.stride:
                    rows.resize(2 * rows.size())
                row = <int32_t*>rows.data() + depth * state.stride
                length = depth + (perfect[depth - 1] if closures else 0)
                insert(row - state.stride, length - 1, ids_by_rank[node.item], row)
                for at in range(node.extension_count):
                    if closures:
                        insert(row, length, ids_by_rank[extensions_of(node)[at]], row)
                        length += 1
                    else:
                        choices[perfect[depth - 1] + at] = ids_by_rank[extensions_of(node)[at]]
                perfect[depth] = perfect[depth - 1] + node.extension_count
                if not is_prefix_only(node) and length <= max_len:
                    state.output.count = node.count
                    state.output.support = node.count / baskets
                    put(&state.output, &values[0], row, length)
                    if perfect[depth] and not closures:
                        put_choices(&state, &values[0], row, length, perfect[depth])
                spend(&state.spent, 20)
                node = node_after(node)
    return state.output.rows
