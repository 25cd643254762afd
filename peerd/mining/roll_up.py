"""A product table's categories as data, so that a roll-up can travel with a question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from peerd.errors import InputError
from peerd.limits import MAX_ITEM_BYTES
from peerd.mining.baskets import Baskets
from peerd.mining.naming import clean
from peerd.mining.renaming import with_names


@dataclass(frozen=True)
class RollUpSummary:
    """What a question, and so the audit log, keeps of a roll-up."""

    column: str = ""
    items: int = 0
    digest: str = ""


@dataclass(frozen=True)
class RollUp:
    column: str = ""
    """The product table's column of categories."""
    items: Sequence[str] = field(default=(), repr=False)
    categories: Sequence[str] = field(default=(), repr=False)
    category_of_item: Sequence[int] = field(default=(), repr=False)
    """For each item, a position in `categories`."""

    def __post_init__(self) -> None:
        for name in "items", "categories", "category_of_item":
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @staticmethod
    def of(column: str, category_of: Mapping[str, str]) -> "RollUp":
        items, categories = sorted(category_of), sorted(set(category_of.values()))
        positions = {category: position for position, category in enumerate(categories)}
        return RollUp(column, items, categories, [positions[category_of[item]] for item in items])

    def check(self) -> None:
        """Refuses a malformed one."""
        if not self.items or not len(self.items) == len(set(self.items)) == len(self.category_of_item):
            raise InputError("--roll-up must list some items, each once and with one category")
        if min(self.category_of_item) < 0 or max(self.category_of_item) >= len(self.categories):
            raise InputError("--roll-up gives an item a category that it does not list")
        for name in (self.column, *self.categories):
            if not name or name != clean(name) or len(name.encode()) > MAX_ITEM_BYTES:
                raise InputError(f"--roll-up needs trimmed, normalised names of 1 to {MAX_ITEM_BYTES:,} bytes")

    @cached_property
    def category_of(self) -> Mapping[str, str]:
        return {item: self.categories[at] for item, at in zip(self.items, self.category_of_item, strict=True)}

    @cached_property
    def digest(self) -> str:
        """The same for the same column and categories, in whatever order they are listed."""
        import hashlib
        import json

        content = json.dumps([self.column, self.category_of], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @property
    def summary(self) -> RollUpSummary:
        return RollUpSummary(self.column, len(self.items), self.digest)

    def apply(self, baskets: Baskets) -> Baskets:
        """An item that is not listed keeps its own name."""
        return with_names(baskets, self.category_of)
