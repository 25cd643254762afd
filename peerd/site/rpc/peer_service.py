"""The Peer service: what this site answers to the other members."""

from functools import partial
from typing import NoReturn

import grpc

from peerd import limits
from peerd.errors import BadMessageError, PeerdError
from peerd.protocols.core.messages import Kind, Message
from peerd.site.context import SiteContext
from peerd.site.rounds.driver import Driver
from peerd.site.rounds.scheduler import Ended, Scheduler
from peerd.site.rpc.auth import Behaviour, Call, Role, Routes
from peerd.site.rpc.status import describe
from peerd.site.runtime.logs import log
from peerd.site.store import rounds
from peerd.wire.chunks import Joiner
from peerd.wire.failures import failure_of
from peerd.wire.v1.common_pb2 import Description, Failure, Traffic
from peerd.wire.v1.peer_pb2 import Abort, Invitation, Pulse, Receipt, RoundId

_EARLY_MESSAGE_SECONDS = 2
# The invitation may have been withdrawn, and then whoever asked for the round is kept waiting this long.
_EARLY_ABORT_SECONDS = 0.1


class PeerService:
    def __init__(self, site: SiteContext, scheduler: Scheduler) -> None:
        self._site = site
        self._scheduler = scheduler

    def routes(self) -> Routes:
        behaviours: dict[str, Behaviour] = {
            "StartRound": self.start_round,
            "AbortRound": self.abort_round,
            "CheckRound": self.check_round,
            "Describe": self.describe,
            "GetTraffic": self.get_traffic,
            **{kind.value: partial(self.take_message, kind) for kind in Kind},
        }
        return {name: (behaviour, {Role.MEMBER}) for name, behaviour in behaviours.items()}

    async def start_round(self, call: Call, invitation: Invitation) -> Receipt:
        try:
            joined = self._scheduler.join(invitation, call.caller)
        except PeerdError as error:
            log.warning("round refused", extra={"starter": call.caller, "cause": str(error)})
            return Receipt(failure=failure_of(error, self._site.name))
        if isinstance(joined, Driver):
            await joined.answered.wait()
        return Receipt(failure=joined.failure)

    async def abort_round(self, call: Call, abort: Abort) -> Receipt:
        found = await self._scheduler.expect(abort.round, call.caller, _EARLY_ABORT_SECONDS) or await _unknown(call)
        if isinstance(found, Driver):
            found.hear_failure(call.caller, abort.failure)
            # So whoever asked hears of the failure only once it is in every audit log.
            if call.caller == found.spec.starter:
                await self._scheduler.wound_down(abort.round)
        return Receipt()

    async def check_round(self, call: Call, request: RoundId) -> Pulse:
        return (self._scheduler.find(request.round, call.caller) or await _unknown(call)).pulse()

    async def describe(self, call: Call, _: object) -> Description:
        return await describe(self._site, self._scheduler, call.caller)

    async def get_traffic(self, call: Call, request: RoundId) -> Traffic:
        record = await self._site.read(lambda connection: rounds.find(connection, request.round))
        if record is None or call.caller not in record.sites:
            await _unknown(call)
        return record.traffic

    async def take_message(self, kind: Kind, call: Call, _: object) -> Receipt:
        first = await call.next_chunk()
        found = await self._scheduler.expect(first.round, call.caller, _EARLY_MESSAGE_SECONDS) or await _unknown(call)
        if isinstance(found, Ended):
            return Receipt(failure=found.failure)
        joiner = Joiner(limits.MAX_MESSAGE_BYTES)
        try:
            payload = joiner.add(first)
            while payload is None:
                payload = joiner.add(await call.next_chunk())
        except BadMessageError as error:
            found.fail(Failure(site=call.caller, cause=f"it sent a bad message ({error})"))
        else:
            found.receive(call.caller, Message(kind, first.step, payload))
        if kind is Kind.VERDICT and call.caller == found.spec.starter:
            await found.over.wait()
        return Receipt(failure=found.failure)


async def _unknown(call: Call) -> NoReturn:
    await call.context.abort(grpc.StatusCode.NOT_FOUND, "no such round")
