from peerd.kernels.arrays import I64, U8, U32

def forecast(
    subsets: U32,
    parent_subsets: U32,
    counts: U32,
    shorter_counts: U32,
    baskets: int,
    min_count: float,
    anchors: U32,
    estimates: U32,
    ceilings: U32,
    pivots: I64,
    contexts: U8,
    odds: U8,
) -> None: ...
def pivots(anchors: U32, contexts: U8, counts: U32, shorter_counts: U32, out: I64) -> None: ...
