"""Baskets from text with one basket per line."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from peerd.kernels import layouts, parse
from peerd.kernels.arrays import U32
from peerd.kernels.parallel import map_tasks, thread_count
from peerd.mining.renaming import distinct, recoded
from peerd.mining.rows import Rows, offsets_of
from peerd.mining.texts import Texts
from peerd.packing.spill_list import Blocks, Spill, mapped
from peerd.readers.items.names import clean_names, without_empty
from peerd.readers.text.lines import WHITESPACE, Chunk, LineReader
from peerd.wording import shown

# Joining a block, and then renaming its items or dropping its comments, take this many times its size.
_WORKING_FACTOR = 5


@dataclass(eq=False)
class _ParsedChunk:
    worker: int
    lengths: U32
    values: U32
    widths: dict[int, int]
    lines: int
    error: int


@dataclass(frozen=True, eq=False)
class BasketLines:
    blocks: Blocks
    names: list[str]
    skipped: dict[str, int]
    warnings: list[str]
    widths: Counter[int]
    """A histogram of the lines' field counts, which is empty if whitespace is the separator."""


def read_basket_lines(lines: LineReader, separator: int, memory: int | None) -> BasketLines:
    """One block or, if the baskets do not fit in `memory` bytes, several on disk."""
    # Each thread encodes names with its own vocabulary. The vocabularies are merged once for each block.
    vocabularies = [parse.Vocabulary() for _ in range(thread_count())]
    chunks: list[_ParsedChunk] = []
    blocks: Blocks = []
    widths: Counter[int] = Counter()
    first_line, baskets, held = lines.line, 0, 0
    for parsed in lines.map_chunks(separator, lambda chunk: _split(chunk, separator, vocabularies[chunk.worker])):
        if memory is not None and held * _WORKING_FACTOR > memory:
            blocks = blocks or Spill()
            blocks.append(_concatenate(chunks, vocabularies))
            chunks, held = [], 0
        lines.advance(parsed.lines, parsed.error)
        widths.update(parsed.widths)
        chunks.append(parsed)
        baskets += len(parsed.lengths)
        held += 3 * parsed.lengths.nbytes + parsed.values.nbytes
    blocks.append(_concatenate(chunks, vocabularies))
    raw = Texts.from_vocabulary(vocabularies[0]).tolist()[1:]
    names = clean_names(raw)
    if names != raw:
        names, codes = distinct(names)
        blocks = mapped(lambda rows: without_empty(recoded(rows, codes, len(names))), blocks)
        baskets = sum(map(len, blocks))
    multiline = next(name for name in names if "\n" in name) if "\n" in "".join(names) else None
    skipped = {} if multiline else {"with no item": lines.line - first_line - baskets}
    warnings = [f"the item {shown(multiline)} runs over several lines: check its quotes"] if multiline else []
    return BasketLines(blocks, names, skipped, warnings, widths)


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
