"""Decides a level in which many candidates are frequent: every site sends all its counts, and the owners announce.

A census may look ahead. It then also counts the candidates that would follow if every candidate before them were a
frequent generator, which include the true ones, and so decides several levels in one round trip.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.kernels.entropy import Encoder
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import RankedBaskets
from peerd.protocols.coding.announcement import read_announcement, write_announcement
from peerd.protocols.coding.entropy_lists import decoding
from peerd.protocols.coding.forecast import Forecast, cells_of, counts_of
from peerd.protocols.core.aggregators import share_of
from peerd.protocols.core.messages import Kind, Message, Progress, Receive, Send, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster

_UNTOLD = -1

Column = TypeVar("Column", I64, U8)


@dataclass(frozen=True, eq=False)
class Sheet:
    """All of a level's candidates, true or guessed."""

    candidates: Candidates
    subsets: U32
    forecast: Forecast

    @staticmethod
    def of(candidates: Candidates, min_count: int) -> "Sheet":
        subsets = candidates.all_subsets()
        return Sheet(candidates, subsets, Forecast.of(candidates, subsets, min_count))

    def guess(self) -> Candidates:
        """The next level, were all of this one frequent generators with the counts expected of them."""
        everything = np.arange(len(self.candidates))
        hopeful = replace(self.candidates, generators_only=False)
        return hopeful.following(everything, self.forecast.estimates, self.subsets)


