"""How an aggregator tells everyone which of its candidates are frequent, and their global counts."""

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U8, Flags
from peerd.kernels.entropy import Decoder, Encoder
from peerd.protocols.coding.forecast import Forecast, cells_of, counts_of, is_count


def write_announcement(encoder: Encoder, forecast: Forecast, totals: I64, min_count: int) -> int:
    """Returns how many are frequent. The other totals are not sent."""
    if len(totals) and (totals.min() < 0 or (totals > forecast.ceilings).any()):
        raise BadMessageError("the sites' counts of an itemset add up to more than those of a subset, or less than 0")
    frequent = totals >= min_count
    encoder.flags(frequent, forecast.odds)
    pivots, contexts = _of_frequent(forecast, frequent, min_count)
    encoder.numbers(cells_of(totals[frequent], pivots), contexts)
    return len(contexts)


def read_announcement(decoder: Decoder, forecast: Forecast, min_count: int) -> I64:
    """The totals, with 0 for those that are not frequent."""
    frequent = decoder.flags(len(forecast), forecast.odds)
    pivots, contexts = _of_frequent(forecast, frequent, min_count)
    counts = counts_of(decoder.numbers(len(contexts), 2**32, contexts), pivots, contexts)
    totals = np.zeros(len(forecast), np.int64)
    totals[frequent] = counts
    if len(counts) and (counts.min() < min_count or (totals > forecast.ceilings).any()):
        raise BadMessageError("it announces a count that no frequent itemset can have")
    return totals


def _of_frequent(forecast: Forecast, frequent: Flags, min_count: int) -> tuple[I64, U8]:
    pivots, contexts = forecast.pivots[frequent], forecast.contexts[frequent]
    pivots[is_count(contexts)] = min_count
    return pivots, contexts
