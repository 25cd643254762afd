"""Finds the separator of a text file."""

import re
from collections import Counter

from peerd.errors import InputError
from peerd.mining.naming import column_key
from peerd.readers.formats.registry import Format
from peerd.readers.options import ReadOptions
from peerd.readers.text.lines import WHITESPACE, LineReader, SampleRow
from peerd.wording import shown

_NAMES = {ord(","): "commas", ord(";"): "semicolons", ord("\t"): "tabs"}
_EXCEL_HINT = re.compile(rb'"?sep=([^"\r\n])"?[,;\t ]*[\r\n]*', re.IGNORECASE)
# A separator that splits this many times more lines than another is the file's; the other is part of a name.
_DOMINANCE = 20
_HEAD_LINES = 200


def find_separator(lines: LineReader, text_format: Format, options: ReadOptions) -> int:
    """Detects the separator, and consumes the `sep=;` line that some programs write for Excel."""
    implies_whitespace = text_format.separator == "whitespace" and not options.needs_columns
    hint = None if implies_whitespace else _EXCEL_HINT.fullmatch(lines.first_line())
    if hint:
        lines.skip_line()
    if options.separator is not None:
        return WHITESPACE if options.separator == " " and not options.needs_columns else ord(options.separator)
    if hint:
        return hint[1][0]
    if implies_whitespace:
        _check_whitespace_separates(lines.head(_HEAD_LINES), " or ".join(text_format.suffixes))
        return WHITESPACE
    samples = {
        separator: lines.sample(separator)
        for separator in _NAMES
        if lines.text.find(separator, lines.start, lines.stop) >= 0
    }
    if wanted := {column_key(name) for name in options.named_columns}:
        named = [
            separator
            for separator, (rows, _) in samples.items()
            if any(_has_any_column(row, wanted) for row in rows[:50])
        ]
        if len(named) == 1:
            return named[0]
    # A separator under which the quotes parse is preferred to one under which they do not.
    parsable = {
        separator: rows for separator, (rows, error) in samples.items() if not error and _count_split_rows(rows)
    }
    candidates = parsable or {
        separator: rows for separator, (rows, error) in samples.items() if error or _count_split_rows(rows)
    }
    if text_format.separator == "tab" and (not candidates or ord("\t") in candidates):
        return ord("\t")
    if not candidates:
        return WHITESPACE if text_format.separator is None and not options.needs_columns else ord(",")
    best = max(map(_count_split_rows, candidates.values()))
    likely = [separator for separator, rows in candidates.items() if _count_split_rows(rows) * _DOMINANCE > best]
    if len(likely) > 1 and options.layout != "baskets":
        likely = [separator for separator in likely if _is_regular(candidates[separator])] or likely
    if len(likely) > 1:
        found = " and ".join(_NAMES[separator] for separator in likely)
        raise InputError(f"the lines hold {found}, and either could be the separator. Pass --separator.")
    return likely[0] if likely else next(iter(candidates))


def _check_whitespace_separates(head: list[bytes], suffixes: str) -> None:
    """Refuses a file that seems to use another separator: spreadsheets also save .txt with tabs or commas."""
    text = b"\n".join(head)
    for separator, name in _NAMES.items():
        if separator not in text or 2 * sum(separator in line for line in head) <= sum(map(bool, head)):
            continue
        fields = Counter(field.strip(b' "') for line in head for field in line.split(bytes([separator])))
        repeated = [field for field, count in fields.items() if field and count > 1]
        if name == "tabs":
            names = (field for field in repeated if re.search(rb"[^\d ]", field))
            evidence = [field for field in names if b" " in field and not any(map(fields.get, field.split()))]
        else:
            words = text.split()
            joined = [word for word in words if separator in word]
            # A name such as 1,5% recurs unchanged, whereas comma-separated items form many distinct combinations.
            evidence = joined if repeated and 3 * len(set(joined)) > max(len(set(words)), 3) else []
        if evidence:
            raise InputError(
                f"a {suffixes} file is split on whitespace, and {name} seem to separate its items, as in "
                f"{shown(evidence[0].decode(errors='replace'))}. Pass --separator {name[:-1]}, or --separator space."
            )


def _has_any_column(row: SampleRow, wanted: set[str]) -> bool:
    return len(row.fields) > 1 and not wanted.isdisjoint(
        column_key(field.decode(errors="replace")) for field in row.fields
    )


def _count_split_rows(rows: list[SampleRow]) -> int:
    return sum(len(row.fields) > 1 for row in rows)


def _is_regular(rows: list[SampleRow]) -> bool:
    return len({len(row.fields) for row in rows if any(row.fields)}) == 1
