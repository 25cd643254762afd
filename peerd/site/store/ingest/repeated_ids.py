"""Finds the incoming baskets whose ids are taken: the same basket again, a correction, or a number used anew."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from peerd.errors import Code, InputError
from peerd.kernels.fingerprints import intersect
from peerd.kernels.repeats import Mark, Rule, match_ids
from peerd.mining.baskets import ID_SEPARATOR, Baskets
from peerd.site.store import hashes
from peerd.site.store.ingest.join import Entry, Keys, join, overlapping
from peerd.site.store.store import Store
from peerd.wording import counted, shown

_RULES = {"": Rule.REFUSE, "replace": Rule.REPLACE, "keep": Rule.KEEP}
_WAYS_OUT = {
    "": "If these are corrections, pass --repeated-ids replace. If ids start again each day or till, pass "
    "--repeated-ids keep. The data set remembers which.",
    "replace": "Several stored baskets have such an id, so it is not clear which to replace. "
    "Pass --replace with --since and --until to replace that period, or --repeated-ids keep.",
    "keep": "Their times and items are the same, and they were read with other columns. "
    "Pass --replace with --since and --until to replace that period.",
}
_BYTES_PER_PROBED_ID = 64
# Corrections are few. If this share of a source's baskets differ from another source's, the two hold pieces.
_SPLIT_SHARE = 0.2
_FEWEST_SPLIT = 10


def mark_repeated_ids(store: Store, entries: Sequence[Entry], rule: str, sources: Sequence[str]) -> None:
    """Raises if an id is taken and the rule does not say what to do."""
    with_ids = [entry for entry in entries if "ids" in entry.segment.fields]
    involved = _overlapping_in_time(with_ids) if rule == "keep" else _sharing_ids(store, with_ids)
    _match(store, involved, rule, whole=True)
    if rule == "keep" and len({entry.segment.fields - {"labels"} for entry in involved}) > 1:
        # A column that one side lacks makes the same basket look like another.
        copies = [Entry(entry.segment, entry.source, entry.outgoing) for entry in involved]
        _match(store, copies, rule, whole=False)
        for entry, copy in zip(involved, copies, strict=True):
            entry.mark(copy.marked(Mark.SKIPPED) & ~entry.marked(Mark.SKIPPED), Mark.CONFLICT)
    for number, source in enumerate(sources, 1):
        own = [entry for entry in entries if entry.source == number]
        split, size = sum(entry.count(Mark.SPLIT) for entry in own), sum(entry.segment.baskets for entry in own)
        if split >= max(_SPLIT_SHARE * size, _FEWEST_SPLIT):
            raise InputError(
                f"{source} gives other contents for {counted(split, 'basket')} of an earlier input, such as "
                f"{_first_id(own, Mark.SPLIT)}. Nothing was stored. If the files are parts of one table, put them in "
                "a folder and name that. Otherwise ingest them one at a time.",
                code=Code.REPEATED_BASKETS,
            )
        if conflicts := sum(entry.count(Mark.CONFLICT) for entry in own):
            raise taken_ids_error(source, conflicts, _first_id(own, Mark.CONFLICT), rule)


def _match(store: Store, entries: Sequence[Entry], rule: str, whole: bool) -> None:
    """Compares the `whole` contents, or only the items."""
    keys_of = partial(_keys, rule, whole)
    join(
        entries,
        keys_of,
        lambda table, order: match_ids(table, order, _RULES[rule]),
        store.folder,
        store.memory_bytes // 2,
    )


def taken_ids_error(source: str, count: int, example: str, rule: str) -> InputError:
    return InputError(
        f"{source} has {counted(count, 'basket')} whose id came before with other contents or with no time, such as "
        f"{example}. Nothing was stored. {_WAYS_OUT[rule]}",
        code=Code.REPEATED_BASKETS,
    )


def shown_id(baskets: Baskets, row: int) -> str:
    assert baskets.ids is not None
    return shown(baskets.ids[row].replace(ID_SEPARATOR, ","))


def _first_id(entries: Sequence[Entry], mark: int) -> str:
    entry = next(entry for entry in entries if entry.count(mark))
    return shown_id(entry.segment.load_all(), int(entry.marked(mark).argmax()))


def _keys(rule: str, whole: bool, _: Entry, baskets: Baskets) -> Keys:
    assert baskets.ids is not None
    keys = hashes.of_texts(baskets.ids)
    # Where ids are used anew, only the same id at the same time can be the same basket.
    keys = hashes.with_times(keys, baskets) if rule == "keep" else keys
    items = hashes.of_items(baskets)
    contents = hashes.of_contents(baskets, items) if whole else items
    return np.diff(baskets.ids.offsets) > 0, keys, hashes.of_texts(baskets.ids, 1), contents


def _overlapping_in_time(entries: Sequence[Entry]) -> list[Entry]:
    timed = [(entry, span) for entry in entries if (span := entry.times())]
    chosen = overlapping(
        [entry for entry, _ in timed], [span for _, span in timed], [entry.source for entry, _ in timed]
    )
    replacing = any(np.any(entry.outgoing) for entry in entries)
    return [entry for entry in entries if entry in chosen or (replacing and (entry.source or entry.outgoing is True))]


def _sharing_ids(store: Store, entries: Sequence[Entry]) -> list[Entry]:
    """Ids that rise are ruled out by their ranges, and others by their hashes, without reading a basket."""
    near = overlapping(entries, [entry.segment.id_range for entry in entries], [entry.source for entry in entries])
    incoming = [entry for entry in near if entry.source]
    if not incoming or sum(entry.segment.baskets for entry in incoming) * _BYTES_PER_PROBED_ID > store.memory_bytes:
        return near
    ids = np.sort(np.concatenate([entry.segment.id_hashes() for entry in incoming]))
    stored = [entry for entry in near if not entry.source and intersect(ids, store.id_hashes(entry.segment))]
    return [*stored, *incoming] if stored or not np.diff(ids).all() else []
