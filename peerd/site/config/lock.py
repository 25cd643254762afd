"""Whether a daemon serves a folder, and where. A backup has its site's key and port, so those cannot tell."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from peerd.errors import InputError, PeerdError
from peerd.files import writing
from peerd.site.config.files import PUBLIC, give_to_owner
from peerd.site.identity.addresses import Address

_FILE = ".serving"
# Always written whole and in place, so that a restart needs no room on a full disk.
_SIZE = 512
_RETRY_SECONDS = 0.01


@contextmanager
def locked(folder: Path) -> Iterator[Callable[[Address], None]]:
    """Keeps a second daemon out of the folder. Call what it gives with the address that is listened on."""
    descriptor = os.open(folder / _FILE, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, PUBLIC)

    def announce(address: Address | str) -> None:
        os.pwrite(descriptor, str(address).ljust(_SIZE).encode(), 0)

    try:
        give_to_owner(descriptor, folder)
        while not _lock(descriptor, fcntl.LOCK_EX):
            # A command that only looks holds a shared lock, for a moment.
            if not _lock(descriptor, fcntl.LOCK_SH):
                raise PeerdError(f"a daemon is running in {folder} already, and its port is in use")
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            time.sleep(_RETRY_SECONDS)
        with writing(folder / _FILE):
            announce("")
        yield announce
    finally:
        os.close(descriptor)


def served_at(folder: Path) -> Address | None:
    """None while no daemon listens for this folder."""
    with suppress(FileNotFoundError, InputError), (folder / _FILE).open() as file:
        if not _lock(file.fileno(), fcntl.LOCK_SH):
            return Address.read(file.read().strip(), _FILE)
    return None


def _lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
