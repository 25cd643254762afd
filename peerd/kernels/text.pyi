from peerd.kernels.arrays import F64, I32, I64

class LineFormatter:
    def __init__(
        self, items: list[bytes], separator: bytes, literals: list[bytes], infinite: bytes, undefined: bytes
    ) -> None: ...
    def lines(self, columns: list[tuple[I32, I32] | I64 | F64], rows: int) -> memoryview: ...
