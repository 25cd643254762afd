"""Sets of positions and of names, written with the entropy coder."""

import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64
from peerd.kernels.entropy import Decoder, Encoder
from peerd.protocols.coding.payload import Reader
from peerd.protocols.coding.varint_lists import pack_names, read_names
from peerd.protocols.core.participant import Participant

_WHOLE_NUMBER = re.compile("0|[1-9][0-9]{0,17}")
_NUMBERS_END = 10**18
_RAW_DEFLATE = -15
# With `_max_inflated`, this keeps a few bytes from decoding to more names than memory holds.
_MAX_NUMBERS = 1 << 18


@contextmanager
def decoding(participant: Participant, sender: int, payload: bytes) -> Iterator[Decoder]:
    """The payload must be used up, and any error in it becomes a `RoundError` that names the sender."""
    with participant.blaming(sender):
        decoder = Decoder(payload)
        yield decoder
        decoder.finish()


def write_positions(encoder: Encoder, positions: I64) -> None:
    """Ascending positions, as the gaps between them."""
    encoder.size(len(positions))
    encoder.numbers(np.diff(positions, prepend=-1) - 1)


def read_positions(decoder: Decoder, end: int, maximum: int) -> I64:
    """At most `maximum` positions, all below `end`."""
    gaps = decoder.numbers(decoder.size(min(end, maximum)), end)
    positions = np.cumsum(gaps + 1) - 1
    # No gap is wide enough to overflow the sum in one step, so the greatest position shows any that is too far.
    if len(positions) and positions.max() >= end:
        raise BadMessageError("a position in it is past the last candidate")
    return positions


def write_names(encoder: Encoder, names: Sequence[str]) -> None:
    """Sorted names. Those that are whole numbers, as most product codes are, go as gaps; the rest are deflated."""
    numbers: list[int] = []
    texts = []
    for name in names:
        if len(numbers) < _MAX_NUMBERS and _WHOLE_NUMBER.fullmatch(name):
            numbers.append(int(name))
        else:
            texts.append(name)
    write_positions(encoder, np.sort(np.array(numbers, np.int64)))
    packed = pack_names(texts)
    deflated = zlib.compress(packed, wbits=_RAW_DEFLATE) if texts else b""
    if len(packed) > _max_inflated(deflated):
        deflated = zlib.compress(packed, zlib.Z_NO_COMPRESSION, _RAW_DEFLATE)
    encoder.octets(deflated)


def read_sorted_names(decoder: Decoder) -> list[str]:
    numbers = list(map(str, read_positions(decoder, _NUMBERS_END, _MAX_NUMBERS).tolist()))
    reader = Reader(_inflate(decoder.octets()))
    texts = read_names(reader)
    reader.finish()
    if not set(numbers).isdisjoint(texts):
        raise BadMessageError("it lists a name twice")
    return sorted(numbers + texts)


def _max_inflated(deflated: bytes) -> int:
    return (1 << 20) + 16 * len(deflated)


def _inflate(deflated: bytes) -> bytes:
    inflater = zlib.decompressobj(_RAW_DEFLATE)
    try:
        inflated = inflater.decompress(deflated, _max_inflated(deflated) + 1)
    except zlib.error:
        raise BadMessageError("its names do not inflate") from None
    if deflated and (not inflater.eof or inflater.unused_data):
        raise BadMessageError("its names do not end where they should")
    return inflated
