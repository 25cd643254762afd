"""Refuses an ingest that would mix grains, such as product codes with categories.

Columns get renamed and new items appear, so it takes both: the input is read another way, and its items are others.
"""

from collections import Counter
from collections.abc import Sequence

from peerd.errors import Code, InputError
from peerd.records.datasets import Grain
from peerd.site.store.segments import Segment
from peerd.wording import listed, shown

_SEGMENTS_COMPARED = 8
# A roll-up leaves the items that its table lacks as they are, so the two grains have those in common.
_FEWEST_SHARED = 0.05
_FEWEST_SHARED_IF_ROLLED_UP = 0.5


def refuse_other_grain(
    stored: Sequence[Segment], before: Grain | None, incoming: Sequence[Segment], now: Grain | None
) -> None:
    if not stored or not incoming:
        return
    stored = sorted(stored, key=lambda segment: segment.total.ingest)
    _refuse_respelled_codes(stored[-1], incoming[-1])
    if now == before:
        return
    old, new = _item_counts(stored), _item_counts(incoming)
    common = old.keys() & new.keys()
    shared = max(sum(counts[name] for name in common) / max(counts.total(), 1) for counts in (old, new))
    rolled_up = any(grain and grain.rolled_up for grain in (before, now))
    if old and new and shared < (_FEWEST_SHARED_IF_ROLLED_UP if rolled_up else _FEWEST_SHARED):
        raise InputError(
            f"the data set's items are {_described(before, old)}, and the input's are {_described(now, new)}. "
            "Mixed, they would give wrong counts and lifts. Nothing was stored. Read the input as before, or put it in "
            "another --dataset. If the items are of one kind after all, pass --allow-mixed-grains.",
            code=Code.GRAINS_DIFFER,
        )


def _refuse_respelled_codes(stored: Segment, incoming: Segment) -> None:
    """Format 1 kept the `.0` of codes that were written as floats, which readers drop."""
    old = stored.item_counts()[0]
    if all(name.endswith(".0") for name in old):
        codes = {name.removesuffix(".0") for name in old}
        if both := codes.intersection(incoming.item_counts()[0]):
            raise InputError(
                f"the data set has the item {shown(min(both) + '.0')}, which the input has as {shown(min(both))}, so "
                "each would count as two items. Nothing was stored. Ingest the whole history again with --replace. "
                "If they are other items, pass --allow-mixed-grains.",
                code=Code.GRAINS_DIFFER,
            )


def _item_counts(segments: Sequence[Segment]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for segment in segments[-_SEGMENTS_COMPARED:]:
        names, sizes = segment.item_counts()
        counts.update(dict(zip(names, sizes.tolist(), strict=True)))
    return counts


def _described(grain: Grain | None, counts: Counter[str]) -> str:
    return f"{f'{grain}, ' if grain else ''}such as {listed([name for name, _ in counts.most_common(2)])}"
