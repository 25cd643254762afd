"""Recognises the part files that Spark, DuckDB and pyarrow write for one table, and lists them with their Hive columns.

Recognition goes by name where it can, since a Ray driver may not see the files.
"""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from peerd.errors import InputError
from peerd.files import expand_home
from peerd.mining.naming import clean
from peerd.readers.formats.registry import format_of_suffix
from peerd.readers.streams import without_compression_suffix
from peerd.wording import listed, shown

_UUID = "[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
# Spark, Hadoop, pyarrow and Dask; DuckDB; pandas and pyarrow's write_to_dataset; Hive and Polars.
_WRITERS_NAME = rf"(part[-.]([mr]-)?\d+([-_].*)?|data_(\d+|{_UUID})|{_UUID}(-\d+)?|0\d{{5}}_\d+|0\d{{7}})(\..*)?"
_PYARROW_NAME = r"part-\d{1,4}\..*"
_HIVE_FOLDER = "([^=]+)=(.*)"
_HIVE_NULLS = ("__HIVE_DEFAULT_PARTITION__", "NULL")
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata")
_NOT_DATA = (".crc", ".md", ".html", ".pdf", ".png", ".svg")
_LOGS = {
    "_delta_log": "a Delta table",
    "metadata/*.metadata.json": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "_spark_metadata": "the output of a Spark stream",
}


@dataclass(frozen=True)
class PartFiles:
    """Files and folders that hold one table."""

    root: str
    """The folder above any Hive folders."""
    paths: tuple[str, ...]
    share: int = 0
    shares: int = 1
    """With `share`, selects one of several disjoint sets of whole baskets."""

    @staticmethod
    def of_folder(folder: str) -> "PartFiles":
        return PartFiles(str(_above_hive_folders(Path(folder))), (folder,))


@dataclass(frozen=True)
class Part:
    path: Path
    name: str
    """Its path from the root."""
    size: int
    hive: dict[str, str]


def _above_hive_folders(folder: Path) -> Path:
    while re.fullmatch(_HIVE_FOLDER, folder.name):
        folder = folder.parent
    return folder


def _absolute(path: str | Path) -> Path:
    return Path(os.path.normpath(expand_home(path).absolute()))


def _has_writers_name(path: Path) -> bool:
    return bool(re.fullmatch(_WRITERS_NAME, path.name))


def _is_in_writers_series(path: Path, others: Collection[Path]) -> bool:
    """Writers count from 0. People count from 1, or by year, as in data_2024.csv."""
    first = path.with_name(re.sub(r"^(data_|part[-.])[1-9]\d*(?=\.|$)", r"\g<1>0", path.name)) if path.name else path
    return _has_writers_name(path) and (first in others or os.path.lexists(first))


def _has_marker(folder: Path) -> bool:
    return any(os.path.lexists(folder / marker) for marker in _MARKERS)


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or ("=" not in name and (name.startswith("_") or name.endswith(_NOT_DATA)))


def is_folder(path: str) -> bool:
    """False for a path that cannot be examined, which opening it then explains."""
    return os.path.isdir(expand_home(path))  # noqa: PTH112


def has_data_suffix(path: str | Path) -> bool:
    return format_of_suffix(without_compression_suffix(Path(path)).suffix) is not None


def _is_hive_folder(path: Path) -> bool:
    if not re.fullmatch(_HIVE_FOLDER, path.name):
        return False
    return is_folder(str(path)) if os.path.lexists(path) else not has_data_suffix(path)


def group_parts(paths: Sequence[str]) -> dict[str, PartFiles]:
    """For each of the paths that is a part of a table, that table."""
    by_root: dict[Path, list[str]] = {}
    for path in paths:
        by_root.setdefault(_above_hive_folders(_absolute(path).parent), []).append(path)
    tables = {root: members for root, siblings in by_root.items() if (members := _members(root, siblings))}
    unlabelled = [
        root
        for root, siblings in by_root.items()
        if any(_absolute(path).parent == root and re.fullmatch(_PYARROW_NAME, Path(path).name) for path in siblings)
        and not _has_marker(root)
    ]
    if len(unlabelled) > 1:
        raise InputError(
            f"the part files in {listed(list(map(str, unlabelled)), 2)} could be one table or several. "
            f"Name the folder {os.path.commonpath(unlabelled)} for one table, or those folders for a site each."
        )
    grouped: dict[str, PartFiles] = {}
    for members in tables.values():
        table = PartFiles(str(_above_hive_folders(Path(members[0]).parent)), tuple(members))
        grouped |= dict.fromkeys(members, table)
    return grouped


