"""How to read an input: one field per command-line option."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from peerd.errors import InputError
from peerd.readers.formats.registry import FILE_FORMATS
from peerd.wording import flag

LAYOUTS = ("baskets", "long", "wide", "table")
DATE_ORDERS = ("dmy", "mdy", "ymd")
LONG_LAYOUT_FIELDS = ("quantity_column", "label_column", "value_column")
DECIMAL_MARKS = (".", ",")
INGEST_FIELDS = ("keep_column", "customer_column", "value_column", "decimal_mark", "keep_ids", "ids_restart")
"""The fields of `ReadOptions` for what a site stores beside the items."""
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    layout: str | None = None
    basket_column: str | Sequence[str] | None = ()
    item_column: str | None = None
    quantity_column: str | None = None
    label_column: str | None = None
    time_column: str | Sequence[str] | None = ()
    """One column, or a date and a time of day."""
    site_column: str | None = None
    where: str | None = None
    input_format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    """Whether a basket file's first line is a header. If this is None, a likely title or header is refused."""
    skip_lines: int = 0
    sheet: str | int | None = None
    sql: str | None = None
    date_order: str | None = None
    long_baskets: bool = False
    """Whether a basket's rows are meant to lie days apart."""
    products: Any = None
    product_key: str | None = None
    product_label: str | None = None
    roll_up: str | None = None
    aliases: Any = None
    item_names: Sequence[object] | None = None
    """The names of a matrix's columns. Python only."""
    keep_column: str | Sequence[str] | None = ()
    customer_column: str | None = None
    value_column: str | None = None
    decimal_mark: str | None = None
    keep_ids: bool = False
    """Whether the baskets get their ids. This is no option: `ingest` sets it."""
    ids_restart: bool = False
    """Whether ids are known to be used anew, so that rows far apart in time are no one basket. Also from `ingest`."""

    def __post_init__(self) -> None:
        for field, choices in ("layout", LAYOUTS), ("input_format", FILE_FORMATS), ("date_order", DATE_ORDERS):
            if getattr(self, field) not in (None, *choices):
                raise InputError(f"{flag(field)} is one of {', '.join(choices)}, not {getattr(self, field)!r}")
        if self.decimal_mark not in (None, *DECIMAL_MARKS):
            raise InputError(f"--decimal-mark is '.' or ',', not {self.decimal_mark!r}")
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(str(self.separator).lower(), self.separator)
            if (
                not isinstance(separator, str)
                or len(separator) != 1
                or not separator.isascii()
                or separator in '"\r\n\0'
            ):
                raise InputError(f"--separator is one ASCII character, such as ';', or 'tab', not {separator!r}")
            object.__setattr__(self, "separator", separator)
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except LookupError:
                raise InputError(f"--encoding {self.encoding} is unknown. Try utf-8, utf-16 or cp1252.") from None
        if not isinstance(self.skip_lines, int | Integral) or self.skip_lines < 0:
            raise InputError(f"--skip-lines must be a whole number, 0 or more, not {self.skip_lines!r}")
        # To pandas, header=0 means that the first line is a header.
        if not isinstance(self.header, bool | None):
            raise InputError(f"--header is True or False, not {self.header!r}")
        if len(self.time_columns) > 2:
            raise InputError("--time-column names one column, or two: a date and a time of day")
        self._check_layout()
        self._check_products()

    def _check_layout(self) -> None:
        if self.item_column is not None and self.basket_columns and self.layout not in (None, "long"):
            raise InputError(f"--basket-column with --item-column means --layout long, not {self.layout}")
        if self.layout == "long" and (self.item_column is None or not self.basket_columns):
            raise InputError("--layout long needs --basket-column and --item-column")
        if self.item_column is not None and self.layout in ("wide", "table"):
            raise InputError(f"--layout {self.layout} takes no --item-column: every column holds items")
        for field in LONG_LAYOUT_FIELDS:
            if getattr(self, field) is not None and self.stated_layout != "long":
                raise InputError(f"{flag(field)} needs one row per item: pass --basket-column and --item-column too")

    def _check_products(self) -> None:
        for field in "product_key", "product_label", "roll_up":
            if getattr(self, field) is not None and self.products is None:
                raise InputError(f"{flag(field)} names a column of the product table: pass --products FILE too")
        if self.products is not None and (self.product_label is None) == (self.roll_up is None):
            raise InputError("--products needs one of --product-label COLUMN and --roll-up COLUMN")

    @property
    def basket_columns(self) -> tuple[str, ...]:
        return _as_tuple(self.basket_column)

    @property
    def time_columns(self) -> tuple[str, ...]:
        return _as_tuple(self.time_column)

    @property
    def keep_columns(self) -> tuple[str, ...]:
        return _as_tuple(self.keep_column)

    @property
    def stated_layout(self) -> str | None:
        return "long" if self.item_column is not None and self.basket_columns else self.layout

    @property
    def named_columns(self) -> list[str]:
        single = self.item_column, self.quantity_column, self.label_column, self.site_column
        given = (str(name) for name in (*single, self.customer_column, self.value_column) if name is not None)
        return [*self.basket_columns, *self.time_columns, *given, *self.keep_columns]

    @property
    def needs_columns(self) -> bool:
        return bool(self.named_columns or self.where or self.layout not in (None, "baskets"))


def _as_tuple(names: str | Sequence[str] | None) -> tuple[str, ...]:
    if names is None:
        return ()
    return (str(names),) if isinstance(names, str | int) else tuple(map(str, names))
