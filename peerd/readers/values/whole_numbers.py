"""Reads codes that were written as floats: pandas writes 17850 as 17850.0 once its column has an empty cell."""

import numpy as np

from peerd.kernels import parse, rows
from peerd.kernels.arrays import Flags
from peerd.mining.cells import Cells
from peerd.mining.rows import offsets_of
from peerd.mining.texts import Texts
from peerd.readers.table.findings import Findings
from peerd.readers.table.header import is_total
from peerd.readers.values.quantities import EXPORTED_NULLS

_NULLS = {*EXPORTED_NULLS, "NA", "NaN", "nan"}
# The diagnosis 250.0 is not 250, and version 2.0 may not be 2. Such codes have three digits at most.
_LONGEST_DOTTED_CODE = len("250.0")


def without_point_zero(texts: Texts) -> Texts:
    """Each whole number without its .0, and the other texts as they are."""
    if not (is_float := _ends_in_point_zero(texts)).any():
        return texts
    offsets = offsets_of(np.diff(texts.offsets) - 2 * (is_float & _is_whole(texts, is_float)))
    return Texts(offsets, rows.gather(texts.data, texts.offsets[:-1], offsets))


def whole_codes(cells: Cells, column: str, findings: Findings, are_items: bool) -> Cells:
    """The cells without .0, if the whole column holds whole numbers. Beside 401.9 or A1, 250.0 is a code of its own."""
    texts, is_float = cells.texts, _ends_in_point_zero(cells.texts)
    if not findings.any(("floats", column), is_float.any()):
        return cells
    is_whole, lengths = _is_whole(texts, is_float), np.diff(texts.offsets)
    others = (texts[int(code)] for code in np.flatnonzero(~is_whole & (lengths > 0)))
    has_text = any(text != column and text not in _NULLS and not is_total(text) for text in others)
    if findings.any(("not only whole numbers", column), has_text):
        return cells
    has_integers = findings.any(("integers", column), (is_whole & ~is_float).any())
    has_long_floats = findings.any(("long floats", column), (lengths[is_float] > _LONGEST_DOTTED_CODE).any())
    if are_items and has_integers and not has_long_floats:
        return cells
    if not has_integers:
        return Cells(cells.codes, without_point_zero(texts))
    vocabulary = parse.Vocabulary()
    return Cells(without_point_zero(texts).encode(vocabulary, cells.codes), Texts.from_vocabulary(vocabulary))


def _ends_in_point_zero(texts: Texts) -> Flags:
    found = np.diff(texts.offsets) > 2
    ends = texts.offsets[1:][found]
    found[found] = (texts.data[ends - 2] == ord(".")) & (texts.data[ends - 1] == ord("0"))
    return found


def _is_whole(texts: Texts, is_float: Flags) -> Flags:
    """Whether each text is an integer as programs print it, with no leading zero, apart from any .0."""
    starts, ends = texts.offsets[:-1], texts.offsets[1:] - 2 * is_float
    data = np.append(texts.data, np.zeros(2, np.uint8))
    starts = starts + (data[starts] == ord("-"))
    non_digits = np.flatnonzero((data < ord("0")) | (data > ord("9")))
    has_only_digits = (starts < ends) & (non_digits[np.searchsorted(non_digits, starts)] >= ends)
    return np.asarray(has_only_digits & ((data[starts] != ord("0")) | (ends - starts == 1)))
