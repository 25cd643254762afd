"""Reads any source as baskets."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress
from typing import Any

from peerd.errors import InputError
from peerd.kernels.parallel import thread_count, using_threads
from peerd.limits import MAX_BASKETS
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.mining.texts import Texts
from peerd.readers.dispatch import open_source
from peerd.readers.items.spelling import lookalike_warnings
from peerd.readers.options import ReadOptions
from peerd.readers.sources import describe, sources_of
from peerd.readers.summary import BasketFile, OnProgress, Reading, ReadSummary

__all__ = ["Reading", "read", "read_blocks", "sites_of", "sources_of"]

# Each thread that parses text holds its own buffers and results.
_BYTES_PER_THREAD = 128 << 20
_IDS_PER_CALL = 1 << 18


def read(source: Any, options: ReadOptions | None = None, on_progress: OnProgress | None = None) -> Reading:
    reader = _Reader(source, options or ReadOptions(), on_progress)
    return reader.finish(Baskets.concatenate(list(reader.blocks(None))))


def read_blocks(
    source: Any,
    options: ReadOptions,
    on_block: Callable[[Baskets], None],
    memory_bytes: int,
    on_progress: OnProgress | None = None,
    on_site_block: Callable[[str, Baskets], None] | None = None,
    on_emptied: Callable[[Texts], None] | None = None,
) -> ReadSummary:
    """Hands the baskets to `on_block`, each once and whole, and holds about `memory_bytes` at most meanwhile.

    A block's labels hold for the items that occur in it. Only an input without baskets gives an empty block.
    An error may come after some blocks. With a site column, `on_site_block` gets each site's share in its place.
    With `keep_ids`, `on_emptied` gets the ids of the rows that meet --where but have no item or no positive quantity.
    They are distinct within a call, and some may be ids of baskets too.
    """
    reader, items, labels = _Reader(source, options, on_progress), set[str](), dict[str, str]()
    threads = min(thread_count(), max(1, memory_bytes // _BYTES_PER_THREAD))
    with closing(reader.blocks(memory_bytes, on_emptied)) as blocks:
        while True:
            with using_threads(threads):
                block = next(blocks, None)
            if block is None:
                break
            occurring = list(compress(block.names, block.item_counts().tolist()))
            items.update(occurring)
            labels.update((name, block.labels[name]) for name in block.labels.keys() & occurring)
            if on_site_block and options.site_column is not None:
                for site, share in reader.by_site(block).items():
                    on_site_block(site, share)
            else:
                on_block(block)
            del block
    summary = reader.finish(Baskets(Rows.of([]), [], labels=labels)).summary
    sites = None if summary.sites is None else len(reader.site_names)
    return replace(summary, baskets=reader.baskets, items=len(items), sites=sites)


class _Reader:
    """Reads one source in blocks, and gathers what its summary says of all of them."""

    def __init__(self, source: Any, options: ReadOptions, on_progress: OnProgress | None) -> None:
        self._source, self._options, self._on_progress = source, options, on_progress
        self.baskets = 0
        self.site_names: set[str] = set()
        self._names: Sequence[str] = ()
        self._other_names: set[str] = set()
        self._skipped: Counter[str] = Counter()
        self._notes: dict[str, None] = {}
        self._warnings: dict[str, None] = {}
        self._last = Reading(Baskets(Rows.of([]), []), "baskets")
        self._lookups = None
        if options.aliases is not None or options.products is not None:
            from peerd.readers.items.lookups import Lookups

            self._lookups = Lookups(options)

    def blocks(
        self, memory: int | None, on_emptied: Callable[[Texts], None] | None = None
    ) -> Generator[Baskets, None, None]:
        nothing = self._last.baskets
        with closing(self._readings(memory)) as readings:
            for reading in readings:
                baskets = self._lookups.apply(reading.baskets) if self._lookups else reading.baskets
                self._add(reading, baskets)
                if on_emptied:
                    for ids in reading.emptied:
                        for start in range(0, len(ids), _IDS_PER_CALL):
                            on_emptied(ids.slice(start, start + _IDS_PER_CALL))
                if len(baskets):
                    yield baskets
                else:
                    nothing = baskets
                del reading, baskets
        if not self.baskets:
            yield nothing

    def _readings(self, memory: int | None) -> Generator[Reading, None, None]:
        try:
            with open_source(self._source, self._options, self._on_progress) as content:
                if isinstance(content, Reading):
                    yield content
                elif isinstance(content, BasketFile):
                    yield from content.read(memory)
                else:
                    from peerd.readers.table.layouts import read_table

                    yield from read_table(content, self._options, memory)
        except InputError as error:
            raise InputError(f"{describe(self._source)}: {error}") from None

    def _add(self, reading: Reading, baskets: Baskets) -> None:
        self.baskets += len(baskets)
        if self.baskets > MAX_BASKETS:
            raise InputError(f"{describe(self._source)}: there are more than {MAX_BASKETS:,} baskets")
        self.site_names.update(reading.site_names)
        # Blocks mostly share one list of names.
        if baskets.names is not self._names:
            self._other_names.update(self._names)
            self._names = baskets.names
        self._skipped.update(reading.skipped)
        self._notes.update(dict.fromkeys(reading.notes))
        self._warnings.update(dict.fromkeys(reading.warnings))
        if len(baskets) or not self.baskets:
            self._last = replace(reading, baskets=self._last.baskets, emptied=())

    def by_site(self, block: Baskets) -> dict[str, Baskets]:
        """For the latest block."""
        return replace(self._last, baskets=block).by_site() if len(block) else {}

    def finish(self, baskets: Baskets) -> Reading:
        """These baskets, with the notes, warnings and skipped rows of the whole source."""
        notes, warnings = self._lookups.finish() if self._lookups else ([], [])
        names = list(self._other_names.union(self._names)) if self._other_names else self._names
        return replace(
            self._last,
            baskets=baskets,
            source=describe(self._source),
            skipped=dict(self._skipped),
            notes=[*self._notes, *notes],
            warnings=[*self._warnings, *warnings, *lookalike_warnings(names)],
        )


def sites_of(readings: Mapping[str, Reading]) -> dict[str, Baskets]:
    """One site per reading or, with a site column, one per value of that column across all readings."""
    if all(reading.sites is None or not len(reading.baskets) for reading in readings.values()):
        return {name: reading.baskets for name, reading in readings.items()}
    parts = defaultdict(list)
    for reading in readings.values():
        for site, baskets in reading.by_site().items():
            parts[site].append(baskets)
    return {site: Baskets.concatenate(parts[site]) for site in sorted(parts)}
