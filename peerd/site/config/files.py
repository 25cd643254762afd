"""Reads and replaces the small files in a site's folder."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from peerd.errors import InputError
from peerd.files import whole_file

PRIVATE = 0o600
PUBLIC = 0o644
STORE = "store.sqlite"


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
        give_to_owner(file.fileno(), path.resolve().parent)
        os.fsync(file.fileno())
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def owner_of(folder: Path) -> os.stat_result:
    """Whoever serves the site owns its store or, until there is one, its folder."""
    return (folder / STORE if (folder / STORE).exists() else folder).stat()


def give_to_owner(file: int | Path, folder: Path) -> None:
    """What root writes in a site's folder must stay usable by the account that serves it."""
    if os.geteuid() == 0 and (owner := owner_of(folder)).st_uid:
        # A container's root may lack the right, and `peerd check` then says what to do.
        with suppress(PermissionError):
            os.chown(file, owner.st_uid, owner.st_gid)


def create_private(path: Path) -> None:
    """An empty file, if there is none."""
    if not path.exists():
        with whole_file(path, PRIVATE) as file:
            give_to_owner(file.fileno(), path.resolve().parent)


def stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns
