"""What all parts of a running daemon share."""

from collections.abc import Callable
from sqlite3 import Connection
from typing import TypeVar

from peerd.site.counters import Counters
from peerd.site.directory import Directory
from peerd.site.home import Home
from peerd.site.links import Links
from peerd.site.metrics import Metrics
from peerd.site.store.database import Database
from peerd.site.threads import in_thread

Value = TypeVar("Value")


class Premises:
    def __init__(self, home: Home) -> None:
        self.directory = Directory(home)
        self.name = self.directory.circle().own.name
        self.database = Database(home.store_path)
        self.database.keep_drafts_beside_it()
        self.counters = Counters()
        self.links = Links(self.directory)
        self.metrics = Metrics()

    async def read(self, read: Callable[[Connection], Value]) -> Value:
        """Reads the store in one transaction, off the event loop."""

        def in_transaction() -> Value:
            with self.database.reading() as connection:
                return read(connection)

        return await in_thread(in_transaction)
