"""Keeps a way out of a full disk: dropping baskets needs a little room itself, so some is held in reserve."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from peerd.errors import Code, PeerdError
from peerd.site.config.files import create_private

WAY_OUT = (
    "Nothing stored is lost. Make room, drop baskets with `peerd drop --before`, `--ingest` or `--dataset`, "
    "or `peerd backup` the site to a larger disk and serve it there."
)

_RESERVE = ".reserve"
_SPARE_BYTES = 1 << 19
# Room to write a segment anew, besides the catalogue's changes.
_LARGEST_SEGMENT_BYTES = 64 << 20


def has_room(folder: Path, size: int) -> bool:
    return shutil.disk_usage(folder).free >= size + _SPARE_BYTES


def check_room(folder: Path, size: int) -> None:
    if not has_room(folder, size):
        raise PeerdError(
            f"the store's disk is full: this needs {(size + _SPARE_BYTES) / 1e6:,.1f} MB and "
            f"{shutil.disk_usage(folder).free / 1e6:,.1f} MB are free. {WAY_OUT}",
            code=Code.DISK_FULL,
        )


def keep_reserve(folder: Path, segment_bytes: int) -> None:
    """As far as there is room for it."""
    path, size = folder / _RESERVE, 3 * _SPARE_BYTES + min(segment_bytes, _LARGEST_SEGMENT_BYTES)
    with suppress(OSError, PeerdError):
        missing = size - (path.stat().st_size if path.exists() else 0)
        if missing > 0 and has_room(folder, missing):
            create_private(path)
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
                # Random, or a file system that compresses would set nothing aside.
                file.write(os.urandom(min(missing, _SPARE_BYTES)) * (missing // _SPARE_BYTES + 1))


def is_nearly_full(folder: Path) -> bool:
    return not has_room(folder, _LARGEST_SEGMENT_BYTES)


def use_reserve(folder: Path) -> None:
    """Gives the reserve up if the disk is nearly full."""
    if is_nearly_full(folder):
        (folder / _RESERVE).unlink(missing_ok=True)
