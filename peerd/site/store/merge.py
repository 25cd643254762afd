"""Merges small segments, so that years of daily ingests are still a few files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from peerd.mining.baskets import Baskets
from peerd.packing.baskets import BLOCK_BASKETS, BLOCK_ENTRIES
from peerd.site.store.change import changing
from peerd.site.store.segments import Segment
from peerd.site.store.store import Store

# The newest ingests stay apart: they are the likeliest to be corrected, dropped or asked about.
_INGESTS_LEFT_APART = 10
_SMALL_SEGMENTS_TO_MERGE = 24
_SMALL_SHARE = 4


def merge_small_segments(store: Store, name: str) -> None:
    """Neighbours in time are merged, so that a window still reads little that is outside it."""
    with store.changing:
        snapshot = store.snapshot(name)
        newest = sorted({segment.total.ingest for segment in snapshot.segments})[-_INGESTS_LEFT_APART:]
        alike = defaultdict(list)
        for segment in snapshot.segments:
            if _fit([segment] * _SMALL_SHARE) and segment.total.ingest not in newest:
                alike[segment.fields - {"labels"}].append(segment)
        for segments in alike.values():
            for group in _groups(segments) if len(segments) >= _SMALL_SEGMENTS_TO_MERGE else ():
                _merge(store, name, group)


def _fit(segments: Sequence[Segment]) -> bool:
    baskets, entries = sum(one.baskets for one in segments), sum(one.entries for one in segments)
    return baskets <= BLOCK_BASKETS and entries <= BLOCK_ENTRIES


def _groups(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    group: list[Segment] = []
    for segment in sorted(segments, key=lambda segment: (segment.latest or 0, segment.total.ingest)):
        if not _fit([*group, segment]):
            yield group
            group = []
        group.append(segment)
    if len(group) > 1:
        yield group


def _merge(store: Store, name: str, group: Sequence[Segment]) -> None:
    group = sorted(group, key=lambda segment: segment.total.ingest)
    parts = [segment.load_all() for segment in group]
    labels = {item: label for part in parts for item, label in part.labels.items()}
    merged = Baskets.concatenate([replace(part, labels=labels) for part in parts])
    with changing(store, store.snapshot(name)) as change:
        change.swap(group, [change.write(merged, np.concatenate([segment.ingests() for segment in group]))])
        change.commit(same_baskets=True)
