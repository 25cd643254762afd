"""A full count, for a level in which many candidates are frequent: each site sends the aggregators all its counts.

It may look ahead. It then also counts speculative candidates: those that would follow if every candidate before them
were a frequent generator. They include the actual ones, so several levels are decided in one round trip.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.kernels.entropy import Encoder
from peerd.mining.levelwise.candidates import Candidates
from peerd.protocols.coding.announcement import read_announcement, write_announcement
from peerd.protocols.coding.entropy_lists import decoding
from peerd.protocols.coding.forecast import Forecast, cells_of, counts_of
from peerd.protocols.core.aggregators import share_of
from peerd.protocols.core.level import ItemsetLevel
from peerd.protocols.core.messages import Kind, Message, Progress, Receive, Send, Steps

_NOT_ANNOUNCED = -1

Column = TypeVar("Column", I64, U8)


@dataclass(frozen=True, eq=False)
class PlannedLevel:
    """The actual or speculative candidates of one level that a full count covers."""

    candidates: Candidates
    subsets: U32
    forecast: Forecast

    @staticmethod
    def of(candidates: Candidates, min_count: int) -> "PlannedLevel":
        subsets = candidates.all_subsets()
        return PlannedLevel(candidates, subsets, Forecast.of(candidates, subsets, min_count))

    def speculate(self) -> Candidates:
        """The next level's candidates, if all of these were frequent generators with their estimated counts."""
        everything = np.arange(len(self.candidates))
        unrestricted = replace(self.candidates, generators_only=False)
        return unrestricted.following(everything, self.forecast.estimates, self.subsets)


