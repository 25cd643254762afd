"""Mines within `--memory`: directly if the baskets fit, and otherwise level by level from a temporary file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from peerd.api.inputs import read_source_blocks
from peerd.api.local_mining import mine_counters, mine_sites
from peerd.api.partitioning import Partitioning
from peerd.api.reporter import Reporter
from peerd.api.request import Request
from peerd.errors import InputError
from peerd.kernels.arrays import U32
from peerd.kernels.budget import Budget, within
from peerd.kernels.parallel import using_threads
from peerd.memory import limit_arenas, read_size, resident_bytes, show_size, trim_heap
from peerd.mining.baskets import Baskets, pooled_labels
from peerd.mining.levelwise.chunks import held_bytes
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.packing.spill import SpilledBlock, SpillFile
from peerd.readers.items.spelling import spelling_warnings
from peerd.readers.options import ReadOptions
from peerd.readers.pieces import check_whole_baskets
from peerd.results.result import Result

# Joining the blocks and searching them depth-first takes up to this many times their size.
_SEARCH_FACTOR = 5


@contextmanager
def bounded(size: object, whole_process: bool) -> Iterator[None]:
    """A Python caller's own data is no part of the size, but all that the command holds is."""
    budget = Budget(read_size(size), besides=0 if whole_process else resident_bytes())
    if whole_process:
        limit_arenas(budget.size)
    refusal = (
        f"this needs more than --memory {show_size(budget.size)}. "
        "Raise --min-support or --min-count, pass a lower --max-len or --top, or raise --memory."
    )
    with within(budget, refusal):
        yield


def check_can_be_bounded(partitioning: Partitioning, ray: str | None) -> None:
    if ray is not None:
        raise InputError(
            "--memory bounds this process, and with --ray the cluster's nodes do the work: pass one of them"
        )
    if partitioning.sites is not None:
        raise InputError(
            "--sites needs all the baskets in memory, so it cannot go with --memory. Leave it out, which gives the "
            "same itemsets, or write a file for each site with `peerd partition` and mine those."
        )


def mine_bounded(
    sources: Mapping[str, Any], request: Request, options: ReadOptions, budget: Budget, reporter: Reporter
) -> Result:
    """The sites all run in this process, since daemons would each need memory of their own."""
    check_whole_baskets(sources.values(), options)
    with ExitStack() as stack:
        inputs = _Inputs(budget, stack)
        with using_threads(request.threads):
            for name, source in sources.items():
                inputs.read(name, source, options, reporter)
            sites = inputs.sites
            trim_heap()
            for warning in spelling_warnings(sites):
                reporter.on_warning(warning)
            labels = pooled_labels(list(sites.values()))
        if len(sites) == 1 and not inputs.spilled:
            [(name, site)] = sites.items()
            return request.run(partial(mine_sites, {name: replace(site.joined(), labels=labels)}), reporter)

        def run(query: Query, reporter: Reporter) -> Result:
            counters = {name: site.counter(query) for name, site in sites.items()}
            return mine_counters(counters, query, labels, reporter.on_level)

        return request.run(run, reporter)


@dataclass(eq=False)
class _Site:
    """One site's baskets: either all held, or all spilled."""

    held: list[Baskets]
    spilled: list[SpilledBlock]
    labels: Mapping[str, str]

    def spill(self, file: SpillFile) -> None:
        while self.held:
            self.spilled += file.add(self.held.pop(0))

    def joined(self) -> Baskets:
        self.held = [Baskets.concatenate(self.held)]
        return self.held[0]

    def counter(self, query: Query) -> Counter:
        return Counter(self.spilled or self.joined(), query.selection, [self._whole])

    @cached_property
    def _whole(self) -> Counter:
        return Counter(self.spilled or self.joined())

    @property
    def names(self) -> Sequence[str]:
        return self._whole.names

    def item_counts(self) -> U32:
        return self._whole.item_counts


class _Inputs:
    """Holds the blocks of all sources until they are too many, and from then on spills them."""

    def __init__(self, budget: Budget, stack: ExitStack) -> None:
        self.sites: dict[str, _Site] = {}
        self.spilled: SpillFile | None = None
        self._budget, self._stack = budget, stack
        self._size = 0

    def read(self, name: str, source: Any, options: ReadOptions, reporter: Reporter) -> None:
        fed: set[str] = set()

        def add(site: str, block: Baskets) -> None:
            fed.add(site)
            self._add(site, block)

        summary = read_source_blocks(source, options, partial(add, name), self._budget.usable // 2, reporter, add)
        for site in map(self.sites.__getitem__, fed):
            site.labels = {**summary.labels, **site.labels} if site.labels else summary.labels

    def _add(self, name: str, block: Baskets) -> None:
        site = self.sites.setdefault(name, _Site([], [], {}))
        site.held.append(Baskets(block.rows, block.names, block.times))
        self._size += held_bytes(block)
        if self.spilled:
            site.spill(self.spilled)
        elif self._size * _SEARCH_FACTOR > self._budget.usable:
            self.spilled = self._stack.enter_context(closing(SpillFile()))
            for site in self.sites.values():
                site.spill(self.spilled)