def _members(root: Path, siblings: list[str]) -> list[str]:
    """Those of the paths under one root that make up its table. A glob such as out/* also brings its markers."""
    paths = {name: _absolute(name) for name in siblings}
    folders = {name: path if _is_hive_folder(path) else path.parent for name, path in paths.items()}
    is_partitioned, has_marker = len(set(folders.values()) - {root}) > 1, _has_marker(root)
    given, parts, ignored = set(paths.values()), [], []
    for name, path in paths.items():
        if _is_ignored(path.name) and not has_data_suffix(path):
            ignored.append(name)
        elif (
            folders[name] == path
            or (is_partitioned and folders[name] != root)
            or ((has_marker or _is_in_writers_series(path, given)) and not is_folder(name))
        ):
            parts.append(name)
    is_table = len(parts) > 1 or any(folders[name] != root or ignored or has_marker for name in parts)
    return [*parts, *ignored] if is_table else []


def list_parts(source: PartFiles) -> list[Part]:
    root = _absolute(source.root)
    _check_finished(root)
    seen: set[Path] = set()
    try:
        named = map(_absolute, source.paths)
        files = [
            file
            for path in named
            if path == root or has_data_suffix(path) or not _is_ignored(path.name)
            for file in _walk(path, seen)
        ]
        parts = [Part(file, os.path.relpath(file, root), file.stat().st_size, _hive(file, root)) for file in files]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}") from None
    if not parts:
        raise InputError("this folder holds no part files")
    for folder in {part.path.parent for part in parts} - {root}:
        if (table := _above_hive_folders(folder)) != root:
            _check_finished(table)
            if _has_marker(table):
                raise InputError(f"{table} is a table of its own. Name such folders one by one, for a site each.")
    named_by_writer = [part for part in parts if _has_writers_name(part.path)]
    given = set(map(_absolute, source.paths))
    if named_by_writer and (strays := [p.name for p in parts if not _has_writers_name(p.path) and p.path not in given]):
        raise InputError(
            f"{listed(strays, 3)} is not named like the part {shown(named_by_writer[0].name)}. "
            "Move it out of the folder or, if it is a part, name it like the others."
        )
    return parts


def are_known_parts(source: PartFiles, parts: Sequence[Part]) -> bool:
    """Whether more than their common folder shows that the files are one table."""
    root = _absolute(source.root)
    is_partitioned = len({tuple(part.hive.values()) for part in parts}) > 1
    return is_partitioned or _has_marker(root) or _is_in_writers_series(parts[0].path, ())


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    if (real := Path(os.path.realpath(path))) in seen:
        raise InputError(f"{path} is reached twice, which would count its rows twice")
    seen.add(real)
    if not path.is_dir():
        yield path
        return
    for child in sorted(path.iterdir(), key=_in_numeric_order):
        if not _is_ignored(child.name):
            yield from _walk(child, seen)


def _in_numeric_order(path: Path) -> list[str]:
    return [text.zfill(20) if text.isdecimal() else text for text in re.split(r"(\d+)", path.name)]


def _hive(file: Path, root: Path) -> dict[str, str]:
    from urllib.parse import unquote

    matches = filter(
        None, (re.fullmatch(_HIVE_FOLDER, name) for name in Path(os.path.relpath(file.parent, root)).parts)
    )
    return {clean(unquote(match[1])): "" if match[2] in _HIVE_NULLS else clean(unquote(match[2])) for match in matches}


def _check_finished(root: Path) -> None:
    """Refuses a folder whose files are not simply its table."""
    for folder in (root, root.parent) if root.name == "data" else (root,):
        for pattern, kind in _LOGS.items():
            if any(folder.glob(pattern)):
                raise InputError(
                    f"this is {kind}, and only its log says which files hold its rows. "
                    "Export it to plain Parquet with the program that wrote it."
                )
    started = [path.name.replace("_started_", "_committed_") for path in root.glob("_started_*")]
    is_writing = os.path.lexists(root / "_temporary") and not os.path.lexists(root / "_SUCCESS")
    if is_writing or not all(os.path.lexists(root / name) for name in started):
        found = "_temporary and no _SUCCESS" if is_writing else "a _started file and no _committed one"
        raise InputError(f"its write has not finished: it has {found}. Wait for the job, or run it again.")
