"""Reads inputs, and reports how each was understood."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from peerd.api.memory_advice import memory_advice
from peerd.api.reporter import Reporter
from peerd.mining.baskets import Baskets
from peerd.readers.items.spelling import spelling_warnings
from peerd.readers.options import ReadOptions
from peerd.readers.pieces import check_whole_baskets
from peerd.readers.read import read, read_blocks, sites_of
from peerd.readers.sources import describe
from peerd.readers.summary import Reading, ReadSummary


def read_source(source: Any, options: ReadOptions, reporter: Reporter) -> Reading:
    name = describe(source)
    on_progress: Any = reporter.on_read_progress and partial(reporter.on_read_progress, name)
    with memory_advice(f"The baskets of {name} must fit in memory: use fewer, or a machine with more."):
        reading = read(source, options, on_progress)
    # A summary takes a pass over the baskets, so it is made only if something would be reported.
    if reporter.on_read or reading.warnings or any(reading.skipped.values()):
        reporter.read(reading.summary)
    return reading


def read_source_blocks(
    source: Any,
    options: ReadOptions,
    on_block: Callable[[Baskets], None],
    memory_bytes: int,
    reporter: Reporter,
    on_site_block: Callable[[str, Baskets], None] | None = None,
) -> ReadSummary:
    on_progress: Any = reporter.on_read_progress and partial(reporter.on_read_progress, describe(source))
    summary = read_blocks(source, options, on_block, memory_bytes, on_progress, on_site_block)
    reporter.read(summary)
    return summary


def read_sites(sources: Mapping[str, Any], options: ReadOptions, reporter: Reporter) -> dict[str, Baskets]:
    """A site per source, or per value of the site column."""
    check_whole_baskets(sources.values(), options)
    sites = sites_of({name: read_source(source, options, reporter) for name, source in sources.items()})
    for warning in spelling_warnings(sites):
        reporter.on_warning(warning)
    return sites
