"""What all parts of a running daemon share."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from sqlite3 import Connection
from typing import Any, TypeVar

from peerd.errors import Code, InputError, PeerdError
from peerd.kernels.budget import Budget
from peerd.memory import limit_arenas, show_size
from peerd.records.rounds import round_name
from peerd.site.config.home import Home
from peerd.site.config.live import LiveConfig
from peerd.site.membership.spreading import Spreader
from peerd.site.policy import Policy
from peerd.site.rounds.cache import CounterCache
from peerd.site.rpc.channels import Channels
from peerd.site.rpc.peer_client import PeerClient
from peerd.site.runtime.logs import log
from peerd.site.runtime.metrics import Metrics
from peerd.site.runtime.threads import in_thread
from peerd.site.store import audit
from peerd.site.store.config_audit import record_config
from peerd.site.store.store import Store

Value = TypeVar("Value")

# A stored result is joined from its pieces, widened and packed again.
_RESULT_FACTOR = 7
_WITHOUT_FIGURES = {
    Code.STORE_DAMAGED: "its store is damaged.",
    Code.DISK_FULL: "its disk is full.",
    Code.OUT_OF_MEMORY: "it lacks the memory for this round. Raise the support, or pass a lower --max-len.",
}


class SiteContext:
    def __init__(self, home: Home, throwaway: bool = False) -> None:
        self.is_throwaway = throwaway
        self.home = home
        self.config = LiveConfig(home)
        self.name = self.config.membership().own.name
        limit_arenas(self.config.memory)
        self.budget = Budget(self.config.memory)
        self.store = Store(home.store_path)
        self.apply_memory_setting()
        self.database = self.store.database
        self.counters = CounterCache(self.budget)
        self.store.on_release.append(self.counters.release)
        self.channels = Channels(self.config)
        self.peers = PeerClient(self.channels)
        self.spreader = Spreader(home, self.config, self.store, self.peers, self.record_config)
        self.metrics = Metrics()
        self.calls: set[asyncio.Task[Any]] = set()
        """The tasks in which gRPC is answering a call."""
        self._recorded: object = None

    def policy(self) -> Policy:
        try:
            return self.config.settings().policy
        except InputError:
            raise PeerdError("its settings have mistakes. `peerd check` there lists them.", code=Code.POLICY) from None

    @property
    def is_restored(self) -> bool:
        return self.home.restored_path.exists()

    def check_confirmed(self) -> None:
        if self.is_restored:
            raise PeerdError(
                f"{self.name} was restored from a backup, and admits no analyst and joins no round until its operator "
                "confirms that. `peerd pending` there says how.",
                code=Code.POLICY,
            )

    def told_to_others(self, cause: str, code: Code) -> str:
        """Trouble with the store or the memory comes with sizes, which only an open site gives away."""
        if self.config.is_open or code not in _WITHOUT_FIGURES:
            return cause
        log.error("trouble", extra={"cause": cause})
        return f"{_WITHOUT_FIGURES[code]} Its log has the details."

    def record_read(self, round_id: int, by_whom: str) -> None:
        self.record_config()
        with self.database.writing(durable=False) as connection:
            audit.append(connection, "read", round_name(round_id), by_whom)
        if self.database.log_is_long():
            self.database.checkpoint()

    def record_config(self) -> None:
        """Called before trust or policy is relied on, so the audit log has each change ahead of its effects."""
        if (stamps := self.config.stamps()) != self._recorded:
            # A file with mistakes admits nothing.
            with suppress(InputError):
                record_config(self.home, self.database)
                self._recorded = stamps

    def apply_memory_setting(self) -> None:
        self.budget.size = self.config.memory
        self.store.memory_bytes = self.budget.usable

    @property
    def out_of_memory(self) -> str:
        """Why a round fails that outgrows the budget."""
        if self.is_throwaway:
            return "it ran out of memory. Raise the support, or pass a lower --max-len."
        return (
            f"the round needs more than its setting memory={show_size(self.budget.size)} allows. Raise the support, "
            "pass a lower --max-len, wait for its other rounds, or raise the setting there: `peerd set memory=SIZE`."
        )

    def make_room_for_result(self, stored_bytes: int) -> None:
        self.apply_memory_setting()
        if not self.budget.make_room(_RESULT_FACTOR * stored_bytes):
            raise PeerdError(
                f"reading this result needs more than the setting memory={show_size(self.budget.size)} of {self.name} "
                "allows. Wait for its rounds to end, or raise the setting: `peerd set memory=SIZE`.",
                code=Code.OUT_OF_MEMORY,
            )

    async def read(self, read: Callable[[Connection], Value]) -> Value:
        """Reads the store in one transaction, off the event loop."""

        def in_transaction() -> Value:
            with self.database.reading() as connection:
                return read(connection)

        return await in_thread(in_transaction)
