"""Opens a file or standard input as a decompressed byte stream, and detects its format."""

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
from peerd.files import expand_home
from peerd.readers.formats.registry import FILE_FORMATS, Format, detect_format, format_of_suffix
from peerd.readers.summary import OnProgress
from peerd.wording import listed

STANDARD_INPUT = "-"
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_DECOMPRESSOR_MODULES = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "lzma"}


@dataclass(frozen=True)
class InputStream:
    stream: io.BufferedReader
    format: Format
    path: Path | None
    """Set when the stream is an uncompressed regular file, which a library may reopen by path."""


def without_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


class _ProgressReader(io.RawIOBase):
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


class _Decompressed(io.RawIOBase):
    """Wraps a decompressor, and turns its exceptions into an InputError."""

    def __init__(self, file: Any, failures: tuple[type[Exception], ...] = ()) -> None:
        self._file = file
        self._failures: tuple[type[Exception], ...] = (EOFError, OSError, zlib.error, *failures)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._file.readinto(buffer))
        except self._failures as failure:
            raise InputError(f"the compressed file is damaged or truncated: {failure}") from None


@contextmanager
def open_input(name: str, stated_format: str | None, on_progress: OnProgress | None) -> Iterator[InputStream]:
    path = expand_home(name)
    with ExitStack() as stack:
        file, size = (sys.stdin.buffer, None) if name == STANDARD_INPUT else _open_file(path, stack)
        if path.suffix.lower() == ".zip":
            stream, path = _only_member(file, stack, on_progress)
            size = None
        else:
            stream = io.BufferedReader(_ProgressReader(file, size, on_progress or (lambda done, total: None)))
            if decompressed := _decompressor(stream, path):
                stream, size = io.BufferedReader(decompressed), None
        suffix = without_compression_suffix(path).suffix
        found = FILE_FORMATS[stated_format] if stated_format else detect_format(suffix, stream.peek(16))
        yield InputStream(stream, found, None if size is None else path)


def _open_file(path: Path, stack: ExitStack) -> tuple[Any, int | None]:
    try:
        file = stack.enter_context(path.open("rb"))
    except (FileNotFoundError, ValueError):
        raise InputError("no such file") from None
    except IsADirectoryError:
        raise InputError("this is a folder, and one file is needed here") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    status = os.fstat(file.fileno())
    return file, status.st_size if stat.S_ISREG(status.st_mode) else None


def _decompressor(stream: io.BufferedReader, path: Path) -> _Decompressed | None:
    start = stream.peek(16)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return _Decompressed(pa.CompressedInputStream(stream, "zstd"), (pa.ArrowException,))
    name = next((module for magic, module in _DECOMPRESSOR_MODULES.items() if start.startswith(magic)), None)
    # Unlike the other magic bytes, these could begin a line of text.
    if start.startswith(b"BZh") and format_of_suffix(path.suffix) is None:
        name = "bz2"
    if name is None:
        return None
    module = import_module(name)
    return _Decompressed(module.open(stream), (module.LZMAError,) if name == "lzma" else ())


def _only_member(file: Any, stack: ExitStack, on_progress: OnProgress | None) -> tuple[io.BufferedReader, Path]:
    import zipfile

    try:
        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"the archive must hold one file, and holds [{listed([m.filename for m in members])}]")
        member = _Decompressed(archive.open(members[0]), (zipfile.BadZipFile,))
    except (zipfile.BadZipFile, RuntimeError) as failure:
        raise InputError(f"the archive cannot be opened: {failure}") from None
    reader = _ProgressReader(member, members[0].file_size, on_progress) if on_progress else member
    return io.BufferedReader(reader), Path(members[0].filename)


class _Transcoded(io.RawIOBase):
    """Transcodes text from another encoding to UTF-8."""

    def __init__(self, stream: io.BufferedReader, encoding: str) -> None:
        self._text, self._encoding, self._pending = io.TextIOWrapper(stream, encoding, newline=""), encoding, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            ready = self._pending or self._text.read(len(buffer)).encode()
        except UnicodeError as error:
            raise InputError(f"this is not {self._encoding} text ({error}). Check --encoding.") from None
        count = min(len(ready), len(buffer))
        buffer[:count], self._pending = ready[:count], ready[count:]
        return count


@contextmanager
def as_file(source: InputStream) -> Iterator[Path]:
    """A path with the stream's bytes, for formats that need random access. A pipe is copied to a temporary file."""
    if source.path is not None:
        yield source.path
        return
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="peerd-") as copy:
        shutil.copyfileobj(source.stream, copy)
        copy.flush()
        yield Path(copy.name)


def as_utf8(stream: io.BufferedReader, encoding: str | None) -> io.BufferedReader:
    return stream if encoding is None else io.BufferedReader(_Transcoded(stream, encoding))
