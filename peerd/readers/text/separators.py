"""Finds the separator of a text file."""

import re
from collections import Counter

from peerd.errors import InputError
from peerd.readers.formats.registry import Format
from peerd.readers.options import ReadOptions
from peerd.readers.table.header import fold
from peerd.readers.text.lines import BLANKS, Lines, SampleRow
from peerd.wording import shown

_NAMES = {ord(","): "commas", ord(";"): "semicolons", ord("\t"): "tabs"}
_EXCEL_HINT = re.compile(rb'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)
# A separator that splits this many times more lines than another is the file's; the other is part of a name.
_DOMINANCE = 20
_HEAD_LINES = 200


def find_separator(lines: Lines, text_format: Format, options: ReadOptions) -> int:
    """Also passes the `sep=;` line that some programs write for Excel."""
    implies_whitespace = text_format.separator == "whitespace" and not options.needs_columns
    hint = None if implies_whitespace else _EXCEL_HINT.fullmatch(lines.first_line())
    if hint:
        lines.skip_line()
    if options.separator is not None:
        return BLANKS if options.separator == " " and not options.needs_columns else ord(options.separator)
    if hint:
        return hint[1][0]
    if implies_whitespace:
        _check_blanks_separate(lines.head(_HEAD_LINES), " or ".join(text_format.suffixes))
        return BLANKS
    samples = {mark: lines.sample(mark) for mark in _NAMES if lines.text.find(mark, lines.start, lines.stop) >= 0}
    if wanted := {fold(name) for name in options.named_columns}:
        named = [mark for mark, (rows, _) in samples.items() if any(_holds(row, wanted) for row in rows[:50])]
        if len(named) == 1:
            return named[0]
    # Quotes that make sense under one separator and not under another are evidence too.
    sound = {mark: rows for mark, (rows, error) in samples.items() if not error and _split_rows(rows)}
    candidates = sound or {mark: rows for mark, (rows, error) in samples.items() if error or _split_rows(rows)}
    if text_format.separator == "tab" and (not candidates or ord("\t") in candidates):
        return ord("\t")
    if not candidates:
        return BLANKS if text_format.separator is None and not options.needs_columns else ord(",")
    most = max(map(_split_rows, candidates.values()))
    likely = [mark for mark, rows in candidates.items() if _split_rows(rows) * _DOMINANCE > most]
    if len(likely) > 1 and options.layout != "baskets":
        likely = [mark for mark in likely if _is_regular(candidates[mark])] or likely
    if len(likely) > 1:
        found = " and ".join(_NAMES[mark] for mark in likely)
        raise InputError(f"the lines hold {found}, and either could be the separator. Pass --separator.")
    return likely[0] if likely else next(iter(candidates))


def _check_blanks_separate(head: list[bytes], suffixes: str) -> None:
    """Spreadsheets also save .txt, with tabs or commas between names that may have spaces in them."""
    text = b"\n".join(head)
    for mark, name in _NAMES.items():
        if mark not in text or 2 * sum(mark in line for line in head) <= sum(map(bool, head)):
            continue
        fields = Counter(field.strip(b' "') for line in head for field in line.split(bytes([mark])))
        repeated = [field for field, count in fields.items() if field and count > 1]
        if name == "tabs":
            names = (field for field in repeated if re.search(rb"[^\d ]", field))
            doubts = [field for field in names if b" " in field and not any(map(fields.get, field.split()))]
        else:
            words = text.split()
            joined = [word for word in words if mark in word]
            # Names such as 1,5% repeat whole, and items between commas come in ever new company.
            doubts = joined if repeated and 3 * len(set(joined)) > max(len(set(words)), 3) else []
        if doubts:
            raise InputError(
                f"a {suffixes} file is split on blanks, and {name} seem to separate this one's items, as at "
                f"{shown(doubts[0].decode(errors='replace'))}. Pass --separator {name[:-1]}, or --separator space."
            )


def _holds(row: SampleRow, wanted: set[str]) -> bool:
    return len(row.fields) > 1 and not wanted.isdisjoint(fold(field.decode(errors="replace")) for field in row.fields)


def _split_rows(rows: list[SampleRow]) -> int:
    return sum(len(row.fields) > 1 for row in rows)


def _is_regular(rows: list[SampleRow]) -> bool:
    return len({len(row.fields) for row in rows if any(row.fields)}) == 1
