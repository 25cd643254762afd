"""A round's outcome as one byte string: a head, which is a message of the caller's choice, and then arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from peerd.errors import BadMessageError
from peerd.mining.levelwise.lattice import Lattice, Level
from peerd.packing.arrays import pack_arrays, unpack_arrays
from peerd.packing.messages import parse, serialize
from peerd.protocols.core.outcome import Outcome, SiteFigures
from peerd.records.question import Question


@dataclass(frozen=True)
class _Head:
    question: Question = field(default_factory=Question)
    names: Sequence[str] = ()
    baskets: int = 0
    min_count: int = 0
    levels: int = 0
    sites: Sequence[SiteFigures] = ()
    site_counts: bool = False


def pack_outcome(outcome: Outcome, head_kind: type[Message]) -> bytes:
    return pack_arrays(_arrays_of(outcome, head_kind))


def _arrays_of(outcome: Outcome, head_kind: type[Message]) -> Iterator[NDArray[Any]]:
    lattice = outcome.lattice
    sizes = lattice.baskets, lattice.min_count, len(lattice.levels)
    head = _Head(Question.of(outcome.query), lattice.names, *sizes, outcome.sites, outcome.site_counts is not None)
    yield np.frombuffer(serialize(head, head_kind), np.uint8)
    for level in lattice.levels:
        gaps = np.empty_like(level.parents)
        gaps[:1] = level.parents[:1]
        np.subtract(level.parents[1:], level.parents[:-1], out=gaps[1:])
        yield from (gaps, level.items, level.counts)
    for counts in outcome.site_counts or ():
        yield from counts


def unpack_outcome(packed: bytes, head_kind: type[Message]) -> Outcome:
    """Checks every index, since kernels will follow them."""
    first, *arrays = unpack_arrays(packed) or [np.empty(0, np.uint8)]
    head = parse(first.tobytes(), head_kind, _Head)
    per_level = 3 + head.site_counts * len(head.sites)
    if len(arrays) != head.levels * per_level or any(array.itemsize > 4 for array in arrays):
        raise BadMessageError("a result lacks some of its levels")
    levels: list[Level] = []
    for at in range(0, 3 * head.levels, 3):
        gaps, items, counts = arrays[at : at + 3]
        level = Level(np.cumsum(gaps, dtype=np.uint32), items.astype(np.uint32), counts.astype(np.uint32))
        if not (
            0 < len(items) == len(gaps) == len(counts)
            and level.parents.max() < (len(levels[-1]) if levels else 1)
            and items.max() < len(head.names)
        ):
            raise BadMessageError("a result's levels do not fit together")
        levels.append(level)
    own = iter(arrays[3 * head.levels :])
    site_counts = [[next(own).astype(np.uint32) for _ in levels] for _ in head.sites] if head.site_counts else None
    lattice = Lattice(list(head.names), head.baskets, head.min_count, levels)
    return Outcome(head.question.query(), lattice, list(head.sites), site_counts)
