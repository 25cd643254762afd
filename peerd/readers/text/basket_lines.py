"""Baskets from text with one basket per line."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from peerd.kernels import layouts, parse
from peerd.kernels.arrays import U32
from peerd.kernels.parallel import map_tasks, thread_count
from peerd.mining.baskets import Baskets
from peerd.mining.renaming import renamed
from peerd.mining.rows import Rows, offsets_of
from peerd.mining.texts import Texts
from peerd.readers.items.names import clean_names, without_empty
from peerd.readers.summary import Reading
from peerd.readers.text.lines import WHITESPACE, Chunk, LineReader
from peerd.wording import shown


@dataclass(eq=False)
class _ParsedChunk:
    worker: int
    lengths: U32
    values: U32
    widths: dict[int, int]
    lines: int
    error: int


def read_basket_lines(lines: LineReader, separator: int) -> tuple[Reading, Counter[int]]:
    """The baskets, and a histogram of their field counts, which is empty if whitespace is the separator."""
    # Each thread encodes names with its own vocabulary. The vocabularies are merged once, at the end.
    vocabularies = [parse.Vocabulary() for _ in range(thread_count())]
    chunks: list[_ParsedChunk] = []
    widths: Counter[int] = Counter()
    first_line = lines.line
    for parsed in lines.map_chunks(separator, lambda chunk: _split(chunk, separator, vocabularies[chunk.worker])):
        lines.advance(parsed.lines, parsed.error)
        widths.update(parsed.widths)
        chunks.append(parsed)
    rows = _concatenate(chunks, vocabularies)
    raw = Texts.from_vocabulary(vocabularies[0]).tolist()[1:]
    names = clean_names(raw)
    if names != raw:
        rows, names = renamed(rows, names)
        rows = without_empty(rows)
    multiline = next(name for name in names if "\n" in name) if "\n" in "".join(names) else None
    skipped = {} if multiline else {"with no item": lines.line - first_line - len(rows)}
    warnings = [f"the item {shown(multiline)} runs over several lines: check its quotes"] if multiline else []
    return Reading(Baskets(rows, names), "baskets", skipped=skipped, warnings=warnings), widths


def _split(chunk: Chunk, separator: int, names: parse.Vocabulary) -> _ParsedChunk:
    capacity = (chunk.stop - chunk.start) // 2 + 2
    lengths, values = np.empty(capacity, np.uint32), np.empty(capacity, np.uint32)
    if separator == WHITESPACE:
        baskets, used, consumed = parse.split_on_whitespace(*chunk.bounds, names, lengths, values)
        widths, error = {}, 0
    else:
        fields = np.empty(capacity, np.uint32)
        baskets, used, consumed, error = parse.split_on_separator(
            *chunk.bounds, separator, names, lengths, values, fields
        )
        histogram = np.bincount(fields[:baskets])
        widths = {int(width): int(histogram[width]) for width in np.flatnonzero(histogram)}
    values.resize(used, refcheck=False)
    return _ParsedChunk(chunk.worker, lengths[:baskets].copy(), values, widths, consumed, error)


def _concatenate(chunks: list[_ParsedChunk], vocabularies: list[parse.Vocabulary]) -> Rows:
    """Concatenates the chunks' rows, recoded to the first vocabulary's codes minus one (0 is the empty string)."""
    one = np.uint32(1)
    codes = [np.arange(len(vocabularies[0]), dtype=np.uint32) - one]
    codes += [Texts.from_vocabulary(other).encode(vocabularies[0]) - one for other in vocabularies[1:]]
    starts = offsets_of(np.array([len(chunk.values) for chunk in chunks], np.int64))
    values = np.empty(starts[-1], np.uint32)

    def move(position: int) -> None:
        chunk = chunks[position]
        layouts.recode(chunk.values, codes[chunk.worker], values[starts[position] : starts[position + 1]])
        chunk.values = values[:0]

    map_tasks(move, range(len(chunks)))
    return Rows(offsets_of(np.concatenate([values[:0], *(chunk.lengths for chunk in chunks)])), values)
