"""The table of input formats. A new format needs a module in this folder and a row in `FORMATS`.

The module is imported on first use, and defines a context manager that yields a `Table` or a `BasketFile`:

    open_file(source: InputStream, options: ReadOptions, on_progress: OnProgress | None)

A format with URL schemes defines `open_url` instead, which takes the URL as its first argument.
"""

import codecs
from importlib import import_module
from types import ModuleType
from typing import Literal, NamedTuple


class Format(NamedTuple):
    name: str
    """For a file format, the value of --input-format."""
    module: str
    kind: str
    """What messages call such a source."""
    suffixes: tuple[str, ...] = ()
    magic: tuple[bytes, ...] = ()
    """Leading bytes that identify the format, whatever the file's name."""
    text_starts: tuple[bytes, ...] = ()
    """Leading characters, after any whitespace, that suggest the format when the suffix is unknown."""
    schemes: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    """Fields of `ReadOptions` that are refused for a file whose format does not list them."""
    separator: Literal["whitespace", "comma", "tab"] | None = None
    """For delimited text, the separator that the format's name implies."""

    def load(self) -> ModuleType:
        return import_module(f"peerd.readers.formats.{self.module}")

    @property
    def is_delimited(self) -> bool:
        return self.module == PLAIN_TEXT.module


FORMATS = (
    Format("dat", "delimited", "a text file", suffixes=(".dat", ".txt"), separator="whitespace"),
    Format("csv", "delimited", "a text file", suffixes=(".csv",), separator="comma"),
    Format("tsv", "delimited", "a text file", suffixes=(".tsv", ".tab"), separator="tab"),
    Format("jsonl", "json_lines", "a JSON Lines file", suffixes=(".jsonl", ".ndjson"), text_starts=(b"{", b"[")),
    Format("parquet", "parquet", "a Parquet file", suffixes=(".parquet", ".pq"), magic=(b"PAR1\x15",)),
    Format(
        "excel",
        "excel",
        "a workbook",
        suffixes=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
        magic=(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
        options=("sheet",),
    ),
    Format("sqlite", "sqlite", "a database", magic=(b"SQLite format 3\0",), options=("sql",)),
    Format("postgresql", "postgresql", "a database", schemes=("postgresql", "postgres"), options=("sql",)),
)
PLAIN_TEXT = Format("text", "delimited", "a text file")
"""The fallback for a file that neither its name nor its content identifies."""
FILE_FORMATS = {row.name: row for row in FORMATS if not row.schemes}
URL_FORMATS = {scheme: row for row in FORMATS for scheme in row.schemes}


def format_of_suffix(suffix: str) -> Format | None:
    return next((row for row in FORMATS if suffix.lower() in row.suffixes), None)


def detect_format(suffix: str, start: bytes) -> Format:
    """Tries magic bytes, then the suffix, then the first characters of the text."""
    if found := next((row for row in FORMATS if start.startswith(row.magic)), None) or format_of_suffix(suffix):
        return found
    text = start.removeprefix(codecs.BOM_UTF8).lstrip()
    return next((row for row in FORMATS if text.startswith(row.text_starts)), PLAIN_TEXT)