@dataclass(frozen=True)
class Census:
    participant: Participant
    roster: Roster
    sheets: Sequence[Sheet]
    """The true candidates, then the guesses."""
    owners: Sequence[int]

    def take(self, baskets: RankedBaskets, own: list[U32]) -> Steps[Candidates]:
        """`own` ends with this site's counts of the last two levels, and gains those of each level decided."""
        participant, step, counted, cells = self.participant, self.sheets[0].candidates.length, own[-2:], []
        for sheet in self.sheets:
            pivots = sheet.forecast.pivots_by(counted[-1], counted[-2])
            counted.append(baskets.count(sheet.candidates).all())
            cells.append(cells_of(counted[-1], pivots))
        for turn, owner in enumerate(self.owners):
            if owner != participant.me:
                encoder, share = Encoder(), self._share(cells, turn)
                encoder.numbers(share, self._contexts(turn))
                yield Send([owner], Message(Kind.LOCAL_LARGE, step, encoder.finish()), len(share))
        announced = {}
        if participant.me in self.owners:
            turn = self.owners.index(participant.me)
            announced[participant.me] = yield from self._announce(turn, self._share(cells, turn))
        payloads = yield Receive([owner for owner in self.owners if owner != participant.me], Kind.SUPPORT, step)
        candidates, decided = participant.common(("announced", step), lambda: self._decide(announced, payloads))
        for (progress, positions), counts in zip(decided, counted[2:], strict=False):
            own.append(counts[positions])
            yield progress
        return candidates

    def _share(self, columns: Sequence[Column], turn: int) -> Column:
        parts = [column[share_of(len(column), turn, len(self.owners))] for column in columns]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _contexts(self, turn: int) -> U8:
        return self._share([sheet.forecast.contexts for sheet in self.sheets], turn)

    def _first_forecast(self, turn: int) -> Forecast:
        forecast = self.sheets[0].forecast
        return forecast[share_of(len(forecast), turn, len(self.owners))]

    def _announce(self, turn: int, cells: I64) -> Steps[I64]:
        """Returns the totals of this owner's true candidates, then the summed cells of its guesses."""
        participant, step, contexts = self.participant, self.sheets[0].candidates.length, self._contexts(turn)
        for site, payload in (yield Receive(participant.others, Kind.LOCAL_LARGE, step)).items():
            with decoding(participant, site, payload) as decoder:
                cells += decoder.numbers(len(cells), self.roster.sizes[site], contexts)
        forecast, encoder = self._first_forecast(turn), Encoder()
        true = len(forecast)
        cells[:true] = counts_of(cells[:true], forecast.pivots, forecast.contexts)
        frequent = write_announcement(encoder, forecast, cells[:true], self.roster.min_count)
        wanted = self._guesses_wanted(cells, true)
        encoder.flags(wanted, contexts[true:])
        encoder.numbers(cells[true:][wanted], contexts[true:][wanted])
        yield Send(participant.others, Message(Kind.SUPPORT, step, encoder.finish()), frequent + int(wanted.sum()))
        return cells

    def _guesses_wanted(self, values: I64, true: int) -> Flags:
        """A guess's count rests on those of its subsets, so only a sole owner can tell that it is not frequent."""
        if len(self.owners) > 1 or len(self.sheets) == 1:
            return np.ones(len(values) - true, bool)
        columns = np.split(values, np.cumsum([len(sheet.candidates) for sheet in self.sheets[:-1]]))
        return np.concatenate(self._totals(columns)[1:]) >= self.roster.min_count

    def _totals(self, columns: Sequence[I64]) -> list[I64]:
        """Turns the guesses' cells into counts. They come out right wherever all the subsets are frequent."""
        totals, shorter = [columns[0]], self.sheets[0].candidates.levels[-1].counts
        for sheet, cells in zip(self.sheets[1:], columns[1:], strict=True):
            counts = totals[-1].astype(np.uint32)
            found = counts_of(cells, sheet.forecast.pivots_by(counts, shorter), sheet.forecast.contexts)
            totals.append(np.where(cells == _UNTOLD, 0, found))
            shorter = counts
        return totals

    def _read(self, announced: Mapping[int, I64], payloads: Mapping[int, bytes]) -> list[I64]:
        """By sheet, what `_announce` gave at all the owners."""
        columns: list[I64] = [np.empty(len(sheet.candidates), np.int64) for sheet in self.sheets]
        for turn, owner in enumerate(self.owners):
            shares = [column[share_of(len(column), turn, len(self.owners))] for column in columns]
            if owner in announced:
                values = announced[owner]
            else:
                with decoding(self.participant, owner, payloads[owner]) as decoder:
                    totals = read_announcement(decoder, self._first_forecast(turn), self.roster.min_count)
                    contexts = self._contexts(turn)[len(totals) :]
                    told, cells = decoder.flags(len(contexts), contexts), np.full(len(contexts), _UNTOLD)
                    cells[told] = decoder.numbers(int(told.sum()), self.roster.baskets, contexts[told])
                    values = np.concatenate([totals, cells])
            for share in shares:
                share[:], values = values[: len(share)], values[len(share) :]
        return columns

    def _decide(
        self, announced: Mapping[int, I64], payloads: Mapping[int, bytes]
    ) -> tuple[Candidates, list[tuple[Progress, I64]]]:
        """The candidates that follow; and for each level decided, where its frequent itemsets are on its sheet."""
        first, *guesses = self.sheets
        totals, *guessed_totals = self._totals(self._read(announced, payloads))
        candidates, min_count = first.candidates, self.roster.min_count
        frequent: I64 = np.flatnonzero(totals >= min_count)
        decided = [(Progress(candidates.length, len(candidates), len(frequent)), frequent)]
        candidates = candidates.following(frequent, totals[frequent], first.subsets.take(frequent, axis=0))
        for sheet, totals in zip(guesses, guessed_totals, strict=True):
            if not len(candidates):
                break
            everything = np.arange(len(candidates))
            places, subsets = sheet.candidates.find(candidates.itemsets(everything)), candidates.all_subsets()
            if (totals[places, None] > candidates.levels[-1].counts[subsets]).any():
                raise BadMessageError("it announces a count that is above a subset's")
            frequent = np.flatnonzero(totals[places] >= min_count)
            decided.append((Progress(candidates.length, len(candidates), len(frequent)), places[frequent]))
            candidates = candidates.following(frequent, totals[places[frequent]], subsets[frequent])
        return candidates, decided
