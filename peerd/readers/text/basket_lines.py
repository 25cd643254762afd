"""Baskets from text that has a basket a line."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from peerd.kernels import layouts, parse
from peerd.kernels.arrays import U32
from peerd.kernels.parallel import map_tasks, thread_count
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows, offsets_of
from peerd.readers.items.names import clean_names, renamed, without_empty
from peerd.readers.summary import Reading
from peerd.readers.text.lines import BLANKS, Lines, Piece
from peerd.readers.values.texts import Texts
from peerd.wording import shown


@dataclass(eq=False)
class _Parsed:
    lane: int
    lengths: U32
    values: U32
    widths: dict[int, int]
    lines: int
    fault: int


def read_basket_lines(lines: Lines, separator: int) -> tuple[Reading, Counter[int]]:
    """Also counts the baskets by their number of fields, unless blanks separate the items."""
    # Each thread numbers names by itself, and the numberings are joined once, at the end.
    vocabularies = [parse.Vocabulary() for _ in range(thread_count())]
    pieces: list[_Parsed] = []
    widths: Counter[int] = Counter()
    first_line = lines.line
    for piece in lines.map_pieces(separator, lambda text: _split(text, separator, vocabularies[text.lane])):
        lines.passed(piece.lines, piece.fault)
        widths.update(piece.widths)
        pieces.append(piece)
    rows = _joined(pieces, vocabularies)
    raw = Texts.known_to(vocabularies[0]).tolist()[1:]
    names = clean_names(raw)
    if names != raw:
        rows, names = renamed(rows, names)
        rows = without_empty(rows)
    broken = next(name for name in names if "\n" in name) if "\n" in "".join(names) else None
    skipped = {} if broken else {"with no item": lines.line - first_line - len(rows)}
    warnings = [f"the item {shown(broken)} runs over several lines: check its quotes"] if broken else []
    return Reading(Baskets(rows, names), "baskets", skipped=skipped, warnings=warnings), widths


def _split(text: Piece, separator: int, names: parse.Vocabulary) -> _Parsed:
    most = (text.stop - text.start) // 2 + 2
    lengths, values = np.empty(most, np.uint32), np.empty(most, np.uint32)
    if separator == BLANKS:
        baskets, used, passed = parse.split_on_blanks(*text.span, names, lengths, values)
        widths, fault = {}, 0
    else:
        fields = np.empty(most, np.uint32)
        baskets, used, passed, fault = parse.split_on_separator(*text.span, separator, names, lengths, values, fields)
        tally = np.bincount(fields[:baskets])
        widths = {int(width): int(tally[width]) for width in np.flatnonzero(tally)}
    values.resize(used, refcheck=False)
    return _Parsed(text.lane, lengths[:baskets].copy(), values, widths, passed, fault)


def _joined(pieces: list[_Parsed], vocabularies: list[parse.Vocabulary]) -> Rows:
    """The pieces' rows in the first vocabulary's codes, less one: its code 0 is the empty text."""
    one = np.uint32(1)
    codes = [np.arange(len(vocabularies[0]), dtype=np.uint32) - one]
    codes += [Texts.known_to(other).coded_by(vocabularies[0]) - one for other in vocabularies[1:]]
    starts = offsets_of(np.array([len(piece.values) for piece in pieces], np.int64))
    values = np.empty(starts[-1], np.uint32)

    def move(position: int) -> None:
        piece = pieces[position]
        layouts.translate(piece.values, codes[piece.lane], values[starts[position] : starts[position + 1]])
        piece.values = values[:0]

    map_tasks(move, range(len(pieces)))
    return Rows(offsets_of(np.concatenate([values[:0], *(piece.lengths for piece in pieces)])), values)
