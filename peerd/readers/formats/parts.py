"""Reads part files as one table, a part at a time. Parts with a basket on each line are concatenated."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from peerd.errors import InputError
from peerd.mining.naming import column_key
from peerd.readers.formats.delimited import open_lines, text_table
from peerd.readers.formats.registry import FILE_FORMATS, Format
from peerd.readers.options import ReadOptions
from peerd.readers.part_files import Part, PartFiles, are_known_parts, list_parts
from peerd.readers.pieces import check_one_table
from peerd.readers.streams import open_input
from peerd.readers.summary import BasketFile, OnProgress, Reading
from peerd.readers.table.batches import PART_SHIFT, Batch, Table
from peerd.readers.table.header import count_names, find_column
from peerd.readers.table.part_batches import PartBatch
from peerd.readers.text.lines import WHITESPACE
from peerd.wording import counted, listed, shown

_UNREAD_SUFFIXES = (".orc", ".avro", ".arrow", ".feather", ".ipc", ".snappy", ".lz4", ".deflate")
_SPARK_CSV = re.compile(r"part-\d{5}.*\.csv(\.\w+)?")
_HEADER_ADVICE = "If the parts have no header, as Spark writes them, pass --no-header: the columns are then _c0, _c1…"


def read_parts(source: PartFiles, options: ReadOptions, on_progress: OnProgress | None) -> BasketFile | Table:
    parts, found = _parts_with_data(list_parts(source), options)
    if not parts:
        return Table([], lambda wanted: iter(()))
    if found.is_delimited and options.separator is None:
        options = replace(options, separator=_separator(max(parts, key=lambda part: part.size), options))
    reader = _PartReader(parts, options, on_progress)
    chosen = range(len(parts)) if options.basket_columns else range(source.share, len(parts), source.shares)
    note = f"{counted(len(parts), 'part file')} read as one table"
    with reader.opened(chosen[0] if chosen else 0) as first:
        if isinstance(first, BasketFile):
            return BasketFile(partial(reader.baskets, chosen, note))
    if not are_known_parts(source, parts):
        check_one_table([str(part.path) for part in parts], options)
    return _PartsTable(reader, found, chosen, source).table(note)


@contextmanager
def _naming(part: Part) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{part.name}: {error}") from None


def _parts_with_data(parts: Sequence[Part], options: ReadOptions) -> tuple[list[Part], Format]:
    """The parts that are not empty, and their one format."""
    kept: list[Part] = []
    formats: dict[str, Part] = {}
    found = FILE_FORMATS["parquet"]
    for part in parts:
        with _naming(part):
            if part.path.suffix in _UNREAD_SUFFIXES or not part.path.is_file():
                raise InputError("peerd cannot read this. Write Parquet, or CSV or JSON that is plain, gzip or zstd.")
            with open_input(str(part.path), options.input_format, None) as file:
                if file.format.options:
                    raise InputError(f"{file.format.kind} is not a part of a table. Name the files one by one.")
                if file.stream.peek(1) or file.format.name == "parquet":
                    kept.append(part)
                    found = file.format
                    formats.setdefault(found.name, part)
    if len(formats) > 1:
        examples = " and ".join(f"{shown(part.name)} is {name}" for name, part in formats.items())
        raise InputError(f"the parts mix formats: {examples}. Keep one table in the folder.")
    for part in kept:
        if part.hive.keys() != kept[0].hive.keys():
            raise InputError(
                f"{shown(kept[0].name)} and {shown(part.name)} are not partitioned by the same columns. "
                "Keep one table in the folder."
            )
    return kept, found


def _separator(part: Part, options: ReadOptions) -> str:
    """A small part may hold too little to tell, so one part decides for all."""
    with _naming(part), open_input(str(part.path), options.input_format, None) as file:
        separator = open_lines(file, options)[1]
    return " " if separator == WHITESPACE else chr(separator)


class _WithoutEscapedQuotes(io.RawIOBase):
    """By default Spark writes a quote as \\", which standard CSV would take for the end or the start of a field."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self._last = stream, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        if b'\\"' in data or self._last + data[:1] == b'\\"':
            raise InputError(
                "a quote is escaped with a backslash, which is not standard CSV. "
                """Write Parquet, or write the CSV with Spark's option escape='"'."""
            )
        buffer[: len(data)], self._last = data, data[-1:]
        return len(data)


class _PartReader:
    def __init__(self, parts: Sequence[Part], options: ReadOptions, on_progress: OnProgress | None) -> None:
        self.parts, self.options, self._on_progress = parts, options, on_progress
        self._done, self._total = 0, sum(part.size for part in parts)

    @contextmanager
    def opened(self, number: int) -> Iterator[BasketFile | Table]:
        part, options = self.parts[number], self.options
        with _naming(part), open_input(str(part.path), options.input_format, None) as file:
            if _SPARK_CSV.fullmatch(part.path.name):
                file = replace(file, stream=io.BufferedReader(_WithoutEscapedQuotes(file.stream)))
            if file.format.is_delimited and options.header is False and options.needs_columns:
                yield text_table(*open_lines(file, options), None)
            else:
                with file.format.load().open_file(file, options, None) as content:
                    yield content

    def finished(self, number: int) -> None:
        self._done += self.parts[number].size
        if self._on_progress:
            self._on_progress(self._done, self._total)

    def baskets(self, numbers: Sequence[int], note: str, memory: int | None) -> Iterator[Reading]:
        warnings: list[str] = []
        for number in numbers:
            with self.opened(number) as content:
                if isinstance(content, Table):
                    raise InputError("this looks like a table, and other parts do not. Pass --layout.")
                for reading in content.read(memory):
                    warnings = list(dict.fromkeys([*warnings, *reading.warnings]))[:3]
                    yield replace(reading, notes=[note, *reading.notes], warnings=warnings)
            self.finished(number)

    def outline(self, number: int) -> Table:
        """The part's table without its rows, so that nothing of the file stays open or in memory."""
        with self.opened(number) as content:
            if isinstance(content, BasketFile):
                raise InputError("this does not look like a table, and other parts do. Pass --layout.")
            may_lack_header = _SPARK_CSV.fullmatch(self.parts[number].path.name) and self.options.header is None
            if may_lack_header and content.columns and not count_names(content.columns, self.options.named_columns):
                first = listed(content.columns, 4)
                raise InputError(f"pass --header if its first line, {first}, names the columns. {_HEADER_ADVICE}")
            return replace(content, batches=lambda wanted: iter(()))


