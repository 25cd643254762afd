"""The part of the Control service with which an operator decides on what waits."""

from functools import partial

from peerd.records.approvals import ApprovalRequest, Decision
from peerd.site.consent import pending
from peerd.site.context import SiteContext
from peerd.site.rpc.auth import Call, Handler, Role, Routes
from peerd.site.runtime.threads import in_thread
from peerd.wire.chunks import chunks_of
from peerd.wire.codec import read_request
from peerd.wire.v1 import control_pb2


class ApprovalService:
    def __init__(self, site: SiteContext) -> None:
        self._site = site

    def routes(self) -> Routes:
        handlers: dict[str, Handler] = {
            "ListPending": self.list,
            "GetPendingProducts": self.products,
            "Decide": self.decide,
        }
        return {name: (handler, {Role.OPERATOR}) for name, handler in handlers.items()}

    async def list(self, call: Call, request: control_pb2.ListRequest) -> None:
        read_request(request, dict)
        for waiting in await in_thread(partial(pending.pending, self._site)):
            await call.context.write(waiting)

    async def products(self, call: Call, request: control_pb2.Decision) -> None:
        packed = await in_thread(partial(pending.products_of, self._site, read_request(request, Decision).id))
        for chunk in chunks_of(packed):
            await call.context.write(chunk)

    async def decide(self, call: Call, request: control_pb2.Decision) -> ApprovalRequest:
        return await in_thread(partial(pending.decide, self._site, read_request(request, Decision)))
