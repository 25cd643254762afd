"""The ways to a smaller answer. Each function returns its advice, or nothing if it cannot help."""

from peerd.mining.query import TARGETS, Target
from peerd.mining.tree.blocks import ANY_LENGTH


def higher_support(min_count: int, baskets: int) -> list[str]:
    return ["raise the support"] if min_count < baskets else []


def smaller_target(target: Target) -> list[str]:
    smaller = TARGETS[TARGETS.index(target) + 1 :]
    return [f"ask for --target {' or '.join(smaller)}"] if smaller else []


def shorter_itemsets(max_len: int) -> list[str]:
    """A rule needs two items, so fewer are never advised."""
    return ["set --max-len"] if max_len >= ANY_LENGTH else ["lower --max-len"] if max_len > 2 else []
