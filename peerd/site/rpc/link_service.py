"""The Link service: signs of life for whoever is connected, and whom this site reaches."""

import asyncio

from peerd.records.status import Probes
from peerd.site.context import SiteContext
from peerd.site.rpc.auth import Call, Role, Routes
from peerd.site.rpc.heartbeat import BEAT_SECONDS
from peerd.site.rpc.inbound import InboundLimits
from peerd.site.runtime.tasks import first_of
from peerd.wire.v1 import relay_pb2
from peerd.wire.v1.relay_pb2 import Beat


class LinkService:
    descriptor = relay_pb2.DESCRIPTOR.services_by_name["Link"]

    def __init__(self, site: SiteContext) -> None:
        self._site = site
        self._inbound = InboundLimits()

    def routes(self) -> Routes:
        return {
            "Heartbeat": (self.heartbeat, {Role.MEMBER, Role.ANALYST}),
            "Ping": (self.ping, {Role.MEMBER}),
            "Probe": (self.probe, {Role.MEMBER}),
        }

    async def heartbeat(self, call: Call, _: object) -> None:
        async def send() -> None:
            while True:
                await call.context.write(Beat())
                await asyncio.sleep(BEAT_SECONDS)
                await call.check_again()

        async def receive() -> None:
            while isinstance(await call.context.read(), Beat):
                pass

        with self._inbound.open_call(call.caller):
            await first_of(send(), receive())

    async def ping(self, call: Call, _: object) -> Beat:
        return Beat()

    async def probe(self, call: Call, _: object) -> Probes:
        from peerd.site.rpc.reach import probe

        with self._inbound.open_call(call.caller):
            return await probe(self._site)
