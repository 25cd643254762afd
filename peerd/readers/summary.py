"""The result of a read: the baskets, and a summary of how the input was interpreted."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from peerd.kernels.arrays import U32
from peerd.mining.baskets import Baskets
from peerd.mining.texts import Texts
from peerd.wording import counted

OnProgress = Callable[[int, int | None], None]
"""Takes the amount read so far and the total, if that is known."""

# The reasons to skip a row that an option asks for.
NOT_MEETING_WHERE = "not meeting --where"
NOT_PURCHASED = "with a quantity of zero or less"
_ASKED_FOR = (NOT_MEETING_WHERE, NOT_PURCHASED)


@dataclass(frozen=True)
class ReadSummary:
    """A read without its baskets: what users are told, and all that a Ray node sends back. It prints as one line."""

    source: str
    baskets: int
    items: int
    sites: int | None
    """How many values the site column has, if one was read."""
    layout: str
    notes: Sequence[str]
    skipped: Mapping[str, int]
    """The number of rows skipped for each reason."""
    warnings: Sequence[str]
    labels: Mapping[str, str] = field(repr=False)

    def __str__(self) -> str:
        found = [counted(self.baskets, "basket"), counted(self.items, "item")]
        if self.sites is not None:
            found.append(counted(self.sites, "site"))
        parts = [", ".join([*found, f"layout {self.layout}"]), *self.notes, _skipped_text(self.skipped)]
        return f"{self.source}: {'; '.join(filter(None, parts))}"

    @property
    def skipped_unasked(self) -> str:
        """In words, the skipped rows that no option asked to leave out. Empty if there are none."""
        return _skipped_text({reason: count for reason, count in self.skipped.items() if reason not in _ASKED_FOR})


def _skipped_text(skipped: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{counted(count, 'row')} {reason}" for reason, count in skipped.items())
    return reasons and f"skipped {reasons}"


@dataclass(frozen=True, eq=False)
class Reading:
    baskets: Baskets
    layout: str
    source: str = "data"
    skipped: Mapping[str, int] = field(default_factory=dict)
    """The number of skipped rows for each reason."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    site_names: Sequence[str] = ()
    sites: U32 | None = None
    """Each basket's position in `site_names`, when a site column was read."""
    emptied: Iterable[Texts] = ()
    """With `keep_ids`, the ids of the rows that meet --where but have no item or no positive quantity."""

    @property
    def summary(self) -> ReadSummary:
        return ReadSummary(
            source=self.source,
            baskets=len(self.baskets),
            items=int(np.count_nonzero(self.baskets.item_counts())),
            sites=None if self.sites is None else len(self.site_names),
            layout=self.layout,
            notes=tuple(self.notes),
            skipped={reason: count for reason, count in self.skipped.items() if count},
            warnings=tuple(self.warnings),
            labels=self.baskets.labels,
        )

    def by_site(self) -> dict[str, Baskets]:
        """The baskets of each value of the site column, in order of name."""
        if self.sites is None:
            return {self.source: self.baskets}
        ends = np.cumsum(np.bincount(self.sites, minlength=len(self.site_names)))
        parts = np.split(np.argsort(self.sites, kind="stable"), ends[:-1])
        order = sorted(range(len(self.site_names)), key=self.site_names.__getitem__)
        return {self.site_names[site]: self.baskets.take(parts[site]) for site in order}


@dataclass(frozen=True)
class BasketFile:
    """A source with a basket on each line, which is yet to be read."""

    read: Callable[[int | None], Iterator[Reading]]
    """Takes the bytes of memory that it may use. The readings' skipped rows add up, and their notes may repeat."""
