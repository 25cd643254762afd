"""Stated limits, each set above real use. docs/limits.md explains them."""

# Counts are 32-bit from the kernels to the wire.
MAX_BASKETS = 2**32 - 1
MAX_ITEMS_IN_ALL_BASKETS = 2**32 - 1
MAX_ITEM_BYTES = 4096
MAX_MESSAGE_BYTES = 1 << 30
MAX_CANDIDATES_PER_LEVEL = 500_000_000
MAX_ITEMSETS_PER_LEVEL = 20_000_000
MAX_LOCAL_CLOSED_ITEMSETS = 5_000_000
MAX_ITEMSETS_IN_MEMORY = 100_000_000
MAX_ITEMSETS_IN_FILE = 500_000_000
MAX_RULES_IN_MEMORY = 50_000_000
MAX_RULES_IN_FILE = 200_000_000
MAX_AMOUNT = 10**12
"""The bound on an item's value in one basket."""
