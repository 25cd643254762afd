"""A condition on the baskets' kept columns. It is data, so a site can apply another's without running its SQL."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from re import fullmatch

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import Flags
from peerd.kernels.parallel import checkpoint
from peerd.mining.baskets import Baskets
from peerd.mining.comparing import ComparedColumn, number_of
from peerd.mining.naming import clean, column_key
from peerd.wording import shown

# Protobuf parses messages nested up to 100 deep, and a condition travels inside others.
MAX_DEPTH = 32
MAX_OPERATORS = 1_000
MAX_VALUES = 10_000
MAX_CHARACTERS = 250_000

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
_VALUE_COUNTS = dict.fromkeys(COMPARISONS, (1, 1)) | {"in": (1, np.inf), "between": (2, 2), "is null": (0, 0)}
_OPERAND_COUNTS = {"not": (1, 1), "and": (2, np.inf), "or": (2, np.inf)}
_KEYWORDS = "all and between case desc end false from group in is like not null or order select table to true when"


@dataclass(frozen=True)
class Literal:
    text: str = ""
    is_number: bool = False

    def __str__(self) -> str:
        return self.text if self.is_number else _quoted(self.text, "'")


@dataclass(frozen=True)
class Condition:
    """A test of `column` against `values`, or "and", "or" or "not" of `operands`."""

    operator: str = ""
    column: str = ""
    values: Sequence[Literal] = ()
    operands: Sequence["Condition"] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(self.values))
        object.__setattr__(self, "operands", tuple(self.operands))

    def check(self) -> None:
        """Refuses a condition that is malformed or past the limits."""
        nodes = list(self._nodes())
        values = [value for node in nodes for value in node.values]
        characters = sum(len(node.column) for node in nodes) + sum(len(value.text) for value in values)
        for count, most, what in (
            (len(nodes), MAX_OPERATORS, "operators"),
            (len(values), MAX_VALUES, "values"),
            (characters, MAX_CHARACTERS, "characters"),
        ):
            if count > most:
                raise InputError(f"--where has {count:,} {what}, and a mesh takes at most {most:,}. Shorten it.")
        for node in nodes:
            if not node._is_well_formed():
                raise InputError(f"--where has an unknown or malformed operator, {shown(node.operator)}")
        for value in values:
            if value.is_number and number_of(value.text) is None:
                raise InputError(f"--where has {shown(value.text)} in place of a number")

    def _nodes(self, depth: int = 1) -> Iterator["Condition"]:
        check_depth(depth)
        yield self
        for operand in self.operands:
            yield from operand._nodes(depth + 1)

    def _is_well_formed(self) -> bool:
        if self.operator in _OPERAND_COUNTS:
            fewest, most = _OPERAND_COUNTS[self.operator]
            return fewest <= len(self.operands) <= most and not self.column and not self.values
        fewest, most = _VALUE_COUNTS.get(self.operator, (1, 0))
        return fewest <= len(self.values) <= most and bool(self.column) and not self.operands

    @property
    def columns(self) -> tuple[str, ...]:
        """As the condition spells them. `kept_column` finds each among a data set's."""
        return tuple(dict.fromkeys(node.column for node in self._nodes() if node.column))

    def __str__(self) -> str:
        if self.operator == "not":
            inner = self.operands[0]
            return inner._test_text("NOT ") if inner.operator in ("in", "between", "is null") else f"NOT ({inner})"
        if self.operands:
            texts = (f"({part})" if part.operator in ("and", "or") else str(part) for part in self.operands)
            return f" {self.operator.upper()} ".join(texts)
        return self._test_text()

    def _test_text(self, negation: str = "") -> str:
        is_plain = fullmatch(r"[A-Za-z_]\w*", self.column) and self.column.lower() not in _KEYWORDS.split()
        column, values = self.column if is_plain else _quoted(self.column, '"'), list(map(str, self.values))
        match self.operator:
            case "in":
                return f"{column} {negation}IN ({', '.join(values)})"
            case "between":
                return f"{column} {negation}BETWEEN {' AND '.join(values)}"
            case "is null":
                return f"{column} IS {negation}NULL"
        return f"{column} {self.operator} {values[0]}"

    def select(self, baskets: Baskets) -> Baskets:
        if not len(baskets):
            return baskets
        met = self.matches(baskets)
        return baskets if met.all() else baskets.take(np.flatnonzero(met))

    def matches(self, baskets: Baskets) -> Flags:
        """Whether the condition is true of each basket."""
        kept = baskets.columns
        return self._truth({name: ComparedColumn(name, kept[kept_column(name, kept)]) for name in self.columns})[0]

    def _truth(self, columns: Mapping[str, ComparedColumn]) -> tuple[Flags, Flags]:
        """Where it is true, and where it is false. As in SQL, a comparison with an empty cell is neither."""
        checkpoint()
        truths = (operand._truth(columns) for operand in self.operands)
        match self.operator:
            case "not":
                return next(truths)[::-1]
            case "and":
                return reduce(lambda left, right: (left[0] & right[0], left[1] | right[1]), truths)
            case "or":
                return reduce(lambda left, right: (left[0] | right[0], left[1] & right[1]), truths)
        column = columns[self.column]
        if self.operator == "is null":
            return ~column.filled, column.filled
        if self.operator == "between":
            met = _compare(column, ">=", self.values[:1]) & _compare(column, "<=", self.values[1:])
        else:
            met = _compare(column, "=" if self.operator in ("in", "<>") else self.operator, self.values)
        unmet = column.filled & ~met
        return (unmet, met) if self.operator == "<>" else (met, unmet)


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"--where nests AND, OR and NOT more than {MAX_DEPTH} deep. Simplify it.")


def kept_column(name: str, kept: Collection[str]) -> str:
    """The kept column that `name` means, whatever its case and blanks. Errors reach other sites, so they list none."""
    matches = (
        [clean(name)] if clean(name) in kept else [other for other in kept if column_key(other) == column_key(name)]
    )
    if len(matches) > 1:
        raise InputError(f"--where cannot tell apart the kept columns named {shown(name)}. Spell it exactly.")
    if not matches:
        raise InputError(
            f"--where needs the column {shown(name)}, which was not kept for all the baskets. "
            f"Ingest them again with --keep-column {shown(name)}, or leave it out of --where."
        )
    return matches[0]


def _compare(column: ComparedColumn, operator: str, values: Sequence[Literal]) -> Flags:
    numbers = [value.text for value in values if value.is_number]
    return column.compare(operator, numbers, [value.text for value in values if not value.is_number])


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote
