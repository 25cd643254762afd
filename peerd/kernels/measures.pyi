from peerd.kernels.arrays import F64, U32

NAMES: tuple[str, ...]

def compute(name: str, counts: U32, baskets: int, out: F64) -> None: ...
