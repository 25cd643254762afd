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
    budget = Budget(read_size(str(size)), besides=0 if whole_process else resident_bytes())
    if whole_process:
        limit_arenas(budget.size)
    refusal = (
        f"this needs more than --memory {show_size(budget.size)}. "
        "Raise --min-support or --min-count, pass a lower --max-len or --top, or raise --memory."
    )
    with within(budget, refusal):
        yield


def check_can_be_bounded(partitioning: Partitioning, options: ReadOptions, ray: str | None) -> None:
    if ray is not None:
        raise InputError(
            "--memory bounds this process, and with --ray the cluster's nodes do the work: pass one of them"
        )
    if partitioning.sites is not None or options.site_column is not None:
        option = "--site-column" if partitioning.sites is None else "--sites"
        raise InputError(
            f"{option} needs all the baskets in memory, so it cannot go with --memory. "
            "Write a file for each site with `peerd partition --sites N` and the same input options, and mine those."
        )


def mine_bounded(
    sources: Mapping[str, Any], request: Request, options: ReadOptions, budget: Budget, reporter: Reporter
) -> Result:
    """Each source is a site. They all run in this process, since daemons would each need memory of their own."""
    check_whole_baskets(sources.values(), options)
    with ExitStack() as stack:
        inputs = _Inputs(budget, stack)
        with using_threads(request.threads):
            sites = {name: inputs.read(source, options, reporter) for name, source in sources.items()}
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
    """One source's baskets: either all held, or all spilled."""

    held: list[Baskets]
    spilled: list[SpilledBlock]
    labels: Mapping[str, str]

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
        self.spilled: SpillFile | None = None
        self._budget, self._stack = budget, stack
        self._sites: list[_Site] = []
        self._size = 0

    def read(self, source: Any, options: ReadOptions, reporter: Reporter) -> _Site:
        self._sites.append(site := _Site([], [], {}))
        summary = read_source_blocks(source, options, self._add, self._budget.usable // 2, reporter)
        site.labels = summary.labels
        return site

    def _add(self, block: Baskets) -> None:
        self._sites[-1].held.append(Baskets(block.rows, block.names, block.times))
        self._size += held_bytes(block)
        if self._size * _SEARCH_FACTOR > self._budget.usable:
            self.spilled = self.spilled or self._stack.enter_context(closing(SpillFile()))
            for site in self._sites:
                while site.held:
                    site.spilled += self.spilled.add(site.held.pop(0))
