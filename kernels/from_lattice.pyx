"""Turns the levels that a protocol ends with into the pattern tree.

Every frequent itemset is in exactly the same baskets as some generator that it contains. So the generators are the
states of an automaton that reads an itemset's items in rank order and ends at its count. An item leads from a generator
to its child, if that is a generator too, and otherwise along a shortcut to a smaller generator of the same baskets.
"""

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t
from libcpp.algorithm cimport lower_bound, sort, unique

from runtime cimport spend

include "tree_writer.pxi"


@cython.final
cdef class States:
    """Rows are those of all levels in turn, after row 0 for the empty set."""

    cdef const uint32_t[::1] items, counts, first_child
    cdef uint8_t[::1] is_generator
    cdef int64_t[::1] first_shortcut
    cdef vector[uint32_t] shortcut_items, shortcut_states

    def __init__(self, items, counts, first_child):
        self.items, self.counts, self.first_child = items, counts, first_child
        self.is_generator = np.zeros(len(items), np.uint8)
        self.is_generator[0] = True
        self.first_shortcut = np.zeros(len(items) + 1, np.int64)

    cdef inline uint32_t follow(self, uint32_t state, uint32_t item) noexcept nogil:
        """The state after `item`, or UINT32_MAX if the union is not frequent."""
        cdef const uint32_t* items = &self.items[0]
        cdef const uint32_t* end = items + self.first_child[state + 1]
        cdef const uint32_t* found = lower_bound(items + self.first_child[state], end, item)
        if found != end and found[0] == item and self.is_generator[found - items]:
            return found - items
        items = self.shortcut_items.data()
        end = items + self.first_shortcut[state + 1]
        found = lower_bound(items + self.first_shortcut[state], end, item)
        return self.shortcut_states[found - items] if found != end and found[0] == item else UINT32_MAX

    def link(
        self, size_t start, size_t stop, size_t level_start, const uint32_t[:, ::1] subsets, uint32_t[:, ::1] longer
    ):
        """Works out where each item leads from the generators in rows start..stop, which are of one level.

        `subsets` has the rows of each one's subsets; `longer` gets the same for the next level. Returns the shortcuts.
        """
        cdef size_t length = subsets.shape[1], next_level = level_start + subsets.shape[0], row, child, at, place
        cdef vector[uint32_t] tried, items, states
        cdef vector[uint32_t] reached = vector[uint32_t](length + 1)
        cdef uint32_t item, subset, state
        cdef int64_t spent = 0
        cdef bint listed
        with nogil:
            for row in range(start, stop):
                if not self.is_generator[row]:
                    continue
                tried.clear()
                for place in range(length):
                    subset = subsets[row - level_start, place]
                    for at in range(self.first_shortcut[subset], self.first_shortcut[subset + 1]):
                        if self.shortcut_items[at] > self.items[row]:
                            tried.push_back(self.shortcut_items[at])
                listed = tried.empty()
                for child in range(self.first_child[row], self.first_child[row + 1]):
                    tried.push_back(self.items[child])
                if not listed:
                    sort(tried.begin(), tried.end())
                    tried.erase(unique(tried.begin(), tried.end()), tried.end())

                child = self.first_child[row]
                for item in tried:
                    listed = child < self.first_child[row + 1] and self.items[child] == item
                    child += listed
                    state = reached[length] = row
                    for place in range(length):
                        reached[place] = self.follow(subsets[row - level_start, place], item)
                        if reached[place] == UINT32_MAX:
                            break
                        if self.counts[reached[place]] < self.counts[state]:
                            state = reached[place]
                    else:
                        if listed and self.counts[child - 1] < self.counts[state]:
                            self.is_generator[child - 1] = True
                            for place in range(length + 1):
                                longer[child - 1 - next_level, place] = reached[place]
                        else:
                            items.push_back(item)
                            states.push_back(state)
                            self.first_shortcut[row + 1] += 1
                spend(&spent, 10 * length * (tried.size() + 1))
        return to_array(items.data(), items.size(), "uint32"), to_array(states.data(), states.size(), "uint32")

    def add_shortcuts(self, size_t start, size_t stop, const uint32_t[::1] items, const uint32_t[::1] states):
        """Stores what `link` returned, in the order of the rows."""
        cdef size_t at
        with nogil:
            for at in range(start, stop):
                self.first_shortcut[at + 1] += self.first_shortcut[at]
            for at in range(items.shape[0]):
                self.shortcut_items.push_back(items[at])
                self.shortcut_states.push_back(states[at])


@cython.final
cdef class LatticeWalker(Walker):
    """Walks the states depth-first. Each node carries its state's value in `values`."""

    cdef States states
    cdef const uint32_t[::1] values
    cdef size_t max_len
    cdef int64_t spent
    cdef vector[uint8_t] is_perfect
    cdef vector[uint32_t] pending  # the items and states still to visit, of every node on the path

    def __init__(self, States states, values, size_t max_len):
        self.states, self.values, self.max_len = states, values, max_len
        self.is_perfect.resize(states.first_child[1])
        self.tree = TreeWriter(self.is_perfect.size())

    cdef int first_branch(self, size_t item) except -1 nogil:
        return self.branch(item, self.states.follow(0, item))

    cdef int branch(self, uint32_t item, uint32_t state) except -1 nogil:
        cdef size_t child = self.states.first_child[state], children_end = self.states.first_child[state + 1]
        cdef size_t shortcut = self.states.first_shortcut[state], shortcuts_end = self.states.first_shortcut[state + 1]
        cdef size_t first = self.pending.size(), perfect = 0, at
        cdef uint32_t* extensions = self.tree.next_extensions()
        cdef uint32_t other, reached
        while self.tree.depth + 1 < self.max_len and (child < children_end or shortcut < shortcuts_end):
            if child < children_end and (
                shortcut == shortcuts_end or self.states.items[child] <= self.states.shortcut_items[shortcut]
            ):
                other, reached = self.states.items[child], child
                child += 1
                if not self.states.is_generator[reached]:
                    continue
            else:
                other, reached = self.states.shortcut_items[shortcut], self.states.shortcut_states[shortcut]
                shortcut += 1
            if other <= item or self.is_perfect[other]:
                continue
            if self.states.counts[reached] == self.states.counts[state]:
                extensions[perfect] = other
                perfect += 1
                self.is_perfect[other] = True
            else:
                self.pending.push_back(other)
                self.pending.push_back(reached)

        self.tree.enter(item, self.values[state], perfect)
        self.tree.report()
        spend(&self.spent, 100)
        for at in range(first, self.pending.size(), 2):
            self.branch(self.pending[at], self.pending[at + 1])
        self.pending.resize(first)
        for at in range(perfect):
            self.is_perfect[extensions[at]] = False
        self.tree.leave()
        return 0
