"""Runs the store's upkeep in a daemon: at the start, after each ingest, and once a minute."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from peerd.errors import PeerdError
from peerd.site.context import SiteContext
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread
from peerd.site.store import retention
from peerd.site.store.merge import merge_small_segments

_INTERVAL_SECONDS = 60


class Maintenance:
    def __init__(self, site: SiteContext) -> None:
        self._site = site
        self._due = asyncio.Event()

    async def run(self) -> None:
        while True:
            self._due.clear()
            await in_thread(self._maintain)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), _INTERVAL_SECONDS)

    async def after_ingest(self, dataset: str) -> int:
        """Gives how many baskets were older than the site keeps. The rest is done in the background."""
        expired = await in_thread(partial(self._expire_baskets, dataset))
        self._due.set()
        return expired

    def _maintain(self) -> None:
        store = self._site.store
        with _logging_failure():
            store.sweep()
            store.database.scrub()
            self._site.record_config()
        with _logging_failure():
            if (days := self._site.config.settings().keep_rounds_days) and (
                count := retention.expire_rounds(store, days)
            ):
                log.info("expired", extra={"rounds": count})
        with _logging_failure():
            for name in store.names():
                self._expire_baskets(name)
                with _logging_failure():
                    merge_small_segments(store, name)
        store.database.checkpoint()

    def _expire_baskets(self, dataset: str) -> int:
        with _logging_failure():
            # While the settings have a mistake this raises, so a half-edited file deletes nothing.
            days = self._site.config.settings().keep_baskets_days
            if days and (count := retention.expire_baskets(self._site.store, dataset, days)):
                log.info("expired", extra={"dataset": dataset, "baskets": count})
                return count
        return 0


@contextmanager
def _logging_failure() -> Iterator[None]:
    try:
        yield
    except (PeerdError, OSError) as error:
        log.warning("maintenance failed", extra={"cause": str(error)})
