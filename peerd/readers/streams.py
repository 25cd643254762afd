"""Opens a file or standard input as plain bytes, and tells its format."""

import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from peerd.errors import InputError
from peerd.readers.formats.registry import FILE_FORMATS, Format, detect_format, format_of_suffix
from peerd.readers.summary import OnProgress
from peerd.wording import listed

STANDARD_INPUT = "-"
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_MODULE_OF_MARK = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma"}


@dataclass(frozen=True)
class Opened:
    stream: io.BufferedReader
    format: Format
    path: Path | None
    """Set when the stream is that file's own bytes, so that a library may open it again."""


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in PACKED_SUFFIXES else path


class _Watched(io.RawIOBase):
    """Reports how much of a file has been read."""

    def __init__(self, file: Any, size: int | None, on_progress: OnProgress) -> None:
        self._file, self._size, self._on_progress, self._done = file, size, on_progress, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._file.readinto(buffer)
        self._done += count
        self._on_progress(self._done, self._size)
        return count


class _Unpacked(io.RawIOBase):
    """Blames the file for whatever stops its decompressor."""

    def __init__(self, file: Any, failures: tuple[type[Exception], ...] = ()) -> None:
        self._file = file
        self._failures: tuple[type[Exception], ...] = (EOFError, OSError, zlib.error, *failures)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._file.readinto(buffer))
        except self._failures as failure:
            raise InputError(f"the compressed file is damaged or cut short: {failure}") from None


@contextmanager
def open_input(name: str, stated_format: str | None, on_progress: OnProgress | None) -> Iterator[Opened]:
    path = Path(name).expanduser()
    with ExitStack() as stack:
        file, size = (sys.stdin.buffer, None) if name == STANDARD_INPUT else _open_file(path, stack)
        if path.suffix.lower() == ".zip":
            stream, path = _only_member(file, stack, on_progress)
            size = None
        else:
            stream = io.BufferedReader(_Watched(file, size, on_progress or (lambda done, total: None)))
            if unpacked := _decompressor(stream, path):
                stream, size = io.BufferedReader(unpacked), None
        suffix = unpacked_name(path).suffix
        found = FILE_FORMATS[stated_format] if stated_format else detect_format(suffix, stream.peek(16))
        yield Opened(stream, found, None if size is None else path)


def _open_file(path: Path, stack: ExitStack) -> tuple[Any, int | None]:
    try:
        file = stack.enter_context(path.open("rb"))
    except (FileNotFoundError, ValueError):
        raise InputError("no such file") from None
    except IsADirectoryError:
        raise InputError("this is a folder. Name the files in it.") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    status = os.fstat(file.fileno())
    return file, status.st_size if stat.S_ISREG(status.st_mode) else None


def _decompressor(stream: io.BufferedReader, path: Path) -> _Unpacked | None:
    start = stream.peek(16)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return _Unpacked(pa.CompressedInputStream(stream, "zstd"), (pa.ArrowException,))
    name = next((module for mark, module in _MODULE_OF_MARK.items() if start.startswith(mark)), None)
    # Unlike the other marks, this one could begin a line of text.
    if start.startswith(b"BZh") and format_of_suffix(path.suffix) is None:
        name = "bz2"
    if name is None:
        return None
    module = import_module(name)
    return _Unpacked(module.open(stream), (module.LZMAError,) if name == "lzma" else ())


def _only_member(file: Any, stack: ExitStack, on_progress: OnProgress | None) -> tuple[io.BufferedReader, Path]:
    import zipfile

    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"the archive must hold one file, and holds [{listed([m.filename for m in members])}]")
        member = _Unpacked(archive.open(members[0]), (zipfile.BadZipFile,))
    except (zipfile.BadZipFile, RuntimeError) as failure:
        raise InputError(f"the archive cannot be opened: {failure}") from None
    watched = _Watched(member, members[0].file_size, on_progress) if on_progress else member
    return io.BufferedReader(watched), Path(members[0].filename)


class Recoded(io.RawIOBase):
    """Text in another encoding, as UTF-8."""

    def __init__(self, stream: io.BufferedReader, encoding: str) -> None:
        self._text, self._encoding, self._left = io.TextIOWrapper(stream, encoding, newline=""), encoding, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            ready = self._left or self._text.read(len(buffer)).encode()
        except UnicodeError as error:
            raise InputError(f"this is not {self._encoding} text ({error}). Check --encoding.") from None
        count = min(len(ready), len(buffer))
        buffer[:count], self._left = ready[:count], ready[count:]
        return count


@contextmanager
def as_file(opened: Opened) -> Iterator[Path]:
    """A file with the stream's bytes, for the formats that are not read from start to end."""
    if opened.path is not None:
        yield opened.path
        return
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="peerd-") as copy:
        shutil.copyfileobj(opened.stream, copy)
        copy.flush()
        yield Path(copy.name)


def as_utf8(stream: io.BufferedReader, encoding: str | None) -> io.BufferedReader:
    return stream if encoding is None else io.BufferedReader(Recoded(stream, encoding))
