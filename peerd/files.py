"""Writes a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from peerd.errors import InputError


def check_writable(path: Path) -> None:
    """Refuses a path that cannot work, so that a command fails before its long part."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {path.parent}")


@contextmanager
def whole_file(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[BinaryIO]:
    """Opens a draft beside `path`, which replaces it once the block has ended well.

    A file that is replaced keeps its permissions, unless `mode` is narrower.
    """
    check_writable(Path(path))
    target = Path(path).resolve()
    if target.exists():
        mode &= target.stat().st_mode
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
