"""What a read gives: the baskets, and an account of how they were understood."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from peerd.kernels.arrays import U32
from peerd.mining.baskets import Baskets
from peerd.wording import counted

OnProgress = Callable[[int, int | None], None]
"""Takes the work done and the work in all, if that is known."""


@dataclass(frozen=True, eq=False)
class Reading:
    baskets: Baskets
    layout: str
    source: str = "data"
    skipped: Mapping[str, int] = field(default_factory=dict)
    """How many rows went, by the reason."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    site_names: Sequence[str] = ()
    sites: U32 | None = None
    """Each basket's position in `site_names`, when a site column was read."""

    @property
    def summary(self) -> str:
        items = int(np.count_nonzero(self.baskets.item_counts()))
        found = [counted(len(self.baskets), "basket"), counted(items, "item")]
        if self.sites is not None:
            found.append(counted(len(self.site_names), "site"))
        parts = [", ".join([*found, f"layout {self.layout}"]), *self.notes]
        if reasons := [f"{counted(count, 'row')} {reason}" for reason, count in self.skipped.items() if count]:
            parts.append("skipped " + ", ".join(reasons))
        return f"{self.source}: {'; '.join(parts)}"

    def by_site(self) -> dict[str, Baskets]:
        """The baskets of each value of the site column, in order of name."""
        if self.sites is None:
            return {self.source: self.baskets}
        ends = np.cumsum(np.bincount(self.sites, minlength=len(self.site_names)))
        parts = np.split(np.argsort(self.sites, kind="stable"), ends[:-1])
        order = sorted(range(len(self.site_names)), key=self.site_names.__getitem__)
        return {self.site_names[site]: self.baskets.take(parts[site]) for site in order}
