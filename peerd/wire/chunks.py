"""Byte strings of any size as series of chunks."""

from collections.abc import Iterator

from peerd.errors import BadMessageError
from peerd.wire.v1.common_pb2 import Chunk

CHUNK_BYTES = 1 << 20


def chunks_of(data: bytes, round_id: int = 0, step: int = 0) -> Iterator[Chunk]:
    """Only the first chunk names the round and the step."""
    yield Chunk(data=data[:CHUNK_BYTES], remaining=max(len(data) - CHUNK_BYTES, 0), round=round_id, step=step)
    for start in range(CHUNK_BYTES, len(data), CHUNK_BYTES):
        yield Chunk(data=data[start : start + CHUNK_BYTES], remaining=max(len(data) - start - CHUNK_BYTES, 0))


class Joiner:
    """Puts strings back together, one after another. One longer than `limit` is refused at its first chunk."""

    def __init__(self, limit: int | None = None) -> None:
        self._limit = limit
        self._pieces: list[bytes] = []
        self._remaining = 0

    def add(self, chunk: Chunk) -> bytes | None:
        """The whole string, if this chunk ends it."""
        data = chunk.data
        size = len(data) + chunk.remaining
        if self._limit is not None and size > self._limit:
            raise BadMessageError(f"a message of {size:,} bytes is past the limit of {self._limit:,}")
        if (self._pieces and size != self._remaining) or (chunk.remaining and not data):
            raise BadMessageError("the chunks of a message do not add up")
        self._pieces.append(data)
        self._remaining = chunk.remaining
        if self._remaining:
            return None
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)
