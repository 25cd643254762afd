"""The Members service: statements for the members, and joining for those who hold a token."""

from functools import partial

from peerd.packing.messages import from_message
from peerd.records.members import Application, News, Offer
from peerd.site.context import SiteContext
from peerd.site.membership.redeeming import redeem
from peerd.site.rpc.auth import Call, Role, Routes, certificate_of
from peerd.site.rpc.member_client import SERVICE
from peerd.site.runtime.threads import in_thread
from peerd.wire.codec import read_request
from peerd.wire.v1 import members_pb2


class MemberService:
    descriptor = SERVICE

    def __init__(self, site: SiteContext) -> None:
        self._site = site

    def routes(self) -> Routes:
        return {
            "Exchange": (self.exchange, {Role.MEMBER, Role.FORMER}),
            "Look": (partial(self.apply, False), {Role.INVITED}),
            "Join": (partial(self.apply, True), {Role.INVITED}),
        }

    async def exchange(self, call: Call, request: members_pb2.News) -> News:
        news = from_message(request, News)
        if call.role is Role.FORMER:
            return await self._site.spreader.answer_former(certificate_of(call.context).decode(), news)
        return await self._site.spreader.answer(call.caller, news)

    async def apply(self, joins: bool, call: Call, request: members_pb2.Application) -> Offer:
        # A backup has forgotten which tokens were used.
        self._site.check_confirmed()
        token, application = certificate_of(call.context).decode(), read_request(request, Application)
        return await in_thread(partial(redeem, self._site.home, token, application, joins))
