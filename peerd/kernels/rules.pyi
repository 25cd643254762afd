from collections.abc import Callable
from fractions import Fraction

from peerd.kernels.arrays import I32, I64, U32

class Splitter:
    offsets: I32
    values: I32
    counts: U32
    def __init__(
        self,
        table: U32,
        ids_by_rank: I32,
        confidence: Fraction,
        max_consequent: int,
        longest: int,
        batch: int,
        when_full: Callable[[int], None],
    ) -> None: ...
    def split(self, offsets: I32, ranks: U32, counts: I64) -> None: ...
    def flush(self) -> int: ...
