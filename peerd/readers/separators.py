"""Finds the separator of a text file."""

import re

from peerd.errors import InputError
from peerd.readers.header import fold
from peerd.readers.lines import BLANKS, Lines, SampleRow
from peerd.readers.options import ReadOptions

_NAMES = {ord(","): "commas", ord(";"): "semicolons", ord("\t"): "tabs"}
_EXCEL_HINT = re.compile(rb'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)
# A separator that splits this many times more lines than another is the file's; the other is part of a name.
_DOMINANCE = 20


def find_separator(lines: Lines, text_format: str | None, options: ReadOptions) -> int:
    """Also passes the `sep=;` line that some programs write for Excel."""
    hint = _EXCEL_HINT.fullmatch(lines.first_line()) if text_format != "dat" or options.needs_columns else None
    if hint:
        lines.skip_line()
    if options.separator is not None:
        return BLANKS if options.separator == " " and not options.needs_columns else ord(options.separator)
    if hint:
        return hint[1][0]
    if text_format == "dat" and not options.needs_columns:
        return BLANKS
    samples = {mark: lines.sample(mark) for mark in _NAMES if lines.text.find(mark, lines.start, lines.stop) >= 0}
    if wanted := {fold(name) for name in options.named_columns}:
        named = [mark for mark, (rows, _) in samples.items() if any(_holds(row, wanted) for row in rows[:50])]
        if len(named) == 1:
            return named[0]
    # Quotes that make sense under one separator and not under another are evidence too.
    sound = {mark: rows for mark, (rows, error) in samples.items() if not error and _split_rows(rows)}
    candidates = sound or {mark: rows for mark, (rows, error) in samples.items() if error or _split_rows(rows)}
    if text_format == "tsv" and (not candidates or ord("\t") in candidates):
        return ord("\t")
    if not candidates:
        return BLANKS if text_format is None and not options.needs_columns else ord(",")
    most = max(map(_split_rows, candidates.values()))
    likely = [mark for mark, rows in candidates.items() if _split_rows(rows) * _DOMINANCE > most]
    if len(likely) > 1 and options.layout != "baskets":
        likely = [mark for mark in likely if _is_regular(candidates[mark])] or likely
    if len(likely) > 1:
        found = " and ".join(_NAMES[mark] for mark in likely)
        raise InputError(f"the lines hold {found}, and either could be the separator. Pass --separator.")
    return likely[0] if likely else next(iter(candidates))


def _holds(row: SampleRow, wanted: set[str]) -> bool:
    return len(row.fields) > 1 and not wanted.isdisjoint(fold(field.decode(errors="replace")) for field in row.fields)


def _split_rows(rows: list[SampleRow]) -> int:
    return sum(len(row.fields) > 1 for row in rows)


def _is_regular(rows: list[SampleRow]) -> bool:
    return len({len(row.fields) for row in rows if any(row.fields)}) == 1
