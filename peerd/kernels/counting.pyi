from typing import Any

from peerd.kernels.arrays import I64, U8, U32, U64

class Occurrences:
    def __init__(self, offsets: I64, values: U32, item_count: int, customers: U32 | None = None) -> None: ...
    def bitmap_words(self) -> I64: ...
    def add_pairs(self, offsets: I64, start: int, stop: int, out: U32) -> None: ...
    def pairs_at_least(self, offsets: I64, start: int, stop: int, min_count: int, limit: int) -> tuple[I64, U32]: ...
    def pairs_at(self, roots: U32, items: U32, out: U32) -> None: ...
    def count(
        self,
        roots: I64,
        levels: list[Any],
        offsets: I64,
        siblings: U32,
        row_starts: I64,
        partner_starts: I64,
        bitmap_words: I64,
        kept: U64 | None,
        places: I64,
        built: U8,
        out: U32,
        first_position: int,
    ) -> None: ...
