"""Renames and labels items from a file of aliases and a product table."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.mining.naming import clean, column_key, name_of
from peerd.mining.renaming import with_names
from peerd.mining.roll_up import RollUp
from peerd.mining.texts import Texts, decoded
from peerd.readers.dispatch import open_source
from peerd.readers.formats.delimited import open_lines
from peerd.readers.items.names import clean_names
from peerd.readers.options import ReadOptions
from peerd.readers.sources import describe, is_path
from peerd.readers.streams import open_input
from peerd.readers.table.batches import Table
from peerd.readers.table.columns import load_columns
from peerd.readers.table.header import find_column
from peerd.readers.values.whole_numbers import without_point_zero
from peerd.wording import counted, listed, shown

_DECIMAL = re.compile(r"\d+\.\d+")


class Lookups:
    """Applies aliases and then the product table, which so needs only the canonical names, to a source's blocks."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._column = str(options.product_label if options.roll_up is None else options.roll_up)
        self._replaced: set[str] = set()
        self._occurring: dict[str, None] = {}
        self._known: dict[str, str] = {}

    @cached_property
    def _aliases(self) -> dict[str, str]:
        with _prefix_errors("--aliases", self._options.aliases):
            return _resolve_chains(_alias_pairs(self._options.aliases))

    @cached_property
    def _whole_aliases(self) -> dict[str, str]:
        pairs = _under_whole_keys(list(self._aliases.items()))
        return dict(zip((key for key, _ in pairs), _whole([name for _, name in pairs]), strict=True))

    @cached_property
    def _products(self) -> list[tuple[str, str]]:
        return [(key, value) for key, value in _product_pairs(self._options, self._column) if value]

    def apply(self, baskets: Baskets) -> Baskets:
        if self._options.aliases is not None:
            aliases = self._aliases
            if self._whole_aliases and not _has_decimals(baskets.names):
                aliases = aliases | self._whole_aliases
            self._replaced.update(aliases.keys() & baskets.names)
            baskets = _with_names(baskets, aliases)
        if self._options.products is None:
            return baskets
        occurring = dict.fromkeys(compress(baskets.names, baskets.item_counts().tolist()))
        self._occurring |= occurring
        with _prefix_errors("--products", self._options.products):
            self._known |= _unique([(key, value) for key, value in self._products if key in occurring])
        if self._options.roll_up is not None:
            return _with_names(baskets, self._known)
        return replace(baskets, labels={**baskets.labels, **self._known})

    def finish(self) -> tuple[list[str], list[str]]:
        """The notes and the warnings on all blocks."""
        options, column, notes, warnings = self._options, shown(self._column), [], []
        if options.aliases is not None:
            notes.append(f"{counted(len(self._replaced), 'spelling')} replaced by aliases")
        if self._occurring and not self._known:
            with _prefix_errors("--products", options.products):
                raise InputError(
                    f"it lists none of the items, such as {listed(list(self._occurring)[:3])}. Check --product-key."
                )
        if missing := sorted(self._occurring.keys() - self._known.keys()):
            warnings.append(
                f"the product table has no {column} for {counted(len(missing), 'item')}, "
                f"left under their own names: {listed(missing, 3)}"
            )
        if options.roll_up is not None:
            notes.append(f"{counted(len(self._known), 'item')} rolled up to {column}")
        return notes, warnings


def read_roll_up(options: ReadOptions) -> RollUp:
    """All of --products with --roll-up, for sites whose items are not known here."""
    column = str(options.roll_up)
    with _prefix_errors("--products", options.products):
        known = _unique([(key, value) for key, value in _product_pairs(options, column) if key and value])
        if not known:
            raise InputError(f"no item has a {shown(column)}. Check --product-key and --roll-up.")
        return RollUp.of(clean(column), dict(zip(known, clean_names(list(known.values())), strict=True)))


def read_labels(options: ReadOptions, items: Collection[str] | None = None) -> dict[str, str]:
    """The labels that --products with --product-label gives these items, or all that it lists."""
    with _prefix_errors("--products", options.products):
        pairs = _product_pairs(options, str(options.product_label))
        return _unique([(key, value) for key, value in pairs if key and value and (items is None or key in items)])


@contextmanager
def _prefix_errors(option: str, source: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{option} {describe(source)}: {error}") from None


def _with_names(baskets: Baskets, new_names: Mapping[str, str]) -> Baskets:
    used = [name for name in baskets.names if name in new_names]
    return with_names(baskets, dict(zip(used, clean_names([new_names[name] for name in used]), strict=True)))


def _alias_pairs(source: Any) -> list[tuple[str, str]]:
    if isinstance(source, Mapping):
        return [(clean(name_of(spelling)), clean(name_of(name))) for spelling, name in source.items()]
    if not is_path(source):
        raise InputError("aliases are a CSV file or a dict")
    with open_input(os.fsdecode(source), None, None) as file:
        if not file.format.is_delimited:
            raise InputError("aliases are a CSV file of two columns")
        lines, separator = open_lines(file, ReadOptions(layout="table"))
        pairs = []
        for row in lines.rows(separator):
            cells = [clean(decoded(field)) for field in row.fields]
            if any(cells) and (len(cells) < 2 or not all(cells[:2]) or any(cells[2:])):
                raise InputError(f"line {row.lines} must hold a spelling and then the name to use for it")
            pairs += [(cells[0], cells[1])] if any(cells) else []
        return pairs


def _resolve_chains(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Follows each chain of aliases to its end."""
    aliases = _unique([(spelling, name) for spelling, name in pairs if spelling != name])
    for spelling in aliases:
        chain = {spelling: None}
        name = aliases[spelling]
        while name in aliases:
            if name in chain:
                raise InputError(f"{listed(list(chain))} are aliases of each other. Choose one name.")
            chain[name] = None
            name = aliases[name]
        aliases.update(dict.fromkeys(chain, name))
    return aliases


def _unique(pairs: list[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise InputError(f"{shown(key)} is listed with both {shown(found[key])} and {shown(value)}")
    return found


def _has_decimals(names: Iterable[str]) -> bool:
    return any("." in name and _DECIMAL.fullmatch(name) for name in names)


def _whole(names: list[str]) -> list[str]:
    return without_point_zero(Texts.of(names)).tolist()


def _under_whole_keys(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The pairs whose key was written as a float, under the whole number that an item column reads it as."""
    if not (floats := [pair for pair in pairs if pair[0].endswith(".0")]):
        return []
    keys = {key for key, _ in pairs}
    if _has_decimals(key for key in keys if not key.endswith(".0")):
        return []
    whole = _whole([key for key, _ in floats])
    return [(key, value) for key, (_, value) in zip(whole, floats, strict=True) if key not in keys]


def _product_pairs(options: ReadOptions, column: str) -> list[tuple[str, str]]:
    with open_source(options.products, ReadOptions(site_column=column), None) as table:
        assert isinstance(table, Table)
        value = find_column(table.columns, column)
        key_name = options.product_key
        if key_name is None and column_key(str(options.item_column)) in map(column_key, table.columns):
            key_name = options.item_column
        key = 0 if key_name is None else find_column(table.columns, str(key_name))
        cells = load_columns(table, [key, value]).cells
    keys, values = (np.array(cells[c].normalised_texts().tolist(), object)[cells[c].codes] for c in (key, value))
    pairs = list(zip(keys.tolist(), values.tolist(), strict=True))
    return pairs + _under_whole_keys(pairs)
