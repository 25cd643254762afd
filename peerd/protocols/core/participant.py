"""All that one site brings to a round."""

import os
import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from peerd.errors import BadMessageError, bad_message_from
from peerd.mining.levelwise.counter import Counter
from peerd.mining.naming import column_key
from peerd.mining.query import Query
from peerd.protocols.coding.payload import Reader
from peerd.protocols.core.consent import Consent
from peerd.protocols.core.messages import Kind, Receive, Steps
from peerd.wording import shown

Value = TypeVar("Value")


@dataclass(frozen=True)
class Extent:
    """How far in time a site's data set reaches, whatever the query selects. Both are None if it has no times."""

    latest: int | None = None
    """The time of its last basket."""
    end: int | None = None
    """Until when it is known to be complete, which may be later."""


@dataclass(frozen=True)
class DeclaredGrain:
    """The column that a site's items came from: empty if that is unknown."""

    column: str = ""
    rolled_up: bool = False

    @property
    def digest(self) -> int:
        """31 bits for the column's name, then one for `rolled_up`. 0 if it is unknown."""
        return zlib.crc32(column_key(self.column).encode()) & ~1 | self.rolled_up if self.column else 0

    @staticmethod
    def roll_ups_between(digest: int, other: int) -> int:
        """How many of two grains are roll-ups, if both are known and their columns' names differ."""
        return digest % 2 + other % 2 if digest and other and digest // 2 != other // 2 else 0

    def __str__(self) -> str:
        if not self.column:
            return "items of no named column"
        return f"items {'rolled up to' if self.rolled_up else 'from the column'} {shown(self.column)}"


@dataclass(frozen=True)
class Participant:
    sites: Sequence[str]
    """The names of the round's sites, sorted. A site's number is its position here."""
    me: int
    starter: int
    query: Query
    counter: Counter
    """This site's baskets, with the query's selection applied."""
    snapshot: int = 0
    """Which state of the site's data set those baskets are."""
    admit: Callable[[int], None] = lambda min_count: None
    """Called, before any name or count is sent, with this site's threshold (the global one under `private`).

    The site's policy raises here to refuse the round.
    """
    random_bytes: Callable[[int], bytes] = os.urandom
    share: Callable[[Hashable, Callable[[], Any]], Any] = lambda label, work: work()
    """Runs the work given to `common`. Sites in one process pass a cache here."""
    least_group: int = 0
    """The floor that this site's policy wants of a private round, or 0."""
    consent: Consent = field(default_factory=Consent)
    lacks_listed_items: Callable[[], bool] = lambda: False
    """Under `private`: whether the question's product table is for other items than this site's."""
    extent: Extent = Extent()
    now: int | None = None
    """The time, at a site that is fed over time. Without it nobody is behind, as among throw-away sites."""
    grain: DeclaredGrain = DeclaredGrain()
    starter_grain: int = 0
    """The digest of the starter's grain, which comes with the invitation."""

    @property
    def declares_another_grain(self) -> bool:
        """Whether this site's grain differs from the starter's. If so, the sites' items must be compared."""
        differs = self.grain.digest != self.starter_grain
        return differs and self.counter.size > 0 and not self.query.allow_mixed_grains

    @property
    def everyone(self) -> range:
        return range(len(self.sites))

    @property
    def others(self) -> list[int]:
        return [site for site in self.everyone if site != self.me]

    def common(self, label: Hashable, work: Callable[[], Value]) -> Value:
        """`work()`, which must come out the same at every site: sites in one process then do it once.

        Every site asks for each label once in a round, and nobody changes the value afterwards.
        """
        return cast(Value, self.share(label, work))

    @contextmanager
    def blaming(self, sender: int) -> Iterator[None]:
        """A `BadMessageError` raised inside becomes a `RoundError` that names the sender."""
        try:
            yield
        except BadMessageError as error:
            raise bad_message_from(self.sites[sender], error) from None

    def read(self, sender: int, payload: bytes, read: Callable[[int, Reader], Value]) -> Value:
        """Decodes a payload with `read(sender, reader)`, which must use all of it."""
        with self.blaming(sender):
            reader = Reader(payload)
            value = read(sender, reader)
            reader.finish()
        return value

    def read_each(self, payloads: Mapping[int, bytes], read: Callable[[int, Reader], Value]) -> dict[int, Value]:
        return {sender: self.read(sender, payload, read) for sender, payload in payloads.items()}

    def receive(self, sender: int, kind: Kind, step: int, read: Callable[[int, Reader], Value]) -> Steps[Value]:
        """Waits for one site's message and decodes it."""
        payloads = yield Receive([sender], kind, step)
        return self.read(sender, payloads[sender], read)
