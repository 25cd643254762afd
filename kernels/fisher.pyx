"""Fisher's exact test, one-sided: how often chance alone puts a rule's sides together in that many baskets."""

from libc.math cimport M_PI, exp, lgamma, log, log1p, sqrt
from libc.stdint cimport int64_t, uint32_t

from runtime cimport spend

import numpy as np


cdef enum:
    TABULATED = 1 << 13

cdef double NEGLIGIBLE = 1e-13
cdef double[TABULATED] log_factorials
cdef int number
for number in range(TABULATED):
    log_factorials[number] = lgamma(number + 1)


cdef inline double log_factorial(double n) noexcept nogil:
    if n < <double>TABULATED:
        return log_factorials[<int>n]
    return (n + 0.5) * log(n) - n + 0.5 * log(2 * M_PI) + 1 / (12 * n)


cdef inline double tail(double rising, double also_rising, double falling, double also_falling) noexcept nogil:
    """The chance of the tables beyond this one, over its own. With each step two cells rise and two fall."""
    cdef double term = 1, total = 0
    while term > NEGLIGIBLE and falling > 0 and also_falling > 0:
        rising += 1
        also_rising += 1
        term *= falling * also_falling / (rising * also_rising)
        total += term
        falling -= 1
        also_falling -= 1
    return total


cdef inline double log_p_value(double both, double left, double right, double total) noexcept nogil:
    # A rule and its converse then go through the same arithmetic, and tie exactly.
    left, right = min(left, right), max(left, right)
    cdef double only_left = left - both, only_right = right - both, neither = total - left - right + both
    # Counts from another site may be impossible, and a negative cell would index before the table.
    if both <= 0 or neither <= 0 or only_left < 0:
        return 0
    cdef double log_chance = (
        log_factorial(left) + log_factorial(total - left) + log_factorial(right) + log_factorial(total - right)
        - log_factorial(total)
        - log_factorial(both) - log_factorial(only_left) - log_factorial(only_right) - log_factorial(neither)
    )
    # The sum runs away from the mean, where its terms shrink.
    if both * total >= left * right:
        return min(log_chance + log(1 + tail(both, neither, only_left, only_right)), 0.0)
    return log1p(-exp(log_chance) * tail(only_left, only_right, both, neither))


def log_p_values(const uint32_t[:, :] counts, double baskets):
    """Logarithms, since a strong rule's p-value is too small for a float until it has been corrected."""
    found = np.empty(counts.shape[1])
    cdef double[::1] out = found
    cdef Py_ssize_t rule
    cdef int64_t spent = 0, steps = 100 + <int64_t>sqrt(baskets)
    with nogil:
        for rule in range(counts.shape[1]):
            out[rule] = log_p_value(counts[0, rule], counts[1, rule], counts[2, rule], baskets)
            spend(&spent, steps)
    return found
