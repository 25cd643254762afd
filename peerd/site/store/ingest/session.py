"""One ingest. Its blocks become segment files as they arrive, and one transaction adds them to the data set."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError, Code, InputError, LimitError, PeerdError
from peerd.kernels.arrays import U64, Flags
from peerd.kernels.repeats import Mark
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.mining.texts import Texts
from peerd.mining.window import DAY, Window
from peerd.packing.baskets import BLOCK_BASKETS, compacted
from peerd.records.datasets import REPEATED_ID_RULES, IngestPlan, IngestReport
from peerd.site.identity.addresses import check_name
from peerd.site.store import catalog, hashes
from peerd.site.store.catalog import Dataset, Ingest, Snapshot
from peerd.site.store.change import Change, changing
from peerd.site.store.database import DamageError, now
from peerd.site.store.erasures import EVERY_DATASET, Erasures
from peerd.site.store.ingest import corrections, overlaps
from peerd.site.store.ingest.emptied import EmptiedIds
from peerd.site.store.ingest.grain import refuse_other_grain
from peerd.site.store.ingest.join import Entry
from peerd.site.store.ingest.repeated_ids import mark_repeated_ids, shown_id, taken_ids_error
from peerd.site.store.segments import Segment, Share, total_of
from peerd.site.store.store import Store
from peerd.wording import counted, plain_time

# A closure may be declared ahead, but a later date is a slip that would hide a late site until then.
_MOST_DAYS_AHEAD = 31


@dataclass
class _Source:
    ingest: Ingest
    segments: list[Segment] = field(default_factory=list)


class IngestSession:
    def __init__(self, store: Store, plan: IngestPlan) -> None:
        check_name(plan.dataset, "a data set's name")
        self._store, self._plan, self._window = store, plan, Window(plan.since, plan.until)
        if plan.repeated_ids not in ("", *REPEATED_ID_RULES):
            raise InputError(f"--repeated-ids is {' or '.join(REPEATED_ID_RULES)}, not {plan.repeated_ids!r}")
        if self._window and not plan.replace:
            raise InputError(
                "--since and --until name the period to replace: pass --replace too, or --where to pick rows"
            )
        self._replaces_all = plan.replace and not self._window
        before = self._snapshot()[0]
        self._rule = plan.repeated_ids or before.dataset.repeated_ids
        self._stored_fields = {name for segment in before.segments for name in segment.fields}
        self._erasures = self._read_erasures()
        self._sources: list[_Source] = []
        self._erased = 0
        self._voided_ids, self._erased_ids = EmptiedIds(), EmptiedIds()

    def close(self) -> None:
        """Deletes the files that the data set did not take."""
        self._store.discard([segment for source in self._sources for segment in source.segments])

    def begin(self, source: str) -> None:
        self._sources.append(_Source(Ingest(source)))

    def add(self, baskets: Baskets) -> None:
        if not self._sources or not 0 < len(baskets) <= BLOCK_BASKETS:
            raise BadMessageError("a block comes before its source, or has no baskets or too many")
        _check_texts(baskets)
        source, items = self._sources[-1], hashes.of_items(baskets)
        if self._window and (hashes.times_of(baskets) == NO_TIME).any():
            raise InputError(
                f"a period can be replaced only by baskets with times, and {source.ingest.source} has some without"
            )
        source.ingest = source.ingest.plus(baskets, items)
        if len(self._erasures) and (erased := self._find_erased(baskets, items)).any():
            self._erased += int(erased.sum())
            if baskets.ids is not None:
                self._erased_ids.add(baskets.ids.take(np.flatnonzero(erased)))
            baskets, items = baskets.take(np.flatnonzero(~erased)), items[~erased]
        if len(baskets):
            source.segments.append(Segment.write(self._store.files.folder, compacted(baskets), 0, items))

    def add_emptied(self, ids: Texts) -> None:
        """The ids of rows that the input voids, as with a quantity of zero."""
        self._voided_ids.add(ids)

    def commit(self, may_delete: int) -> IngestReport:
        """Stores nothing if that would delete more than `may_delete` baskets that the input does not bring back."""
        store = self._store
        with store.changing:
            before, unreadable = self._snapshot()
            if len(self._read_erasures()) != len(self._erasures):
                raise PeerdError(
                    "something was erased during the ingest. Nothing was stored: run it again.", code=Code.BUSY
                )
            self._check_complete_until(before)
            entries, emptied = self._compare(before)
            report = replace(
                self._report(before, entries, emptied), earliest=self._total.earliest, latest=self._total.latest
            )
            if unreadable or before.dataset.damaged:
                report = replace(report, deleted=max(report.deleted, 1))
            if report.deleted > may_delete:
                return report
            with changing(store, before) as change:
                if deleted := report.deleted + report.emptied:
                    change.dropping = f"{counted(deleted, 'basket')}: replaced by an ingest that lacks them"
                after = self._apply(change, entries)
        return replace(report, stored=True, baskets=after.baskets, snapshot=after.number)

    @property
    def _total(self) -> Share:
        return total_of(segment.total for source in self._sources for segment in source.segments)

    def _check_complete_until(self, before: Snapshot) -> None:
        until, present = self._plan.complete_until, max(now(), before.latest or 0, self._total.latest or 0)
        if until is not None and until > present + _MOST_DAYS_AHEAD * DAY:
            raise InputError(
                f"--complete-until {plain_time(until)} is over {_MOST_DAYS_AHEAD} days ahead of today and of the "
                "latest basket. Nothing was stored."
            )

    def _snapshot(self) -> tuple[Snapshot, bool]:
        """And whether its catalogue is too damaged to read. Only a replace of everything goes ahead then."""
        try:
            snapshot = self._store.snapshot(self._plan.dataset)
            if self._replaces_all:
                self._stored_ingests(snapshot)
            else:
                snapshot.check_whole()
            return snapshot, False
        except DamageError:
            if not self._replaces_all:
                raise
            return Snapshot(None, Dataset(self._plan.dataset)), True

    def _stored_ingests(self, snapshot: Snapshot) -> dict[int, Ingest]:
        with self._store.database.reading() as connection:
            return catalog.read_ingests(connection, snapshot)

    def _read_erasures(self) -> Erasures:
        with self._store.database.reading() as connection:
            return Erasures.read(connection, self._store.folder)

    def _find_erased(self, baskets: Baskets, items: U64) -> Flags:
        erasures, dataset, source = self._erasures, self._plan.dataset, self._sources[-1].ingest.source
        erased = np.zeros(len(baskets), bool)
        if baskets.customers is not None:
            for scope in (dataset, EVERY_DATASET):
                erased |= erasures.has(erasures.of_customers(scope, baskets.customers.texts))[baskets.customers.codes]
        elif self._needs("customers", dataset) or self._needs("customers", EVERY_DATASET):
            raise InputError(
                f"{source} is read without customers, so it could bring back an erased one. Pass --customer-column."
            )
        if baskets.ids is not None:
            erased |= erasures.has(erasures.of_baskets(dataset, baskets, items))
            if self._rule != "keep" and (by_id := erasures.has(erasures.of_ids(dataset, baskets.ids)) & ~erased).any():
                if not self._rule:
                    raise taken_ids_error(source, int(by_id.sum()), shown_id(baskets, int(by_id.argmax())), "")
                erased |= by_id
        elif self._needs("ids", dataset):
            raise InputError(
                f"{source} is read without ids, so it could bring back an erased basket. Pass --basket-column."
            )
        return erased

    def _needs(self, field: str, scope: str) -> bool:
        """Whether an input without this field could not be held against the erasures."""
        return field in self._stored_fields and bool(self._erasures.has(self._erasures.marker(scope, field))[0])

    def _compare(self, before: Snapshot) -> tuple[list[Entry], int]:
        """Marks what each basket is to the others, or raises. Also counts the stored ones that the input empties."""
        plan, inputs = self._plan, [source.ingest for source in self._sources]
        stored = [Entry(segment, 0, self._outgoing(segment)) for segment in before.segments]
        incoming = [Entry(one, number) for number, source in enumerate(self._sources, 1) for one in source.segments]
        # A damaged segment cannot be compared, and must not keep a replace from mending the data set.
        entries = [entry for entry in stored if entry.outgoing is not True or _is_sound(entry.segment)] + incoming
        if not plan.allow_mixed_grains:
            staying = [entry.segment for entry in stored if entry.outgoing is not True]
            refuse_other_grain(staying, before.grain, [entry.segment for entry in incoming], plan.grain)
        emptied = 0 if plan.again else self._compare_ids(entries)
        if plan.replace or not plan.again:
            overlaps.mark_lookalikes(self._store, entries)
        known = cache(lambda: self._stored_ingests(before))
        for number, ingest in enumerate(() if plan.again else inputs, 1):
            overlaps.refuse_overlap_in_time(entries, number, ingest.source)
            overlaps.refuse_overlap_without_times(entries, number, inputs, known, self._rule)
        return stored + incoming, emptied

    def _compare_ids(self, entries: list[Entry]) -> int:
        mark_repeated_ids(self._store, entries, self._rule, [source.ingest.source for source in self._sources])
        corrections.refuse_lost_fields(entries)
        start, end, days = self._total.earliest, self._total.latest, Window()
        if start is not None and end is not None:
            corrections.refuse_cut_baskets(entries, start)
            days = Window(start // DAY * DAY, (end // DAY + 1) * DAY)
        # A return that quotes a sale of another day corrects none.
        emptied = (self._voided_ids, days), (self._erased_ids, Window())
        return sum(ids.mark(self._store, entries, window, self._rule) for ids, window in emptied)

    def _outgoing(self, segment: Segment) -> Flags | bool:
        if not self._window:
            return self._plan.replace
        if segment.timeless:
            raise InputError(
                f"ingest {segment.total.ingest} has baskets without a time, which may be in that period or not. "
                "Nothing was stored. Drop that ingest first, or replace the whole data set."
            )
        span = segment.earliest, segment.latest
        return self._window.touches(*span) and (self._window.holds(*span) or self._window.inside(segment.times()))

    def _report(self, before: Snapshot, entries: list[Entry], emptied: int) -> IngestReport:
        incoming = [entry for entry in entries if entry.source]
        unchanged = sum(entry.count(Mark.SKIPPED | Mark.SAME) for entry in incoming)
        replaced = sum(entry.count(Mark.CHANGED) for entry in incoming)
        new = sum(entry.segment.baskets for entry in incoming) - unchanged - replaced
        deleted = sum(
            int((~entry.marked(Mark.MATCHED) & entry.outgoing).sum())
            for entry in entries
            if entry.outgoing is not False
        )
        if before.baskets + new - deleted - emptied > limits.MAX_BASKETS:
            raise LimitError(f"a data set holds at most {limits.MAX_BASKETS:,} baskets. Use another, or drop old ones.")
        return IngestReport(
            False, new, unchanged, replaced, self._erased, deleted, 0, before.baskets, before.number, emptied
        )

    def _apply(self, change: Change, entries: list[Entry]) -> Snapshot:
        plan, before = self._plan, change.before
        kept: list[list[Segment]] = [[] for _ in self._sources]
        for entry in entries:
            if entry.source:
                kept[entry.source - 1] += change.without(entry.segment, entry.marked(Mark.SKIPPED | Mark.REMOVED))
            elif entry.marks is not None or entry.outgoing is not False:
                change.remove(entry.segment, entry.marked(Mark.REMOVED) | entry.outgoing)
        # An input that brought nothing new leaves no entry, unless the data set would otherwise cease to exist.
        vanishing = len(change.removed) == len(before.segments) and not any(kept)
        for source, segments in zip(self._sources, kept, strict=True):
            if segments or not source.ingest.given or vanishing:
                change.add_ingest(replace(source.ingest, stored=now()), segments)
        if not self._sources and (plan.replace or not before.dataset.ingests):
            raise InputError(
                "name an input" if plan.replace else f"there is no data set {plan.dataset!r}: name an input"
            )
        if self._replaces_all:
            change.removed_ingests = set(self._stored_ingests(before))
            change.dataset = replace(change.dataset, damaged=(), complete_until=None)
        change.dataset = replace(
            change.dataset,
            repeated_ids=self._rule,
            read_options=change.dataset.read_options if plan.read_options is None else plan.read_options,
            grain=plan.grain if any(kept) else change.dataset.grain,
            complete_until=change.dataset.complete_until if plan.complete_until is None else plan.complete_until,
        )
        after = change.commit()
        if plan.replace:
            self._store.forget(plan.dataset)
        return after


def _is_sound(segment: Segment) -> bool:
    try:
        segment.verify()
    except DamageError:
        return False
    return True


def _check_texts(baskets: Baskets) -> None:
    longest = max(map(len, map(str.encode, baskets.names)), default=0)
    if longest > limits.MAX_ITEM_BYTES:
        raise LimitError(f"an item's name has {longest:,} bytes, and the limit is {limits.MAX_ITEM_BYTES:,}")
    if len({"", *baskets.names}) != len(baskets.names) + 1:
        raise BadMessageError("a block has an empty name, or one twice")
    if baskets.ids is not None and np.diff(baskets.ids.offsets).max() > limits.MAX_ITEM_BYTES:
        raise LimitError(f"a basket's id has more than {limits.MAX_ITEM_BYTES:,} bytes")
    for name, cells in baskets.columns.items():
        check_name(name, "a kept column's name")
        cells.texts.tolist()
