"""Masked sums of bit-sliced vectors. One site of a pair adds what the other subtracts, so the masks cancel."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from peerd.kernels.arrays import U8, U32, U64
from peerd.kernels.entropy import Decoder, Encoder
from peerd.kernels.parallel import checkpoint
from peerd.kernels.planes import add, to_numbers, to_planes
from peerd.protocols.coding.entropy_lists import decoding
from peerd.protocols.core.aggregators import AggregatorRotation, share_of
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.private.streams import PairKeys, Purpose

Value = TypeVar("Value")

# A further aggregator costs a message from every site and one to each, at about a millisecond apiece.
_BYTES_PER_AGGREGATOR = 32_000
_BLOCK_BYTES = 1 << 16


class MaskedSums:
    def __init__(self, participant: Participant, keys: PairKeys) -> None:
        self.participant, self.keys = participant, keys
        self.step = 0
        """Numbers the round's operations, which every site takes in the same order."""
        self._rotation = AggregatorRotation(participant)
        self._masks = {site: keys.stream(site, Purpose.SUMS) for site in participant.others}

    def divide(self, size: int, width: int) -> dict[int, slice]:
        """Begins a step, and gives each of its aggregators a range of `size` values of that many bits."""
        self.step += 1
        sites = len(self.participant.sites)
        count = max(1, min((sites - 1) * size * width // (8 * _BYTES_PER_AGGREGATOR), sites, size))
        return {site: share_of(size, index, count) for index, site in enumerate(self._rotation.take(count))}

    def send(self, shares: Mapping[int, slice], parts: Mapping[int, U8], widths: Sequence[int]) -> Steps[None]:
        """Sends each other aggregator its part of the planes, which are masked in place."""
        masked = {aggregator: self._mask(aggregator, parts[aggregator], widths) for aggregator in sorted(parts)}
        for aggregator in self.successors_first(masked):
            share = shares[aggregator]
            yield Send([aggregator], Message(Kind.MASKED, self.step, masked.pop(aggregator)), share.stop - share.start)

    def successors_first(self, sites: Iterable[int]) -> list[int]:
        """The order in which to send. If all sites had the same, they would queue at one link after another."""
        return sorted(sites, key=lambda site: (site < self.participant.me, site))

    def _mask(self, aggregator: int, planes: U8, widths: Sequence[int]) -> bytes:
        """Every other site must mask as much for the same aggregators in the same order.

        The stream shared with the aggregator is left out, since the aggregator could remove it.
        """
        rows, columns = planes.shape
        block = max(_BLOCK_BYTES // rows, 1)
        for first in range(0, columns, block):
            for site, stream in self._masks.items():
                if site != aggregator:
                    mask = stream.draw(rows, min(block, columns - first))
                    add(planes, mask, widths, site < self.participant.me, first)
            checkpoint()
        return planes.tobytes()

    def add_up(self, planes: U8, widths: Sequence[int]) -> Steps[U8]:
        """At the aggregator: adds the others' planes to its own."""
        payloads = yield Receive(self.participant.others, Kind.MASKED, self.step)
        for masked in self.participant.read_each(payloads, lambda _, reader: reader.take(planes.size)).values():
            add(planes, np.frombuffer(masked, np.uint8).reshape(planes.shape), widths)
            checkpoint()
        return planes

    def open(self, shares: Mapping[int, slice], values: U32 | U64, width: int) -> Steps[U64 | None]:
        """Gives each aggregator the totals of its range, modulo 2**width."""
        me = self.participant.me
        parts = {aggregator: to_planes(values[share], width) for aggregator, share in shares.items()}
        mine = parts.pop(me, None)
        yield from self.send(shares, parts, [width])
        return None if mine is None else to_numbers((yield from self.add_up(mine, [width])), len(values[shares[me]]))

    def announce(self, encoder: Encoder, counts: int = 0) -> Steps[None]:
        yield Send(self.participant.everyone, Message(Kind.SUPPORT, self.step, encoder.finish()), counts)

    def announced(self, shares: Mapping[int, slice], read: Callable[[Decoder, slice], Value]) -> Steps[list[Value]]:
        """Reads what each aggregator announces of its range. `read` must give the same at every site."""
        payloads = yield Receive(list(shares), Kind.SUPPORT, self.step)

        def read_from(aggregator: int) -> Value:
            with decoding(self.participant, aggregator, payloads[aggregator]) as decoder:
                return read(decoder, shares[aggregator])

        return self.participant.common(("announced", self.step), lambda: list(map(read_from, shares)))

    def aggregate(
        self, values: U64, write: Callable[[U64, Encoder], int | None], read: Callable[[Decoder], Value]
    ) -> Steps[Value]:
        """One whole sum modulo 2**64, at the starter. There `write` announces what all need of the totals.

        `write` may return how many counts it announces.
        """
        self.step += 1
        shares = {self.participant.starter: slice(0, values.size)}
        if (totals := (yield from self.open(shares, values.ravel(), 64))) is not None:
            encoder = Encoder()
            counts = write(totals.reshape(values.shape), encoder)
            yield from self.announce(encoder, counts or 0)
        return (yield from self.announced(shares, lambda decoder, _: read(decoder)))[0]
