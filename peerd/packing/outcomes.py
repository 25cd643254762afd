"""A round's outcome as the byte string that the store keeps and Control hands out."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from peerd.errors import BadMessageError
from peerd.mining.levelwise.lattice import Lattice, Level
from peerd.packing.arrays import pack_arrays, unpack_arrays
from peerd.protocols.core.outcome import Outcome, SiteFigures
from peerd.wire.codec import query_of, question_of
from peerd.wire.v1.common_pb2 import Traffic
from peerd.wire.v1.control_pb2 import OutcomeHead


def pack_outcome(outcome: Outcome) -> bytes:
    return pack_arrays(_arrays_of(outcome))


def _arrays_of(outcome: Outcome) -> Iterator[NDArray[Any]]:
    lattice = outcome.lattice
    head = OutcomeHead(
        question=question_of(outcome.query),
        names=lattice.names,
        baskets=lattice.baskets,
        min_count=lattice.min_count,
        levels=len(lattice.levels),
        sites=[OutcomeHead.Site(**asdict(site)) for site in outcome.sites],
        site_counts=outcome.site_counts is not None,
    )
    yield np.frombuffer(head.SerializeToString(), np.uint8)
    for level in lattice.levels:
        gaps = np.empty_like(level.parents)
        gaps[:1] = level.parents[:1]
        np.subtract(level.parents[1:], level.parents[:-1], out=gaps[1:])
        yield from (gaps, level.items, level.counts)
    for counts in outcome.site_counts or ():
        yield from counts


def traffic_of(outcome: Outcome) -> Traffic:
    """Of the starter's outcome, which has every site's figures."""
    columns = Traffic.DESCRIPTOR.fields_by_name
    return Traffic(**{name: [getattr(site, name) for site in outcome.sites] for name in columns})


def with_traffic(outcome: Outcome, traffic: Traffic) -> Outcome:
    """Fills in the columns that have a figure for each site."""
    told = {field.name: column for field, column in traffic.ListFields() if len(column) == len(outcome.sites)}
    sites = [replace(site, **{name: told[name][at] for name in told}) for at, site in enumerate(outcome.sites)]
    return replace(outcome, sites=sites)


def head_of(packed: bytes) -> OutcomeHead:
    try:
        return OutcomeHead.FromString(unpack_arrays(packed)[0].tobytes())
    except (DecodeError, IndexError):
        raise BadMessageError("a result's head is missing or does not decode") from None


def unpack_outcome(packed: bytes) -> Outcome:
    """Checks every index, since kernels will follow them."""
    head = head_of(packed)
    arrays = unpack_arrays(packed)[1:]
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
    sites = [SiteFigures(**{field.name: value for field, value in site.ListFields()}) for site in head.sites]
    lattice = Lattice(list(head.names), head.baskets, head.min_count, levels)
    return Outcome(query_of(head.question), lattice, sites, site_counts)
