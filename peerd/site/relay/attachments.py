"""A site with no address keeps a call open at each member that has one, and accepts the circuits announced there."""

import asyncio
import itertools

from peerd.errors import RoundError
from peerd.site.config.live import Membership
from peerd.site.identity.cards import Card
from peerd.site.relay.streams import CalledStream, LocalName, splice
from peerd.site.rpc.channels import Channels, RetryableError, UnknownRoundError
from peerd.site.runtime.logs import log
from peerd.wire.v1.relay_pb2 import Frame, Incoming

LONGEST_PAUSE_SECONDS = 2
_FIRST_PAUSE_SECONDS = 0.1
_BULK_ATTEMPTS = 3


class Attachments:
    def __init__(self, channels: Channels, server: LocalName) -> None:
        self._channels = channels
        self._server = server
        self._kept: dict[tuple[Card, Card], asyncio.Task[None]] = {}
        self._accepted: dict[asyncio.Task[None], str] = {}

    def follow(self, membership: Membership) -> None:
        own = membership.own
        relays = {} if own.address else {name: card for name, card in membership.members.items() if card.address}
        wanted = {(card, own) for card in relays.values()}
        for ends in self._kept.keys() - wanted:
            self._kept.pop(ends).cancel()
        for ends in wanted - self._kept.keys():
            self._kept[ends] = asyncio.create_task(self._keep(ends[0].name))
        for task, relay in self._accepted.items():
            if relay not in membership.members:
                task.cancel()

    def close(self) -> None:
        for task in (*self._kept.values(), *self._accepted):
            task.cancel()

    async def _keep(self, relay: str) -> None:
        pause, logged = _FIRST_PAUSE_SECONDS, ""
        while True:
            try:
                async with self._channels.using(relay, bulk=False) as channel:
                    async for reply in channel.method("/peerd.wire.v1.Relay/Attach", "unary_stream")(b""):
                        if (incoming := Incoming.FromString(reply)).ticket:
                            task = asyncio.create_task(self._accept(relay, incoming))
                            self._accepted[task] = relay
                            task.add_done_callback(self._accepted.pop)
                        else:
                            pause, logged = _FIRST_PAUSE_SECONDS, ""
                            log.info("attached", extra={"relay": relay})
            except RoundError as error:
                if error.cause != logged:
                    log.warning("not attached", extra={"relay": relay, "cause": error.cause})
                logged = error.cause
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _accept(self, relay: str, incoming: Incoming) -> None:
        """Tries for as long as the relay holds the ticket, since a caller has no deadline for bulk."""
        for attempt in itertools.count():
            # If no connection for bulk can be made, the other must do.
            bulk = incoming.bulk and attempt < _BULK_ATTEMPTS
            try:
                await self._carry(relay, incoming.ticket, bulk)
                return
            except UnknownRoundError:
                return
            except RetryableError:
                await asyncio.sleep(min(_FIRST_PAUSE_SECONDS * (attempt + 1), LONGEST_PAUSE_SECONDS))
            except (RoundError, OSError) as error:
                log.warning("circuit not accepted", extra={"relay": relay, "cause": str(error)})
                return

    async def _carry(self, relay: str, ticket: int, bulk: bool) -> None:
        async with self._channels.using(relay, bulk=bulk) as channel:
            call = channel.method("/peerd.wire.v1.Relay/Accept", "stream_stream")()
            try:
                await (far := CalledStream(call)).begin(Frame(ticket=ticket))
                async with self._server.connected() as near:
                    await splice(near, far)
            finally:
                call.cancel()
