"""The text formats: CSV, JSON Lines and plain lines."""

import io
import re
from collections.abc import Sequence
from csv import writer as csv_writer
from json.encoder import encode_basestring as quoted

import numpy as np

from peerd.kernels.text import LineFormatter
from peerd.mining.tree.expand import ItemLists
from peerd.results.columns import Columns

_NEEDS_QUOTES = re.compile(r'[\s"\x00-\x1f\x7f-\x9f]|^(=>|\(.*\))$')
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _json(name: str) -> str:
    """JSON allows a few characters in strings that other programs take for the end of a line."""
    return quoted(name) if name.isascii() else quoted(name).translate(_LINE_BREAKS)


class TextFormat:
    """`literals` has the text before each of the `fields`, then the line's end."""

    header = b""

    def __init__(
        self,
        fields: Sequence[str],
        items: list[str],
        separator: str,
        literals: list[str],
        infinite: str = "inf",
        undefined: str = "",
    ) -> None:
        self._fields = fields
        self._formatter = LineFormatter(
            [item.encode() for item in items],
            separator.encode(),
            [literal.encode() for literal in literals],
            infinite.encode(),
            undefined.encode(),
        )

    def __call__(self, columns: Columns) -> memoryview:
        chosen = [columns[field] for field in self._fields]
        arrays = [(c.offsets, c.ids.astype(np.int32, copy=False)) if isinstance(c, ItemLists) else c for c in chosen]
        return self._formatter.lines(arrays, len(chosen[0]))


def _around(shape: Columns, before: Sequence[str], end: str, opening: str, closing: str) -> list[str]:
    """The literals of a line in which each list of items stands between `opening` and `closing`."""
    is_list = [isinstance(column, ItemLists) for column in shape.values()]
    return [
        closing * closes + text + opening * opens
        for closes, text, opens in zip([False, *is_list], [*before, end], [*is_list, False], strict=True)
    ]


def json_lines(shape: Columns, names: Sequence[str]) -> TextFormat:
    keys = [f"{', ' if position else '{'}{_json(field)}: " for position, field in enumerate(shape)]
    return TextFormat(list(shape), list(map(_json, names)), ", ", _around(shape, keys, "}\n", "[", "]"), "null", "null")


def csv(shape: Columns, names: Sequence[str]) -> TextFormat:
    """A list of items is a JSON array in one cell: it reads back exactly, and no formula starts with a bracket."""
    commas = ["", *"," * (len(shape) - 1)]
    items = [_json(name).replace('"', '""') for name in names]
    text = TextFormat(list(shape), items, ", ", _around(shape, commas, "\n", '"[', ']"'))
    header = io.StringIO()
    csv_writer(header).writerow(shape)
    text.header = header.getvalue().removesuffix("\r\n").encode() + b"\n"
    return text


def plain(shape: Columns, names: Sequence[str]) -> TextFormat:
    """`bread milk (7)`, or `bread => milk (7, 0.875, 1.25)` with the count, confidence and lift."""
    items = [_json(name) if _NEEDS_QUOTES.search(name) else name for name in names]
    if "items" in shape:
        return TextFormat(["items", "count"], items, " ", ["", " (", ")\n"])
    shown = [measure for measure in ("confidence", "lift") if measure in shape]
    literals = ["", " => ", " (", *(", " for _ in shown), ")\n"]
    return TextFormat(["antecedents", "consequents", "count", *shown], items, " ", literals)
