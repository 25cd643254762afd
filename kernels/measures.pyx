# peerd: tiered
"""A rule's measures, from three counts. Each is one division of exact products, so that equal rules tie exactly."""

from libc.math cimport INFINITY
from libc.stdint cimport uint32_t

NAMES = (
    "support", "confidence", "lift", "antecedent support", "consequent support", "representativity",
    "leverage", "conviction", "zhangs_metric", "jaccard", "certainty", "kulczynski",
)


cdef inline double measure(int which, double both, double left, double right, double total) noexcept nogil:
    cdef double surplus = both * total - left * right
    if which == 0:
        return both / total
    if which == 1:
        return both / left
    if which == 2:
        return both * total / (left * right)
    if which == 3:
        return left / total
    if which == 4:
        return right / total
    if which == 5:
        return 1  # the share of baskets with no missing value
    if which == 6:
        return surplus / (total * total)
    if which == 7:
        return left * (total - right) / (total * (left - both)) if both < left else INFINITY
    if which == 8:
        return surplus / max(both * (total - left), left * (right - both), 1.0)
    if which == 9:
        return both / (left + right - both)
    if which == 10:
        return surplus / max(left * (total - right), 1.0)
    return both * (left + right) / (2 * left * right)


cdef inline void fill(int which, const uint32_t[:, :] counts, double total, double* out) noexcept nogil:
    cdef const uint32_t* both = &counts[0, 0]
    cdef const uint32_t* left = &counts[1, 0]
    cdef const uint32_t* right = &counts[2, 0]
    cdef Py_ssize_t rule
    for rule in range(counts.shape[1]):
        out[rule] = measure(which, both[rule], left[rule], right[rule], total)


def compute(str name, const uint32_t[:, ::1] counts, double baskets, double[::1] out):
    """`counts` has three rows: of each rule's whole itemset, its antecedents and its consequents."""
    cdef int which = NAMES.index(name)
    if counts.shape[1]:
        with nogil:
            fill(which, counts, baskets, &out[0])
