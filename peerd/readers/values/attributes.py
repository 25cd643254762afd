"""Spells a basket's kept columns and customer in one way, whatever format they were read from."""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerd.errors import InputError
from peerd.kernels import parse
from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.baskets import NO_TIME
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts
from peerd.readers.options import ReadOptions
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, is_time, numpy_flags, numpy_numbers, numpy_texts
from peerd.readers.values.dates import InvalidDateError, read_column
from peerd.readers.values.inference import WITHOUT_MARKS, TextColumn
from peerd.readers.values.quantities import EXPORTED_NULLS, FALSE_WORDS, TRUE_WORDS
from peerd.readers.values.whole_numbers import without_point_zero

_TRUE, _FALSE = (f"(?i)^({'|'.join(words)})$" for words in (TRUE_WORDS, FALSE_WORDS))
# Unlike a date, a code such as 1.2.3 has no year of two or four digits.
_HAS_YEAR = r".*(\d{4}|\d[-/., ]+\w+[-/., ]+\d\d|[A-Za-z]{3}).*"
_SHORT_EXPONENT = r"[^eE]*([eE][-+]?\d{1,3})?"
_PLAIN_DECIMAL = (r"(\.\d*[1-9])0+$|\.0*$", r"\1"), (r"^(-?)(\.|$)", r"\10\2"), ("^-0$", "0")


def kept_cells(loaded: LoadedColumns, column: int, kept: Flags, options: ReadOptions, is_id: bool) -> Cells:
    """Numbers become plain decimals, times ISO 8601 in UTC, and booleans true or false. Ids stay as they are."""
    typed = loaded.typed.get(column)
    if typed is not None and is_time(typed.type):
        return _time_cells(read_column(loaded, column, kept, None, "kept"))
    text = TextColumn(loaded, column, kept, options, "kept")
    codes = text.cells.codes
    if typed is not None and pa.types.is_time(typed.type):
        return _cells(_replaced(text.texts, _PLAIN_DECIMAL[0]), codes)
    if is_id or not text.has_values():
        return _cells(_without_nulls(text.texts), codes)
    if (numbers := plain_decimals(text)) is not None:
        return _cells(numbers, codes)
    if text.all_match(f"{_TRUE}|{_FALSE}"):
        return _cells(_replaced(text.values, (_TRUE, "true"), (_FALSE, "false")), codes)
    try:
        times = text.times() if text.all_match(_HAS_YEAR) else None
    except InvalidDateError:
        # Codes such as 12-34-56 only look like dates.
        times = None
    return _cells(_without_nulls(text.texts), codes) if times is None else _time_cells(times)


def customer_cells(cells: Cells) -> Cells:
    """A customer is text, like an id."""
    return _cells(_without_nulls(arrow_texts(without_point_zero(cells.texts))), cells.codes)


def plain_decimals(text: TextColumn) -> Any:
    """The column's distinct values with no exponent and no needless zero, or None if they are not all numbers."""
    marks = text.decimal_marks()
    if len(marks) == 2:
        raise InputError(
            f"{text.first_mismatch(WITHOUT_MARKS)} could have decimals or thousands. "
            "Pass --decimal-mark . or --decimal-mark , to say which mark comes before the decimals."
        )
    if not marks or not text.all_match(_SHORT_EXPONENT) or not text.all_match(r".*\d.*"):
        return None
    numbers = text.numbers(marks)
    if (has_exponent := numpy_flags(pc.match_substring(numbers, "e", ignore_case=True))).any():
        written = numpy_texts(numbers).take(np.flatnonzero(has_exponent)).tolist()
        expanded = arrow_texts(Texts.of([f"{Decimal(number):f}" for number in written]))
        numbers = pc.replace_with_mask(numbers, arrow_numbers(has_exponent), expanded)
    return _replaced(numbers, *_PLAIN_DECIMAL)


def _time_cells(times: I64) -> Cells:
    coded = arrow_numbers(times, times != NO_TIME).dictionary_encode()
    texts = coded.dictionary.cast(pa.timestamp("us")).cast(pa.large_string())
    texts = _replaced(texts, _PLAIN_DECIMAL[0], (" 00:00:00$", ""), (" ", "T"))
    with_empty = Texts.concatenate([numpy_texts(texts), Texts.of([""])])
    return _cells(arrow_texts(with_empty), numpy_numbers(coded.indices, np.int64, len(texts)).astype(np.uint32))


def _without_nulls(texts: Any) -> Any:
    is_null = numpy_flags(pc.is_in(texts, arrow_texts(Texts.of([*EXPORTED_NULLS, "NaN", "nan"]))))
    return texts.take(arrow_numbers(np.arange(len(texts)), ~is_null))


def _replaced(texts: Any, *replacements: tuple[str, str]) -> Any:
    for pattern, replacement in replacements:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _cells(texts: Any, codes: U32) -> Cells:
    vocabulary = parse.Vocabulary()
    return Cells(numpy_texts(texts).encode(vocabulary, codes), Texts.from_vocabulary(vocabulary))
