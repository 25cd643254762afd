"""A daemon's three parts in relaying, kept in step with its membership: relay, caller and target."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import grpc

from peerd.site.context import SiteContext
from peerd.site.identity import tls
from peerd.site.relay.attachments import Attachments
from peerd.site.relay.circuits import Circuit
from peerd.site.relay.service import RelayService
from peerd.site.relay.streams import LocalName
from peerd.site.rpc.auth import add_service
from peerd.site.rpc.heartbeat import SILENT_SECONDS

_LOOK_SECONDS = 0.2
_GRACE_SECONDS = 1


class Relaying:
    def __init__(
        self, site: SiteContext, server: grpc.aio.Server, new_server: Callable[[tls.Options], grpc.aio.Server]
    ) -> None:
        """Adds the Relay service to `server`. `new_server` makes one with the other services, for relayed calls."""
        self._site = site
        self._service = RelayService(site)
        add_service(server, site, self._service.descriptor, self._service.routes())
        self._new_server = new_server
        self._inner: grpc.aio.Server | None = None
        self._inner_name = LocalName()
        self._attachments = Attachments(site.channels, self._inner_name)
        site.channels.new_circuit = partial(Circuit, site, self._service)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        following = asyncio.create_task(self._follow())
        try:
            yield
        finally:
            following.cancel()
            if self._inner:
                await self._inner.stop(_GRACE_SECONDS)
            self._attachments.close()
            self._service.close()

    async def _follow(self) -> None:
        followed = None
        while True:
            if (membership := self._site.config.membership()) is not followed:
                followed = membership
                if not membership.own.address and not self._inner:
                    await self._serve_relayed_calls()
                self._service.recheck()
                self._attachments.follow(membership)
            await self._site.channels.prune_circuits(self._passed_over())
            await asyncio.sleep(_LOOK_SECONDS)

    async def _serve_relayed_calls(self) -> None:
        self._inner = self._new_server(tls.RELAYED_SERVER_OPTIONS)
        self._inner.add_secure_port(self._inner_name.target, tls.server_credentials(self._site.config.membership))
        await self._inner.start()

    def _passed_over(self) -> Callable[[str], bool]:
        """A relay that is no longer a member, or is silent while another is not."""
        members, silence = self._site.config.membership().members, self._site.channels.silence
        heard = {name for name, card in members.items() if card.address and silence(name) < SILENT_SECONDS}
        return lambda relay: relay not in members or (bool(heard) and relay not in {*heard, self._site.name})
