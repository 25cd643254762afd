"""What the sites have said so far about one level's itemsets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, Flags
from peerd.protocols.core.level import Keys, Supports
from peerd.protocols.core.participant import Participant


def union(lists: Sequence[Keys]) -> Keys:
    if lists[0].dtype == object:
        return np.array(sorted(set().union(*lists)), object)
    keys = np.sort(np.concatenate(lists))
    return keys[np.diff(keys, prepend=-1) > 0]


@dataclass(frozen=True, eq=False)
class Ledger:
    keys: Keys
    sums: I64
    """Of the counts told so far."""
    spoken: Flags
    """spoken[site, k] says whether that site has told its count of keys[k]."""
    weights: Sequence[int]
    spoken_weight: I64
    """For each key, the sum of the weights of the sites that have spoken."""

    @staticmethod
    def of(participant: Participant, told: Mapping[int, Supports], weights: Sequence[int]) -> "Ledger":
        """Lists every itemset that some site has told."""
        keys = union([supports.keys for supports in told.values()])
        zeros = np.zeros(len(keys), np.int64)
        return Ledger(keys, zeros, np.zeros((len(weights), len(keys)), bool), weights, zeros).plus(participant, told)

    def plus(self, participant: Participant, told: Mapping[int, Supports]) -> "Ledger":
        """With more counts of the same itemsets."""
        sums, spoken, spoken_weight = self.sums.copy(), self.spoken.copy(), self.spoken_weight.copy()
        for site, (keys, counts) in told.items():
            places = np.searchsorted(self.keys, keys)
            with participant.blaming(site):
                if len(keys) and (places[-1] == len(sums) or (self.keys[places] != keys).any()):
                    raise BadMessageError("it counts an itemset that no site put forward")
                if spoken[site, places].any():
                    raise BadMessageError("it counts an itemset twice")
            sums[places] += counts
            spoken[site, places] = True
            spoken_weight[places] += self.weights[site]
        return Ledger(self.keys, sums, spoken, self.weights, spoken_weight)
