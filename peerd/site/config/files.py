"""Reads and replaces the small files in a site's folder."""

import os
import tomllib
from pathlib import Path
from typing import Any

from peerd.errors import InputError
from peerd.files import whole_file

PRIVATE = 0o600
PUBLIC = 0o644


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def replace_file(path: Path, content: bytes, mode: int) -> None:
    """A reader sees the old file or the new one, also after a crash."""
    with whole_file(path, mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns
