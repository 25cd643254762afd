"""Fast Parallel Mining (Cheung and Xiao): Count Distribution's exchange, over the candidates that two tests leave."""

from functools import partial

import numpy as np

from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.cd import exchange_counts, exchange_items
from peerd.protocols.core.level import ItemStage
from peerd.protocols.core.messages import Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items = ItemStage(participant, roster)
    frequent = yield from exchange_items(items)
    stage = yield from frequent.decide(items)
    while len(stage.candidates):
        test = partial(_may_be_frequent, roster, frequent.by_site, stage.origins)
        chosen = participant.common(("pruned", stage.length), partial(stage.surviving, test))
        if not len(chosen):
            break
        frequent = yield from exchange_counts(stage, chosen)
        stage = yield from frequent.decide(stage)
    return stage.lattice


def _may_be_frequent(roster: Roster, by_site: U32, origins: I64, subsets: U32) -> Flags:
    """A site holds an itemset no more often than its rarest subset."""
    columns = np.ascontiguousarray(origins[subsets].T)
    large_somewhere, most_overall = np.zeros(len(subsets), bool), np.zeros(len(subsets), np.int64)
    for counts, least in zip(by_site, roster.local_min_counts, strict=True):
        most_here = counts[columns].min(axis=0)
        large_somewhere |= most_here >= least  # distributed pruning
        most_overall += most_here  # global pruning
    return large_somewhere & (most_overall >= roster.min_count)
