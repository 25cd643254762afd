from collections.abc import Callable

from peerd.kernels.arrays import U32

class Searcher:
    def __init__(self, root: object, target: str, min_count: int, max_len: int) -> None: ...
    def search(self, start: int, stop: int, deliver_block: Callable[[U32], None], seconds: float) -> int: ...