class _PartsTable:
    def __init__(self, reader: _PartReader, found: Format, chosen: Sequence[int], source: PartFiles) -> None:
        self._reader, self._source = reader, source
        outlines = map(reader.outline, range(len(reader.parts)))
        self._outlines = {number: outline for number, outline in enumerate(outlines) if outline.columns}
        self._chosen = [number for number in chosen if number in self._outlines]
        # JSON writers leave out a key that is null, so a part may lack any of them.
        if found.name != "jsonl":
            self._check_same_columns(found)
        names: dict[tuple[str, int], str] = {}
        for outline in self._outlines.values():
            names |= {key: name for key, name in _by_key(outline.columns).items() if key not in names}
        hive = _by_key(list(reader.parts[0].hive)) if names else {}
        self._hive = {len(names) + at: name for at, name in enumerate(n for k, n in hive.items() if k not in names)}
        self._columns = [*names.values(), *self._hive.values()]
        column_of = {key: column for column, key in enumerate(names)}
        self._positions = {
            number: {column_of[key]: at for at, key in enumerate(_by_key(outline.columns))}
            for number, outline in self._outlines.items()
        }
        self._lists = sorted(
            {c for n, at in self._positions.items() for c in at if at[c] in self._outlines[n].lists},
        )

    def _check_same_columns(self, found: Format) -> None:
        parts, first = self._reader.parts, min(self._outlines, default=0)
        for number, outline in self._outlines.items():
            ours, theirs = _by_key(self._outlines[first].columns), _by_key(outline.columns)
            if differing := [(ours | theirs)[key] for key in sorted(ours.keys() ^ theirs.keys())]:
                advice = _HEADER_ADVICE if found.is_delimited else "Write all parts with one schema."
                raise InputError(
                    f"{shown(parts[first].name)} and {shown(parts[number].name)} have different columns: "
                    f"only one has {listed(differing, 4)}. {advice}"
                )

    def table(self, note: str) -> Table:
        outlines = list(self._outlines.values())
        if not outlines:
            return Table([], lambda wanted: iter(()))
        note += f", with {listed(list(self._hive.values()))} from the folders' names" if self._hive else ""
        if self._source.shares > 1:
            note += f", share {self._source.share + 1} of {self._source.shares}"
        return replace(
            outlines[0],
            columns=self._columns,
            batches=self._batches,
            lists=self._lists,
            types=(),
            parts=[part.name for part in self._reader.parts],
            labels={name: label for outline in outlines for name, label in outline.labels.items()},
            notes=[note, *dict.fromkeys(text for outline in outlines for text in outline.notes)],
        )

    def _common_type(self, column: int) -> Any:
        """The type that holds every part's values, or None if no part needs converting."""
        outlines = self._outlines.items()
        kinds = {o.types[self._positions[n][column]]: n for n, o in outlines if o.types and column not in self._hive}
        if len(kinds) < 2 and (kinds or column not in self._lists):
            return None
        import pyarrow as pa

        if not kinds:
            return pa.list_(pa.string())
        plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
        try:
            return pa.unify_schemas([pa.schema([("", kind)]) for kind in plain], promote_options="permissive").types[0]
        except pa.ArrowException:
            found = " and ".join(f"{kind} in {shown(self._reader.parts[n].name)}" for kind, n in kinds.items())
            raise InputError(
                f"the column {shown(self._columns[column])} holds {found}. Write all parts with one schema."
            ) from None

    def _batches(self, wanted: Sequence[int]) -> Iterator[Batch]:
        source, reader = self._source, self._reader
        types = {column: kind for column in wanted if (kind := self._common_type(column)) is not None}
        ids = [find_column(self._columns, name) for name in reader.options.basket_columns] if source.shares > 1 else []
        for number in self._chosen:
            positions = self._positions[number]
            constants = {column: reader.parts[number].hive[name] for column, name in self._hive.items()}
            with reader.opened(number) as table:
                if not isinstance(table, Table) or table.columns != self._outlines[number].columns:
                    raise InputError("it changed while the table was read. Wait for the job that writes it.")
                # Where only Hive columns are wanted, some column must still be read to count the rows.
                for inner in table.batches(sorted({positions[c] for c in (*wanted, *ids) if c in positions}) or [0]):
                    lines = inner.lines + (number << PART_SHIFT)
                    batch = PartBatch(lines, inner, self._columns, positions, constants, types)
                    batch = batch.share(ids, source.share, source.shares) if ids else batch
                    if len(batch.lines):
                        yield batch
            reader.finished(number)


def _by_key(columns: Sequence[str]) -> dict[tuple[str, int], str]:
    """Parts' columns are matched as options match them. A repeated name is told apart by its turn."""
    seen: Counter[str] = Counter()
    keyed = {}
    for name in columns:
        seen[key := column_key(name)] += 1
        keyed[key, seen[key]] = name
    return keyed
