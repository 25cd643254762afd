"""Writes a file so that it appears whole or not at all, and never over an input."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from peerd.errors import Code, InputError, PeerdError

_STANDARD_STREAMS = 3


def expand_home(path: str | os.PathLike[str]) -> Path:
    """As in a shell, ~name stays as it is if there is no such user. `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def check_writable(path: Path) -> None:
    """Refuses a path that cannot work, so that a command fails before its long part."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {path.parent}")


def check_not_an_input(option: str, path: Path, sources: Iterable[object]) -> None:
    inputs = [source for source in sources if isinstance(source, str | os.PathLike)]
    if any(_is_same_file(source, path) for source in inputs):
        raise InputError(f"{option} would overwrite the input {path}: choose another name")
    for source in inputs:
        if any(_is_same_file(source, folder) for folder in path.resolve().parents):
            raise InputError(
                f"{option} would write into the input folder {source}, and later be read as one of its parts: "
                "write it somewhere else"
            )


def _is_same_file(source: str | os.PathLike[str], path: Path) -> bool:
    """Compares the files themselves, so links and a redirected standard input (`-`) are caught too."""
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else expand_home(source).stat()
        return os.path.samestat(status, path.stat())
    except (OSError, ValueError):
        # The output may not exist yet, and a source may be a database's address.
        return False


def write_error(target: object, error: OSError) -> PeerdError:
    message = f"cannot write {target}: {error.strerror or error}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return PeerdError(f"{message}. Free some space, or write to another disk.", code=Code.DISK_FULL)
    return PeerdError(message)


@contextmanager
def writing(target: object) -> Iterator[None]:
    """Turns an `OSError`, which names no file or only a temporary one, into an error that names `target`."""
    try:
        yield
    except OSError as error:
        raise write_error(target, error) from error


@contextmanager
def whole_file(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """Opens a temporary file beside `path`, which replaces it if the block ends without an error.

    A file that is replaced keeps its permissions, unless `mode` is narrower.
    """
    with writing(path):
        check_writable(Path(path))
        target = Path(path).resolve()
        if target.exists():
            mode &= target.stat().st_mode
        temporary = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
        try:
            with open(temporary, "xb", opener=lambda name, flags: _above_streams(os.open(name, flags, mode))) as file:
                yield file
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def _above_streams(descriptor: int) -> int:
    """A file that took a closed standard stream's descriptor would receive whatever is written to that stream."""
    if descriptor >= _STANDARD_STREAMS:
        return descriptor
    try:
        return _above_streams(os.dup(descriptor))
    finally:
        os.close(descriptor)
