"""Reads the value column as exact integers, in units of 1 / AMOUNT_SCALE."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peerd.errors import InputError
from peerd.kernels.arrays import I64, Flags
from peerd.limits import MAX_AMOUNT
from peerd.mining.baskets import AMOUNT_SCALE
from peerd.readers.options import ReadOptions
from peerd.readers.table.columns import LoadedColumns
from peerd.readers.values.arrow import numpy_flags, numpy_numbers
from peerd.readers.values.attributes import plain_decimals
from peerd.readers.values.inference import DECIMAL, GROUPED, TextColumn

_DECIMALS = len(str(AMOUNT_SCALE)) - 1
# Accounts also write -3 as (3), as 3- or with a true minus sign.
_NEGATIVE = r"^(?:\((.+)\)|(.+)-|−(.+))$"
_TOO_LARGE = f"is too large: a value must be under {MAX_AMOUNT:,}. Check --value-column."
# Below this, scaling a float and rounding it gives the same integer as its decimal text does.
_EXACT_FLOATS = 10**9


def read_amounts(loaded: LoadedColumns, column: int, kept: Flags, options: ReadOptions) -> I64:
    """An amount for each kept row. A missing one is 0, and further decimals are rounded half away from zero."""
    typed = loaded.typed.get(column)
    if typed is not None and (pa.types.is_integer(typed.type) or pa.types.is_float64(typed.type)):
        numbers = numpy_numbers(typed, np.float64)[kept]
        numbers[np.isnan(numbers)] = 0
        if np.abs(numbers).max(initial=0) < _EXACT_FLOATS:
            return np.asarray(numbers * AMOUNT_SCALE + np.copysign(0.5, numbers)).astype(np.int64)
    text = TextColumn(loaded, column, kept, options, "value")
    text.texts = pc.replace_substring_regex(text.texts, _NEGATIVE, r"-\1\2\3")
    if (decimals := plain_decimals(text)) is None:
        raise _not_a_number(text, options)
    if (too_large := np.abs(numpy_numbers(decimals, np.float64)) >= MAX_AMOUNT).any():
        raise InputError(f"{text.describe(too_large)} {_TOO_LARGE}")
    whole = numpy_numbers(pc.replace_substring_regex(decimals, r"^-|\..*", ""), np.int64)
    digits = pc.utf8_rpad(pc.replace_substring_regex(decimals, r"^[^.]*\.?", ""), _DECIMALS + 1, "0")
    fraction = (numpy_numbers(pc.utf8_slice_codeunits(digits, 0, _DECIMALS + 1), np.int64) + 5) // 10
    signs = np.where(numpy_flags(pc.starts_with(decimals, "-")), -1, 1)
    return np.asarray((signs * (whole * AMOUNT_SCALE + fraction))[text.cells.codes])


def _not_a_number(text: TextColumn, options: ReadOptions) -> InputError:
    with_mark = {".": f"{DECIMAL}|{GROUPED['.']}", ",": GROUPED[","]}
    if cell := text.first_mismatch("|".join(with_mark[mark] for mark in options.decimal_mark or with_mark)):
        return InputError(f"{cell} is not a number such as 12.50. Correct it, or leave such rows out with --where.")
    cells = filter(None, map(text.first_mismatch, with_mark.values()))
    return InputError(f"the values are not all written in one way: see {', and '.join(cells) or 'their exponents'}")
