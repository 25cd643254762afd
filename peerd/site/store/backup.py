"""Copies a site as of one moment. It reads the files themselves, so the daemon may be running or not."""

import os
import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from peerd.errors import Code, InputError, PeerdError
from peerd.files import writing
from peerd.site.config.files import PUBLIC, create_private, give_to_owner, replace_file, sync_folder
from peerd.site.config.home import Home
from peerd.site.store import catalog, erasures, read_baskets
from peerd.site.store.check import damage_in, opened
from peerd.site.store.database import Database
from peerd.site.store.segment_files import make_folder
from peerd.site.store.segments import FOLDER

_RESTORED = "This is a backup. Once it is served, `peerd pending` says what to confirm.\n"


def back_up(home: Home, target: Path) -> None:
    """Makes `target` a site's folder. It appears whole and verified, or not at all."""
    home.site_card()
    if target.exists():
        raise InputError(f"{target} exists. Name a new folder: a backup never overwrites another.")
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = Home(tempfile.mkdtemp(dir=target.parent, prefix=f".{target.name}."))
        try:
            give_to_owner(draft.folder, home.folder)
            _copy_site(home, draft)
            draft.folder.rename(target)
            sync_folder(target.parent)
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)


def _copy_site(home: Home, copy: Home) -> None:
    if home.store_path.exists():
        _copy_store(home.store_path, copy.store_path)
    with home.editing():
        keys = (home.folder / module.KEY_FILE for module in (erasures, read_baskets))
        members = home.trusted_path, home.ledger_path, home.staged_key_path
        for path in (home.key_path, home.card_path, home.settings_path, *members, *keys):
            if path.exists():
                replace_file(copy.folder / path.name, path.read_bytes(), path.stat().st_mode & 0o777)
    replace_file(copy.restored_path, _RESTORED.encode(), PUBLIC)
    if home.store_path.exists() and (damage := damage_in(copy.store_path)):
        raise PeerdError(
            "\n  ".join(["no backup was made, because the store is damaged:", *damage]), code=Code.STORE_DAMAGED
        )


def _copy_store(source: Path, copy: Path) -> None:
    create_private(copy)
    with opened(source) as database:
        try:
            with database.connection() as connection:
                connection.execute("VACUUM INTO CAST(? AS TEXT)", (bytes(copy.absolute()),))
        except PeerdError as error:
            if error.code is not Code.DISK_FULL:
                raise
            raise PeerdError("no backup was made: the disk that it was to go to is full", code=error.code) from None
        _sync(copy)
        with closing(Database(copy)) as copied, copied.reading() as connection:
            names = catalog.segment_names(connection) if copied.format > 1 else []
        if names:
            make_folder(copy.parent / FOLDER)
        for name in filter(str.isalnum, names):
            # The check of the copy names a file that is missing.
            with suppress(FileNotFoundError):
                shutil.copy(source.parent / FOLDER / name, copy.parent / FOLDER)
                give_to_owner(copy.parent / FOLDER / name, copy.parent)
                _sync(copy.parent / FOLDER / name)
        if names:
            sync_folder(copy.parent / FOLDER)


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
