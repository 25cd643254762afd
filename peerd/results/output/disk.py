"""Stops a long table before it fills the disk, which would harm other programs too."""

import os
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from peerd.errors import Code, LimitError
from peerd.wording import one_of

Piece = TypeVar("Piece")

_RESERVE_BYTES = 1 << 30


def _free_bytes(path: Path) -> int:
    disk = os.statvfs(path.resolve().parent)
    return disk.f_bavail * disk.f_frsize


def while_disk_has_space(
    path: Path, pieces: Generator[Piece, None, None], ways_to_shrink: list[str]
) -> Generator[Piece, None, None]:
    """A disk that is nearly full already still takes a small file."""
    reserve = min(_RESERVE_BYTES, _free_bytes(path) // 4)
    with closing(pieces):
        for piece in pieces:
            if _free_bytes(path) < reserve:
                advice = one_of([*ways_to_shrink, "use a larger disk"])
                raise LimitError(f"{path} would fill its disk. {advice}", code=Code.DISK_FULL)
            yield piece
