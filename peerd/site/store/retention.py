"""Drops the baskets and rounds that are older than a site keeps."""

from dataclasses import replace

from peerd.errors import Code, PeerdError
from peerd.mining.window import DAY
from peerd.records.datasets import DropRequest
from peerd.site.store import catalog, space
from peerd.site.store.database import now
from peerd.site.store.drop import delete, drop, older_than
from peerd.site.store.store import Store
from peerd.wording import plain_time


def check_kept(since: int | None, days: int) -> None:
    """Refuses a window whose start this site has deleted, which the other sites would fill alone."""
    if days and since is not None and since < (start := _first_kept(days)):
        raise PeerdError(
            f"it keeps baskets only from {plain_time(start)} on. Ask with a later --since, or with --allow-behind.",
            code=Code.DATA_BEHIND,
        )


def _first_kept(days: int) -> int:
    return (now() // DAY - days) * DAY


def expire_baskets(store: Store, name: str, days: int) -> int:
    """Whole days go, so a day's baskets go together. One without a time is as old as its ingest."""
    before = _first_kept(days)
    with store.changing:
        snapshot, old_ingests = store.snapshot(name), []
        if snapshot.timeless:
            with store.database.reading() as connection:
                old_ingests = [
                    at for at, one in catalog.read_ingests(connection, snapshot).items() if one.stored < before
                ]
        if going := older_than(snapshot, before, old_ingests):
            space.use_reserve(store.folder)
        return delete(store, snapshot, going, f"older than keep_baskets_days={days}")


def expire_rounds(store: Store, days: int) -> int:
    request = DropRequest(rounds_before=now() - days * DAY)
    return drop(store, replace(request, dry_run=True)).rounds and drop(store, request).rounds
