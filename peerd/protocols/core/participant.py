"""All that one site brings to a round."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from peerd.errors import BadMessageError, RoundError
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.protocols.coding.payload import Reader
from peerd.protocols.core.messages import Kind, Receive, Steps

Value = TypeVar("Value")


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
            raise RoundError(self.sites[sender], f"it sent a bad message ({error})", error.code) from None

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
