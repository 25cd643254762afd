"""The sums of the local counts that sites have reported so far, for one level's itemsets."""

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
class PartialSums:
    keys: Keys
    sums: I64
    reported: Flags
    """reported[site, k] says whether that site has reported its count of keys[k]."""
    weights: Sequence[int]
    """A number for each site that the protocol chooses: its size, or the bound on a count that it leaves out."""
    reported_weight: I64
    """For each key, the sum of the weights of the sites that have reported."""

    @staticmethod
    def of(participant: Participant, reports: Mapping[int, Supports], weights: Sequence[int]) -> "PartialSums":
        """Lists every itemset that some site has reported."""
        keys = union([supports.keys for supports in reports.values()])
        zeros = np.zeros(len(keys), np.int64)
        return PartialSums(keys, zeros, np.zeros((len(weights), len(keys)), bool), weights, zeros).plus(
            participant, reports
        )

    def plus(self, participant: Participant, reports: Mapping[int, Supports]) -> "PartialSums":
        """Adds further counts of the itemsets that are listed already."""
        sums, reported, reported_weight = self.sums.copy(), self.reported.copy(), self.reported_weight.copy()
        for site, (keys, counts) in reports.items():
            places = np.searchsorted(self.keys, keys)
            with participant.blaming(site):
                if len(keys) and (places[-1] == len(sums) or (self.keys[places] != keys).any()):
                    raise BadMessageError("it counts an itemset that no site reported as locally frequent")
                if reported[site, places].any():
                    raise BadMessageError("it counts an itemset twice")
            sums[places] += counts
            reported[site, places] = True
            reported_weight[places] += self.weights[site]
        return PartialSums(self.keys, sums, reported, self.weights, reported_weight)
