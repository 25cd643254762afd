from peerd.kernels.arrays import F64, I64, U32

def fill_baskets(
    sizes: I64,
    pattern_offsets: I64,
    pattern_items: U32,
    cumulative_weights: F64,
    corruptions: F64,
    items: int,
    seed: int,
) -> tuple[I64, U32]: ...
