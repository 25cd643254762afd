"""An oblivious key-value table: an XOR filter whose unused cells are random.

If the values look random, so does the whole table. It shows neither its tags nor how many it holds, and any other tag
decodes to noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from peerd.errors import PeerdError
from peerd.kernels.arrays import U8, U64
from peerd.kernels.peeling import solve
from peerd.kernels.planes import to_numbers, to_planes
from peerd.protocols.core.participant import Participant
from peerd.protocols.private.streams import hash_to_cells, random_words

_SEED_BYTES = 16
_PARTS = 3
# Most seeds peel, unless two tags are equal.
_MAX_SEEDS = 100


@dataclass(frozen=True)
class KeyValueTables:
    """Tables of one size. A tag is a row of 16 bytes, and a value a row of words."""

    capacity: int
    widths: Sequence[int]
    """The bits that are kept of each word."""

    @property
    def cells(self) -> int:
        return self.capacity * 123 // 100 + 32

    @property
    def size(self) -> int:
        """A table's bytes."""
        return _SEED_BYTES + sum(self.widths) * -(-self.cells // 8)

    def encode(self, participant: Participant, tags: U8, values: U64) -> U8:
        table = random_words(participant, self.cells, len(self.widths))
        for _ in range(_MAX_SEEDS):
            seed = participant.random_bytes(_SEED_BYTES)
            if solve(hash_to_cells(seed, tags, _PARTS, self.cells), values, table):
                return np.concatenate([np.frombuffer(seed, np.uint8), self.planes_of(table).ravel()])
        raise PeerdError("two items or pairs share a hash, which happens by a rare chance. Ask again.")

    def decode(self, table: U8, tags: U8) -> U8:
        """The planes of the tags' values."""
        places = hash_to_cells(table[:_SEED_BYTES].tobytes(), tags, _PARTS, self.cells)
        planes = np.split(table[_SEED_BYTES:].reshape(sum(self.widths), -1), list(accumulate(self.widths))[:-1])
        cells = np.stack([to_numbers(word, self.cells) for word in planes], axis=1)
        first, second, third = (cells.take(part, axis=0) for part in places.T)
        return self.planes_of(first ^ second ^ third)

    def planes_of(self, values: U64) -> U8:
        return np.concatenate(
            [to_planes(word.copy(), width) for word, width in zip(values.T, self.widths, strict=True)]
        )
