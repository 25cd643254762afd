"""Refuses corrections that would lose part of the baskets they replace, through the export or the options."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from peerd.errors import Code, InputError
from peerd.kernels.repeats import Mark
from peerd.mining.baskets import ID_SEPARATOR, Baskets
from peerd.mining.window import LONGEST_VISIT, Window
from peerd.packing.baskets import KEPT_PREFIX
from peerd.site.store.ingest.join import Entry
from peerd.wording import plain_time, shown

_OPTIONS = {"times": "--time-column", "customers": "--customer-column", "amounts": "--value-column"}
_COMPARED_AT_THE_START = 200
_IF_MEANT = "If that is meant, pass --replace, with --since and --until for a period."


def refuse_lost_fields(entries: Sequence[Entry]) -> None:
    """After `mark_repeated_ids`."""
    replaced = [entry.segment.fields for entry in entries if not entry.source and entry.count(Mark.REMOVED)]
    replacing = [entry.segment.fields for entry in entries if entry.source and entry.count(Mark.CHANGED)]
    lost = frozenset().union(*replaced).difference(*replacing, ["labels"]) if replacing else ()
    if lost:
        options = (_OPTIONS.get(name) or f"--keep-column {shown(name.removeprefix(KEPT_PREFIX))}" for name in lost)
        raise InputError(
            f"the input would replace baskets that were stored with {' and '.join(sorted(options))}, and it is read "
            f"without. Nothing was stored. Read it as before. {_IF_MEANT}",
            code=Code.REPEATED_BASKETS,
        )


def refuse_cut_baskets(entries: Sequence[Entry], start: int) -> None:
    """An export that starts between two rows of a basket has only its last items. `start` is its earliest time."""
    stored = [entry for entry in entries if not entry.source]
    before = dict(_first_baskets(stored, Mark.REMOVED, Window(start - LONGEST_VISIT, start)))
    incoming = [entry for entry in entries if entry.source and before]
    for basket_id, items in _first_baskets(incoming, Mark.CHANGED, Window(start, start + LONGEST_VISIT)):
        if items < before.get(basket_id, set()):
            raise InputError(
                f"the input starts at {plain_time(start)} and has only some items of the basket "
                f"{shown(basket_id.replace(ID_SEPARATOR, ','))}, which began earlier. Nothing was stored. "
                f"Export every basket whole, as by its first row's time. {_IF_MEANT}",
                code=Code.REPEATED_BASKETS,
            )


def _first_baskets(entries: Sequence[Entry], mark: int, window: Window) -> Iterator[tuple[str, set[str]]]:
    """The ids and items of some of those with the mark and in the window."""

    def each() -> Iterator[tuple[str, set[str]]]:
        for entry in entries:
            if entry.count(mark) and (span := entry.times()) and window.touches(*span):
                rows = np.flatnonzero(entry.marked(mark) & window.inside(entry.segment.times()))
                if len(rows):
                    yield from _ids_and_items(entry.segment.load_all().take(rows[:_COMPARED_AT_THE_START]))

    return islice(each(), _COMPARED_AT_THE_START)


def _ids_and_items(baskets: Baskets) -> Iterator[tuple[str, set[str]]]:
    assert baskets.ids is not None
    for basket_id, items in zip(baskets.ids.tolist(), baskets.rows.tolist(), strict=True):
        yield basket_id, {baskets.names[item] for item in items}
