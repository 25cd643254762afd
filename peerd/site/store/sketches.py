"""The sketches by which `least_change` tells how many baskets differ between two rounds, whatever their order."""

from collections.abc import Sequence
from hashlib import blake2b
from sqlite3 import Connection

import numpy as np

from peerd.kernels.arrays import I64, U64
from peerd.kernels.fingerprints import hash_baskets
from peerd.mining.baskets import Baskets
from peerd.site.store.database import checksum, verified

_BUCKETS = 4096


def hash_names(names: Sequence[str]) -> U64:
    return np.frombuffer(b"".join([blake2b(name.encode(), digest_size=8).digest() for name in names]), "<u8")


def sketch(baskets: Baskets) -> I64:
    """How many baskets hash into each bucket, then the sum of all their hashes."""
    hashes = hash_baskets(baskets.rows.offsets, baskets.rows.values, hash_names(baskets.names)).view(np.int64)
    return np.append(np.bincount(hashes & (_BUCKETS - 1), minlength=_BUCKETS), hashes.sum())


def distance(one: I64, other: I64) -> int:
    """At most the number of baskets that only one of the two has, close to it while that is small, and 0 for none."""
    return max(int(np.abs(one[:-1] - other[:-1]).sum()), int(one[-1] != other[-1]))


def remembered(connection: Connection) -> list[I64]:
    rows = connection.execute("SELECT data, checksum FROM sketches")
    return [np.frombuffer(verified(data, expected, "a round's sketch"), "<i8") for data, expected in rows]


def remember(connection: Connection, sketched: I64) -> None:
    data = sketched.astype("<i8").tobytes()
    connection.execute("INSERT INTO sketches VALUES (?, ?)", (checksum(data), data))
