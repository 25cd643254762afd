"""Reads any source as baskets."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from peerd.errors import InputError
from peerd.limits import MAX_BASKETS
from peerd.mining.baskets import Baskets
from peerd.readers.dispatch import open_source
from peerd.readers.items.spelling import lookalike_warnings
from peerd.readers.options import ReadOptions
from peerd.readers.sources import describe, sources_of
from peerd.readers.summary import OnProgress, Reading, ReadSummary

__all__ = ["Reading", "read", "read_blocks", "sites_of", "sources_of"]


def read(source: Any, options: ReadOptions | None = None, on_progress: OnProgress | None = None) -> Reading:
    options = options or ReadOptions()
    try:
        with open_source(source, options, on_progress) as content:
            if isinstance(content, Reading):
                reading = content
            else:
                from peerd.readers.table.layouts import read_table

                reading = read_table(content, options)
        if len(reading.baskets) > MAX_BASKETS:
            raise InputError(f"there are more than {MAX_BASKETS:,} baskets")
    except InputError as error:
        raise InputError(f"{describe(source)}: {error}") from None
    if options.aliases is not None or options.products is not None:
        from peerd.readers.items.lookups import with_lookups

        reading = with_lookups(reading, options)
    warnings = [*reading.warnings, *lookalike_warnings(reading.baskets.names)]
    return replace(reading, source=describe(source), warnings=warnings)


def read_blocks(
    source: Any,
    options: ReadOptions,
    on_block: Callable[[Baskets], None],
    memory_bytes: int,
    on_progress: OnProgress | None = None,
) -> ReadSummary:
    """Hands the baskets to `on_block`, each once and whole, in one block or more."""
    reading = read(source, options, on_progress)
    on_block(reading.baskets)
    return reading.summary


def sites_of(readings: Mapping[str, Reading]) -> dict[str, Baskets]:
    """One site per reading or, with a site column, one per value of that column across all readings."""
    if all(reading.sites is None or not len(reading.baskets) for reading in readings.values()):
        return {name: reading.baskets for name, reading in readings.items()}
    parts = defaultdict(list)
    for reading in readings.values():
        for site, baskets in reading.by_site().items():
            parts[site].append(baskets)
    return {site: Baskets.concatenate(parts[site]) for site in sorted(parts)}
