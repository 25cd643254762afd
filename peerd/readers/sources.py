"""Classifies sources, splits a list or mapping of them into sites, and names each."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.readers.part_files import PartFiles, group_parts, is_folder
from peerd.readers.streams import STANDARD_INPUT, without_compression_suffix

_URL = re.compile(r"([a-z][a-z0-9+]+)://(.*)", re.IGNORECASE | re.DOTALL)
_KEYWORDS = re.compile(r"(^|\s)(host|dbname|user|password)\s*=")


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(
        _URL.match(source) or (_KEYWORDS.search(source) and not os.path.lexists(source))
    )


def is_file_name(source: object) -> bool:
    """Whether it names a file or a folder, and not a database or standard input."""
    return is_path(source) and not is_url(source) and source != STANDARD_INPUT


def as_parts(source: Any) -> PartFiles | None:
    if is_file_name(source) and is_folder(name := os.fsdecode(source)):
        return PartFiles.of_folder(name)
    return source if isinstance(source, PartFiles) else None


def scheme_of(url: str) -> str:
    """A libpq connection string such as `host=db dbname=shop` has no scheme of its own."""
    match = _URL.match(url)
    return match[1].lower() if match else "postgresql"


def is_frame(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__") or hasattr(source, "iloc")


def is_matrix(source: object) -> bool:
    return getattr(source, "ndim", None) == 2 and not is_frame(source)


def describe(source: Any) -> str:
    """The source's name in messages. A database URL shows only its scheme, since the rest may be secret."""
    if isinstance(source, PartFiles):
        return source.paths[0] if len(source.paths) == 1 else source.root
    if is_url(source):
        return f"{scheme_of(source)} query"
    if is_path(source):
        return "standard input" if source == STANDARD_INPUT else os.fsdecode(source)
    return "data"


def inputs_of(given: Iterable[Any]) -> list[Any]:
    """The sources, with the part files of each table joined into one source."""
    given = list(given)
    tables = group_parts([os.fsdecode(source) for source in given if is_file_name(source)])
    inputs, seen = [], set()
    for source in given:
        table = tables.get(os.fsdecode(source)) if is_file_name(source) else None
        if table is None or id(table) not in seen:
            inputs.append(table or source)
        seen.add(id(table))
    return inputs


def paths_of(sources: Iterable[Any]) -> list[Any]:
    """The sources, with part files named one by one again."""
    return [path for source in sources for path in (source.paths if isinstance(source, PartFiles) else [source])]


def sources_of(data: Any) -> dict[str, Any]:
    """One source per site. Sites are named by a mapping's keys or by file stems, and are otherwise numbered."""
    if isinstance(data, Mapping):
        sources = {str(name): source for name, source in data.items()}
        if not sources or len(sources) < len(data):
            raise InputError("a mapping of sites needs at least one site, and a different name for each")
        return sources
    several = isinstance(data, list | tuple) and _holds_sources(data)
    given = list(data) if several else [data]
    files = Counter(os.path.realpath(source) for source in given if is_path(source) and not is_url(source))
    for path, times in files.items():
        if times > 1:
            raise InputError(f"{Path(path).name} is given twice, which would count its baskets twice")
    given = inputs_of(given)
    width = len(str(len(given)))
    names = [_stem(source) or f"site-{number:0{width}}" for number, source in enumerate(given, 1)]
    repeats = Counter(names)
    if len(repeats) < len(names):
        names = [
            f"{_named_path(source).resolve().parent.name}-{name}" if repeats[name] > 1 and _stem(source) else name
            for name, source in zip(names, given, strict=True)
        ]
    if len(set(names)) < len(names):
        names = [f"{number:0{width}}-{name}" for number, name in enumerate(names, 1)]
    return dict(zip(names, given, strict=True))


def _holds_sources(data: list[Any] | tuple[Any, ...]) -> bool:
    first = next((element for element in data if not isinstance(element, list | tuple) or element), None)
    if isinstance(first, list | tuple):
        return isinstance(first[0], list | set | frozenset) or (isinstance(first, list) and isinstance(first[0], tuple))
    if getattr(first, "ndim", None) == 1:
        return False
    return is_path(first) or is_frame(first) or is_matrix(first) or isinstance(first, Baskets | PartFiles)


def _named_path(source: Any) -> Path:
    return Path(source.root if isinstance(source, PartFiles) else source)


def _stem(source: Any) -> str | None:
    if isinstance(source, PartFiles):
        return _named_path(source).absolute().stem or None
    if not is_path(source) or is_url(source) or not Path(source).name:
        return None
    return "stdin" if source == STANDARD_INPUT else without_compression_suffix(Path(source)).stem
