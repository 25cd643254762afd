"""Fast Parallel Mining (Cheung and Xiao): Count Distribution with distributed and global pruning."""

from functools import partial

import numpy as np

from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.cd import exchange_counts, exchange_items
from peerd.protocols.core.level import ItemLevel
from peerd.protocols.core.messages import Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items = ItemLevel(participant, roster)
    frequent = yield from exchange_items(items)
    level = yield from frequent.decide(items)
    while len(level.candidates):
        level = level.pruned(partial(_may_be_frequent, roster, frequent.by_site, level.origins))
        if not len(level.candidates):
            break
        frequent = yield from exchange_counts(level)
        level = yield from frequent.decide(level)
    return level.lattice


def _may_be_frequent(roster: Roster, by_site: U32, origins: I64, subsets: U32) -> Flags:
    """A site holds an itemset no more often than its rarest subset."""
    columns = np.ascontiguousarray(origins[subsets].T)
    large_somewhere, bound_overall = np.zeros(len(subsets), bool), np.zeros(len(subsets), np.int64)
    for counts, min_count in zip(by_site, roster.local_min_counts, strict=True):
        bound_here = counts[columns].min(axis=0)
        large_somewhere |= bound_here >= min_count  # distributed pruning
        bound_overall += bound_here  # global pruning
    return large_somewhere & (bound_overall >= roster.min_count)
