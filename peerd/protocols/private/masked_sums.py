"""Masked sums: the only way in which anything that depends on a site's baskets leaves it.

A vector is sent as one long number, each value in a field just wide enough for the field's total. No total overflows
into its neighbour, so the aggregator adds the sites' numbers whole and unpacks once.

Every value summed must be a weighted sum of the site's counts. The aggregator then sees the same as if one site held
all the baskets. A sum of anything else, such as of capped counts or of 1 for each holder, would reveal who holds what.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from peerd.kernels import packing
from peerd.kernels.arrays import I64, U8, U32, U64
from peerd.kernels.entropy import Decoder, Encoder
from peerd.protocols.coding.entropy_lists import decoding
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import Participant
from peerd.protocols.private.masks import Masks

Value = TypeVar("Value")


def widths_for(ceilings: U32 | U64 | I64) -> U8:
    """The bits that each of these needs."""
    widths: U8 = np.frexp(ceilings)[1].astype(np.uint8)
    return widths


@dataclass(eq=False)
class MaskedSums:
    participant: Participant
    masks: Masks
    step: int = 0
    """Numbers the round's sums, which every site takes in the same order."""

    def send(self, aggregator: int, values: U32 | U64, widths: U8) -> Steps[None]:
        masked = self.masks.mask(packing.pack(values, widths), _bytes_in(widths), aggregator)
        yield Send([aggregator], Message(Kind.MASKED, self.step, masked), len(values))

    def add_up(self, values: U32 | U64, widths: U8) -> Steps[U64]:
        """At the aggregator, given its own values: the packed totals."""
        words, size = packing.pack(values, widths), _bytes_in(widths)
        payloads = yield Receive(self.participant.others, Kind.MASKED, self.step)
        self.participant.read_each(payloads, lambda _, reader: packing.add(words, reader.take(size)))
        return words

    def announce(self, encoder: Encoder, counts: int = 0) -> Steps[None]:
        yield Send(self.participant.everyone, Message(Kind.SUPPORT, self.step, encoder.finish()), counts)

    def aggregate(
        self,
        aggregator: int,
        values: U64,
        widths: U8 | int,
        write: Callable[[U64, Encoder], int | None],
        read: Callable[[Decoder], Value],
    ) -> Steps[Value]:
        """One whole sum. At the aggregator `write` announces what all need of the totals. Every site calls `read`.

        `widths` is broadcast to the shape of `values`. `write` may return how many counts it announces.
        """
        self.step += 1
        fields = np.broadcast_to(np.asarray(widths, np.uint8), values.shape).flatten()
        if self.participant.me == aggregator:
            totals = packing.unpack((yield from self.add_up(values.ravel(), fields)), fields)
            encoder = Encoder()
            counts = write(totals.reshape(values.shape), encoder)
            yield from self.announce(encoder, counts or 0)
        else:
            yield from self.send(aggregator, values.ravel(), fields)
        payloads = yield Receive([aggregator], Kind.SUPPORT, self.step)
        with decoding(self.participant, aggregator, payloads[aggregator]) as decoder:
            return read(decoder)


def _bytes_in(widths: U8) -> int:
    return -(-packing.bits_in(widths) // 8)
