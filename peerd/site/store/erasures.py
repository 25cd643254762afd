"""What is left of an erased basket or customer: a keyed digest, which keeps it out of later ingests.

The key is in a file of its own, so the store alone lets nobody test a guess at who was erased.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection

import numpy as np

from peerd.errors import Code, PeerdError
from peerd.kernels.arrays import U64, Flags
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.mining.texts import Texts
from peerd.packing.messages import parse, serialize
from peerd.site.config.files import PRIVATE, replace_file
from peerd.site.store import hashes
from peerd.site.store.database import checksum, verified
from peerd.site.store.v1 import datasets_pb2

KEY_FILE = "erasure.key"
EVERY_DATASET = ""

_KEY_BYTES = 32


@dataclass(frozen=True)
class _Row:
    key_check: bytes = b""
    digests: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Erasures:
    key: bytes
    digests: U64
    """Ascending."""

    @staticmethod
    def none() -> "Erasures":
        """With a fresh key, which is saved with the first digest."""
        return Erasures(secrets.token_bytes(_KEY_BYTES), np.empty(0, np.uint64))

    @staticmethod
    def read(connection: Connection, folder: Path) -> "Erasures":
        data, expected = connection.execute("SELECT data, checksum FROM erasures").fetchone() or (None, None)
        row = parse(verified(data, expected, "the list of erasures"), datasets_pb2.Erasures, _Row)
        if not row.digests:
            return Erasures.none()
        key = (folder / KEY_FILE).read_bytes() if (folder / KEY_FILE).exists() else b""
        if _check_of(key) != row.key_check:
            raise PeerdError(
                f"{folder / KEY_FILE} is missing or damaged, so an ingest could bring back what was erased. "
                "Restore that file from a backup.",
                code=Code.STORE_DAMAGED,
            )
        return Erasures(key, np.array(row.digests, np.uint64))

    def write(self, connection: Connection, folder: Path, more: Sequence[U64] = ()) -> None:
        digests = np.unique(np.concatenate([self.digests, *more]))
        if len(digests) and not len(self.digests):
            replace_file(folder / KEY_FILE, self.key, PRIVATE)
        data = serialize(_Row(_check_of(self.key), digests.tolist()), datasets_pb2.Erasures)
        connection.execute("REPLACE INTO erasures VALUES (1, ?, ?)", (checksum(data), data))

    def __len__(self) -> int:
        return len(self.digests)

    def has(self, digests: U64) -> Flags:
        found: Flags = self.digests[np.searchsorted(self.digests, digests) % len(self)] == digests
        return found

    def marker(self, dataset: str, field: str) -> U64:
        """Says that some of a data set's "ids" or "customers" were erased, without naming the data set."""
        return self._digests("marker", dataset, Texts.of([field]), np.zeros(1, np.uint64))

    def of_customers(self, dataset: str, customers: Texts) -> U64:
        return self._digests("customer", dataset, customers, hashes.of_texts(customers, 1))

    def of_ids(self, dataset: str, ids: Texts) -> U64:
        return self._digests("id", dataset, ids, hashes.of_texts(ids, 1))

    def of_baskets(self, dataset: str, baskets: Baskets, items: U64) -> U64:
        """Where ids start again each day, one basket is known by its id with its time or, lacking one, its items."""
        assert baskets.ids is not None
        times = hashes.times_of(baskets)
        occasion = np.where(times == NO_TIME, items, times.view(np.uint64))
        return self._digests("basket", dataset, baskets.ids, hashes.of_texts(baskets.ids, 1) + occasion)

    def _digests(self, kind: str, dataset: str, texts: Texts, second: U64) -> U64:
        return hashes.keyed(self.key, f"{kind} {dataset}", hashes.of_texts(texts), second)


def _check_of(key: bytes) -> bytes:
    return hashes.sha256(key)[:8]
