"""Refuses an input that largely repeats earlier baskets where no id shows it. Nothing is ever skipped on such a guess.

Baskets with times are compared by their items and time. Of those without, only whole inputs and runs can be.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from peerd.errors import Code, InputError
from peerd.kernels.arrays import I64, U64
from peerd.kernels.repeats import Mark, match_lookalikes
from peerd.mining.baskets import Baskets
from peerd.mining.window import DAY
from peerd.site.store import hashes
from peerd.site.store.catalog import Ingest
from peerd.site.store.ingest.join import SETTLED, Entry, Keys, join, overlapping
from peerd.site.store.ingest.shifted_times import repeats_at_other_times
from peerd.site.store.store import Store
from peerd.wording import counted

# For each kind of lookalike: the share of them that is more than chance, and how many that takes overall and in a day.
# Baskets under other ids are other baskets, unless nearly all look alike, as when the ids are spelled anew.
_TOO_MANY = {Mark.LOOKALIKE: (0.5, 1, 20), Mark.LOOKALIKE_WITH_ID: (0.95, 20, 100)}


def mark_lookalikes(store: Store, entries: Sequence[Entry]) -> None:
    """Also matches the baskets that a replace deletes with those that bring them back."""
    unsettled = [entry for entry in entries if entry.count(SETTLED) < entry.segment.baskets]
    timed = [(entry, span) for entry in unsettled if (span := entry.times())]
    chosen = set(
        overlapping([entry for entry, _ in timed], [span for _, span in timed], [entry.source for entry, _ in timed])
    )
    if any(entry.outgoing is True and entry.segment.timeless for entry in unsettled):
        chosen.update(entry for entry in unsettled if entry.segment.timeless)
    join(
        [entry for entry in entries if entry in chosen], _keys, match_lookalikes, store.folder, store.memory_bytes // 2
    )


def _keys(entry: Entry, baskets: Baskets) -> Keys:
    items = hashes.of_items(baskets)
    return ~entry.marked(SETTLED), hashes.with_times(items, baskets), items, hashes.of_contents(baskets, items)


def refuse_overlap_in_time(entries: Sequence[Entry], number: int, source: str) -> None:
    """After `mark_lookalikes`, for one source."""
    own = [entry for entry in entries if entry.source == number]
    for mark, (share, fewest, fewest_in_a_day) in _TOO_MANY.items():
        if not any(entry.count(mark) for entry in own):
            continue
        start, end = _span(own)
        earlier = [
            one
            for one in entries
            if one.source < number and (span := one.times()) and span[0] <= end and span[1] >= start
        ]
        shared = max(start, _span(earlier)[0]), min(end, _span(earlier)[1])
        alike = _by_day((entry.segment.times()[entry.marked(mark)] for entry in own), shared)
        sides = [_by_day(map(_unsettled_times, side), shared) for side in (own, earlier)]
        if alike.total() >= max(fewest, share * min(side.total() for side in sides)) or any(
            count >= max(fewest_in_a_day, share * min(side[day] for side in sides)) for day, count in alike.items()
        ):
            repeats = f"{source} repeats {counted(alike.total(), 'basket')}"
            raise _overlap_error(repeats, "in items and time, and no id shows which are the same", own, earlier)
    earlier = [entry for entry in entries if entry.source < number]
    if (days := repeats_at_other_times(own, earlier)) is not None:
        repeats = f"{source} repeats, from {np.datetime64(int(days[0]), 'D')} on, the items of most baskets"
        how = "with other times, ids or columns. Check the times' zone and seconds"
        raise _overlap_error(repeats, how, own, earlier)


def _overlap_error(repeats: str, how: str, own: Sequence[Entry], earlier: Sequence[Entry]) -> InputError:
    stored, (start, end) = any(not entry.source for entry in earlier), _span(own)
    period = f"--since {np.datetime64(start // DAY, 'D')} --until {np.datetime64(end // DAY + 1, 'D')}"
    return InputError(
        f"{repeats} of {'the data set' if stored else 'earlier inputs'} {how}. Nothing was stored. "
        + f"If it holds all the baskets of its days, pass --replace {period}. " * stored
        + "If they are other baskets, pass --again.",
        code=Code.REPEATED_BASKETS,
    )


def _span(entries: Sequence[Entry]) -> tuple[int, int]:
    spans = [span for entry in entries if (span := entry.times())]
    return min(start for start, _ in spans), max(end for _, end in spans)


def _unsettled_times(entry: Entry) -> I64:
    return entry.segment.times()[~(entry.marked(Mark.SKIPPED | Mark.MATCHED) | entry.outgoing)]


def _by_day(pieces: Iterable[I64], span: tuple[int, int]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for times in pieces:
        days, sizes = np.unique(times[(times >= span[0]) & (times <= span[1])] // DAY, return_counts=True)
        counts.update(dict(zip(days.tolist(), sizes.tolist(), strict=True)))
    return counts


def refuse_overlap_without_times(
    entries: Sequence[Entry],
    number: int,
    inputs: Sequence[Ingest],
    stored: Callable[[], Mapping[int, Ingest]],
    rule: str,
) -> None:
    """For one source, against the earlier baskets that neither ids nor times can compare it with."""
    own, ingest = [entry for entry in entries if entry.source == number], inputs[number - 1]
    by_id = rule != "keep" and all("ids" in entry.segment.fields for entry in own)
    timeless = any(entry.segment.timeless for entry in own)
    earlier = [
        entry
        for entry in entries
        if entry.source < number
        and entry.outgoing is not True
        and (timeless or entry.segment.timeless)
        and not (by_id and "ids" in entry.segment.fields)
    ]
    if not earlier or not own:
        return
    known = stored()
    names = {entry: inputs[entry.source - 1].source if entry.source else "the data set" for entry in earlier}
    wholes = [(one.source, one) for one in inputs[: number - 1] if one.source in names.values()] + [
        (f"{known[at].source} (ingest {at})", known[at])
        for at in sorted({share.ingest for entry in earlier if not entry.source for share in entry.segment.head.shares})
    ]
    runs = {run: names[entry] for entry in earlier for run in entry.segment.head.runs if _lacks_times(entry, own)}
    if found := _find_repeat(own, ingest, wholes, runs):
        raise InputError(
            f"{ingest.source} {found}, so they would count twice. Nothing was stored. "
            "Pass --again if that is meant. If it holds all that the data set should, pass --replace.",
            code=Code.REPEATED_BASKETS,
        )


def _lacks_times(entry: Entry, own: Sequence[Entry]) -> bool:
    """Baskets with the same items at other times are other baskets."""
    return 2 * entry.segment.timeless > entry.segment.baskets or any(
        2 * one.segment.timeless > one.segment.baskets for one in own
    )


def _find_repeat(
    own: Sequence[Entry], ingest: Ingest, wholes: Sequence[tuple[str, Ingest]], runs: Mapping[int, str]
) -> str | None:
    start, total, sampled, run_found = 0, np.uint64(0), np.array(sorted(runs), np.uint64), None
    for items, with_last in _item_hashes(own):
        sums = np.cumsum(np.append(total, items))
        for name, other in wholes:
            whole, comparable = other.given == ingest.given, None in (other.times_hash, ingest.times_hash)
            if (
                start < other.given <= start + len(items)
                and (whole or other.given >= hashes.RUN_LENGTH)
                and sums[other.given - start] == other.items_hash
                and (comparable or other.times_hash == ingest.times_hash)
            ):
                return f"{'holds' if whole else 'begins with'} the same {counted(other.given, 'basket')} as {name}"
        if len(sampled) and len(met := sampled[np.isin(sampled, hashes.of_runs(with_last))]):
            run_found = f"has {hashes.RUN_LENGTH} or more baskets in a row that {runs[int(met[0])]} has too"
        start, total = start + len(items), sums[-1]
    return run_found


def _item_hashes(entries: Sequence[Entry]) -> Iterator[tuple[U64, U64]]:
    """Each segment's, alone and after the last few of the one before, since a run may span the two."""
    last = np.empty(0, np.uint64)
    for entry in entries:
        items = hashes.of_items(entry.segment.load())
        yield items, np.append(last, items)
        last = items[1 - hashes.RUN_LENGTH :]