@dataclass(frozen=True)
class FullCount:
    level: ItemsetLevel
    plans: Sequence[PlannedLevel]
    """The level's own candidates, then the speculative levels."""
    aggregators: Sequence[int]

    def decide(self, own_counts: list[U32]) -> Steps[ItemsetLevel]:
        """`own_counts` ends with this site's counts of the last two levels, and gains those of each level decided."""
        participant, step, counted, cells = self.level.participant, self.level.length, own_counts[-2:], []
        others = [site for site in self.aggregators if site != participant.me]
        own = self.level.baskets.count_each([plan.candidates for plan in self.plans])
        for plan, counts in zip(self.plans, own, strict=True):
            pivots = plan.forecast.pivots_by(counted[-1], counted[-2])
            counted.append(counts)
            cells.append(cells_of(counted[-1], pivots))
        for index, aggregator in enumerate(self.aggregators):
            if aggregator != participant.me:
                encoder, share = Encoder(), self._share(cells, index)
                encoder.numbers(share, self._contexts(index))
                yield Send([aggregator], Message(Kind.LOCAL_LARGE, step, encoder.finish()), len(share))
        announced = {}
        if participant.me in self.aggregators:
            index = self.aggregators.index(participant.me)
            announced[participant.me] = yield from self._announce(index, self._share(cells, index))
        payloads = yield Receive(others, Kind.SUPPORT, step)
        candidates, decided = participant.common(("announced", step), lambda: self._decide(announced, payloads))
        for (progress, positions), counts in zip(decided, counted[2:], strict=False):
            own_counts.append(counts[positions])
            yield progress
        return replace(self.level, candidates=candidates, origins=decided[-1][1])

    def _share(self, columns: Sequence[Column], index: int) -> Column:
        parts = [column[share_of(len(column), index, len(self.aggregators))] for column in columns]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _contexts(self, index: int) -> U8:
        return self._share([plan.forecast.contexts for plan in self.plans], index)

    def _first_forecast(self, index: int) -> Forecast:
        forecast = self.plans[0].forecast
        return forecast[share_of(len(forecast), index, len(self.aggregators))]

    def _announce(self, index: int, cells: I64) -> Steps[I64]:
        """Returns the totals of this aggregator's actual candidates, then the summed cells of its speculative ones."""
        participant, step, contexts = self.level.participant, self.level.length, self._contexts(index)
        for site, payload in (yield Receive(participant.others, Kind.LOCAL_LARGE, step)).items():
            with decoding(participant, site, payload) as decoder:
                cells += decoder.numbers(len(cells), self.level.roster.sizes[site], contexts)
        forecast, encoder = self._first_forecast(index), Encoder()
        actual = len(forecast)
        cells[:actual] = counts_of(cells[:actual], forecast.pivots, forecast.contexts)
        frequent = write_announcement(encoder, forecast, cells[:actual], self.level.roster.min_count)
        wanted = self._worth_announcing(cells, actual)
        encoder.flags(wanted, contexts[actual:])
        encoder.numbers(cells[actual:][wanted], contexts[actual:][wanted])
        yield Send(participant.others, Message(Kind.SUPPORT, step, encoder.finish()), frequent + int(wanted.sum()))
        return cells

    def _worth_announcing(self, values: I64, actual: int) -> Flags:
        """A speculative count depends on its subsets' counts, so only a sole aggregator can tell if it is frequent."""
        if len(self.aggregators) > 1 or len(self.plans) == 1:
            return np.ones(len(values) - actual, bool)
        columns = np.split(values, np.cumsum([len(plan.candidates) for plan in self.plans[:-1]]))
        return np.concatenate(self._totals(columns)[1:]) >= self.level.roster.min_count

    def _totals(self, columns: Sequence[I64]) -> list[I64]:
        """Turns the speculative cells into counts. They come out right wherever all the subsets are frequent."""
        totals, shorter = [columns[0]], self.plans[0].candidates.levels[-1].counts
        for plan, cells in zip(self.plans[1:], columns[1:], strict=True):
            counts = totals[-1].astype(np.uint32)
            found = counts_of(cells, plan.forecast.pivots_by(counts, shorter), plan.forecast.contexts)
            totals.append(np.where(cells == _NOT_ANNOUNCED, 0, found))
            shorter = counts
        return totals

    def _read(self, announced: Mapping[int, I64], payloads: Mapping[int, bytes]) -> list[I64]:
        """For each planned level, what `_announce` returned at all the aggregators."""
        columns: list[I64] = [np.empty(len(plan.candidates), np.int64) for plan in self.plans]
        for index, aggregator in enumerate(self.aggregators):
            shares = [column[share_of(len(column), index, len(self.aggregators))] for column in columns]
            if aggregator in announced:
                values = announced[aggregator]
            else:
                with decoding(self.level.participant, aggregator, payloads[aggregator]) as decoder:
                    totals = read_announcement(decoder, self._first_forecast(index), self.level.roster.min_count)
                    contexts = self._contexts(index)[len(totals) :]
                    listed, cells = decoder.flags(len(contexts), contexts), np.full(len(contexts), _NOT_ANNOUNCED)
                    cells[listed] = decoder.numbers(int(listed.sum()), self.level.roster.baskets, contexts[listed])
                    values = np.concatenate([totals, cells])
            for share in shares:
                share[:], values = values[: len(share)], values[len(share) :]
        return columns

    def _decide(
        self, announced: Mapping[int, I64], payloads: Mapping[int, bytes]
    ) -> tuple[Candidates, list[tuple[Progress, I64]]]:
        """The candidates that follow; and for each level decided, its frequent itemsets' positions in its plan."""
        first, *speculative = self.plans
        totals, *speculative_totals = self._totals(self._read(announced, payloads))
        candidates, min_count = first.candidates, self.level.roster.min_count
        frequent: I64 = np.flatnonzero(totals >= min_count)
        decided = [(Progress(candidates.length, len(candidates), len(frequent)), frequent)]
        candidates = candidates.following(frequent, totals[frequent], first.subsets.take(frequent, axis=0))
        for plan, totals in zip(speculative, speculative_totals, strict=True):
            if not len(candidates):
                break
            everything = np.arange(len(candidates))
            places, subsets = plan.candidates.find(candidates.itemsets(everything)), candidates.all_subsets()
            if (totals[places, None] > candidates.levels[-1].counts[subsets]).any():
                raise BadMessageError("it announces a count that is above a subset's")
            frequent = np.flatnonzero(totals[places] >= min_count)
            decided.append((Progress(candidates.length, len(candidates), len(frequent)), places[frequent]))
            candidates = candidates.following(frequent, totals[places[frequent]], subsets[frequent])
        return candidates, decided
