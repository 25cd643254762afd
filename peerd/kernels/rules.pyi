from collections.abc import Callable
from fractions import Fraction

from peerd.kernels.arrays import I32, I64, U32

class Splitter:
    def __init__(
        self,
        table: U32,
        ids_by_rank: I32,
        confidence: Fraction,
        max_consequent: int,
        longest: int,
        batch: int,
        when_full: Callable[[int, I32, I32, U32], None],
    ) -> None: ...
    def split(self, offsets: I32, ranks: U32, counts: I64) -> None: ...
    def flush(self) -> int: ...
