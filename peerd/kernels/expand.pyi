from collections.abc import Callable

from peerd.kernels.arrays import F64, I32, I64, U32, Ids

def measure(block: U32, closures: bool, max_len: int) -> tuple[int, float, float, int]: ...
def expand(
    blocks: list[U32],
    closures: bool,
    max_len: int,
    longest: int,
    ids_by_rank: I32,
    baskets: int,
    offsets: I32,
    values: Ids,
    counts: I64,
    supports: F64,
    when_full: Callable[[int], None] | None,
) -> int: ...
