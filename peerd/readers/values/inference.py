"""Infers the type of a text column from all of its values."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from peerd.kernels.arrays import I64, Flags
from peerd.mining.texts import Texts
from peerd.readers.options import ReadOptions
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, is_number, numpy_flags
from peerd.readers.values.dates import NotATimeError, read_column
from peerd.readers.values.quantities import NULL_MARKERS

INTEGER = r"[-+]?(0|[1-9]\d{0,17})"
DECIMAL = r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?"
_WITH_COMMA = DECIMAL.replace(r"\.", ",")
WITHOUT_MARKS = "[^.,]*"
_DATE_LIKE = r"(?i).*(\d|[a-z]{3})[-/., ]+\w+[-/., ]+\d.*"
_GROUP_SEPARATORS = r" '\x{a0}\x{202f}\x{2019}"
# For each decimal mark: a number whose thousands may be separated by the other mark, a space or an apostrophe.
GROUPED = {
    mark: rf"[-+]?(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{other}{_GROUP_SEPARATORS}]\d{{3}})+)([{mark}]\d+)?"
    for mark, other in (".,", ",.")
}


class TextColumn:
    """A column's distinct values in the kept rows. `purpose` sets apart two uses of a column, whose rows differ."""

    def __init__(self, loaded: LoadedColumns, column: int, kept: Flags, options: ReadOptions, purpose: str) -> None:
        self._loaded, self._column, self._kept, self._options, self._purpose = loaded, column, kept, options, purpose
        self.cells = loaded.as_text(column).normalised()[kept]
        self.texts = arrow_texts(self.cells.texts)

    @cached_property
    def _known(self) -> Flags:
        known = np.zeros(len(self.texts), bool)
        known[self.cells.used()] = True
        return known & ~numpy_flags(pc.is_in(pc.utf8_lower(self.texts), arrow_texts(Texts.of(NULL_MARKERS))))

    @cached_property
    def values(self) -> Any:
        """`texts`, with null for those that are unused or that mark a missing value."""
        return self.texts.take(arrow_numbers(np.arange(len(self.texts)), self._known))

    def has_text(self) -> bool:
        return self._anywhere("text", self.cells.codes.any())

    def has_values(self) -> bool:
        return self._anywhere("values", self._known.any())

    def all_match(self, pattern: str) -> bool:
        return not self._anywhere(pattern, self._mismatches(pattern).any())

    def first_mismatch(self, pattern: str) -> str | None:
        """For a message: the first cell that does not match."""
        found = self.describe(invalid) if (invalid := self._mismatches(pattern)).any() else None
        return self._loaded.findings.first((self._purpose, self._column, pattern, "first"), found)

    def describe(self, texts: Flags) -> str:
        """For a message: the first cell that holds one of these texts."""
        row = np.flatnonzero(self._kept)[texts[self.cells.codes].argmax()]
        return self._loaded.describe_cell(int(row), self._column)

    def decimal_marks(self) -> str:
        """The marks with which all values are numbers: none, one, or both if the numbers then differ."""
        typed, stated = self._loaded.typed.get(self._column), self._options.decimal_mark
        if (typed is not None and is_number(typed.type)) or self.all_match(INTEGER):
            return "."
        marks = "".join(mark for mark in stated or GROUPED if self.all_match(GROUPED[mark]))
        # Semicolon-separated files usually have a decimal comma, so there 1.234 may mean 1234.
        may_be_comma = stated == "," or ("," in marks and self._loaded.table.separator == ";")
        if not may_be_comma and self.all_match(DECIMAL):
            return "."
        if not marks and stated != "." and self.all_match(_WITH_COMMA) and not self.all_match("[^eE]*"):
            return ","
        return "." if len(marks) == 2 and self.all_match(WITHOUT_MARKS) else marks

    def numbers(self, mark: str) -> Any:
        """`values` with a decimal point, and without a leading plus or separators of thousands."""
        return pc.replace_substring(pc.replace_substring_regex(self.values, rf"[^-\deE{mark}]", ""), ",", ".")

    def times(self) -> I64 | None:
        """Each kept row's time, if the column holds dates."""
        if not self.all_match(_DATE_LIKE):
            return None
        try:
            return read_column(self._loaded, self._column, self._kept, self._options.date_order, self._purpose)
        except NotATimeError:
            return None

    def _mismatches(self, pattern: str) -> Flags:
        return self._known & ~numpy_flags(pc.match_substring_regex(self.values, f"^(?:{pattern})$"))

    def _anywhere(self, question: str, here: object) -> bool:
        return self._loaded.findings.any((self._purpose, self._column, question), here)
