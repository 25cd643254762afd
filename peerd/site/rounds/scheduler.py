"""The rounds at this site: those queued here, those running, and how the latest ones ended."""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from peerd.errors import Code, InputError, LimitError, PeerdError
from peerd.memory import release_memory
from peerd.records.question import Question
from peerd.records.rounds import Failure, Invitation, RoundState, round_name
from peerd.records.status import RunningRound
from peerd.site import limits
from peerd.site.context import SiteContext
from peerd.site.rounds.driver import Driver, OnProgress
from peerd.site.rounds.spec import RoundSpec
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread
from peerd.wire.codec import WIRE_VERSION, invitation_bytes

_ENDED_KEPT = 256
_WIND_DOWN_SECONDS = 3
_JOINING = "has not finished joining, and takes no part in rounds yet."


@dataclass(frozen=True)
class Ended:
    """Enough to answer a late or repeated call."""

    sites: Sequence[str]
    failure: Failure | None

    def state(self) -> RoundState:
        return RoundState(self.failure)


class Scheduler:
    def __init__(self, site: SiteContext) -> None:
        self._site = site
        self._running: dict[int, Driver] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._ended: OrderedDict[int, Ended] = OrderedDict()
        self._queued: list[int] = []
        self._slots = asyncio.Semaphore(limits.MAX_ROUNDS_STARTED)
        self._launched = asyncio.Event()
        self._closing = False

    @asynccontextmanager
    async def starting(
        self, question: Question, analyst: str, private: bool, on_progress: OnProgress, products: bytes = b""
    ) -> AsyncIterator[Driver]:
        """Waits for a free slot, then starts the round. Leaving before it is over cancels it everywhere."""
        await self._site.spreader.before_round()
        self._check_takes_part()
        self._check_without(question)
        round_id = 1 + secrets.randbelow(2**32 - 1)
        invitation = Invitation(round_id, WIRE_VERSION, question=question, analyst=analyst, private=private)
        if (size := invitation_bytes(invitation.as_sent())) > limits.MAX_QUESTION_BYTES:
            raise LimitError(
                f"the question takes {size:,} bytes, and a mesh takes at most {limits.MAX_QUESTION_BYTES:,}. "
                "Shorten --where."
            )
        if len(self._queued) >= limits.MAX_ROUNDS_QUEUED:
            raise LimitError(
                f"{len(self._queued)} rounds are queued at {self._site.name}, its limit. Try again later.",
                code=Code.BUSY,
            )
        self._queued.append(invitation.round)
        try:
            await self._slots.acquire()
        finally:
            self._queued.remove(invitation.round)
        try:
            spec = RoundSpec.of(invitation, self._site.name, self._site.config.membership())
            driver = self._launch(
                replace(spec, invitation=replace(invitation, members_digest=spec.digest), products=products),
                on_progress,
            )
            try:
                yield driver
                if driver.failure:
                    driver.failure = self._explained(driver.failure, spec)
            finally:
                driver.fail(
                    Failure(
                        site=self._site.name, cause="whoever asked for it there has cancelled it", code=Code.CANCELLED
                    )
                )
        finally:
            self._slots.release()

    def join(self, invitation: Invitation, starter: str) -> Driver | Ended:
        """Raises to refuse the round before it is recorded."""
        if known := self.find(invitation.round, starter):
            return known
        membership = self._site.config.membership()
        membership.check_not_removed()
        if joining := sorted(membership.joining & {starter, self._site.name}):
            raise PeerdError(f"as far as it knows, {joining[0]} {_JOINING}", code=Code.MEMBERS_DIFFER)
        spec = RoundSpec.of(invitation, starter, membership)
        both_in = {starter, self._site.name} <= set(spec.sites)
        if not invitation.round or not both_in or invitation_bytes(invitation) > limits.MAX_QUESTION_BYTES:
            raise PeerdError(f"{starter} sent it a malformed invitation", code=Code.BAD_MESSAGE)
        if where := invitation.question.options.get("where"):
            # The audit log could not show a malformed one.
            where.check()
        joined = sum(driver.spec.starter == starter and not driver.over.is_set() for driver in self._running.values())
        if joined >= limits.MAX_ROUNDS_JOINED_PER_STARTER:
            raise LimitError(
                f"it runs {joined} rounds for {starter} already, its limit. Try again later.", code=Code.BUSY
            )
        return self._launch(spec)

    def find(self, round_id: int, caller: str) -> Driver | Ended | None:
        """For a site that is not in it, a round does not exist."""
        if driver := self._running.get(round_id):
            return driver if caller in driver.spec.sites else None
        ended = self._ended.get(round_id)
        return ended if ended and caller in ended.sites else None

    async def expect(self, round_id: int, caller: str, seconds: float) -> Driver | Ended | None:
        """Like `find`, but a message may overtake its round's invitation, so it waits."""
        if found := self.find(round_id, caller):
            return found
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (found := self.find(round_id, caller)):
                    await self._launched.wait()
        return found

    def running(self, seen_by: str) -> list[RunningRound]:
        queued = self._queued if seen_by == self._site.name else []
        return [
            RunningRound(round=driver.id, starter=driver.spec.starter, level=driver.level)
            for driver in list(self._running.values())
            if seen_by in driver.spec.sites and not driver.over.is_set()
        ] + [RunningRound(round=round_id, starter=seen_by, queued=True) for round_id in list(queued)]

    async def wound_down(self, *round_ids: int) -> None:
        """Gives failed rounds a moment to reach the other sites and the audit log."""
        if tasks := [self._tasks[round_id] for round_id in round_ids if round_id in self._tasks]:
            await asyncio.wait(tasks, timeout=_WIND_DOWN_SECONDS)

    async def close(self) -> None:
        self._closing = True
        for driver in self._running.values():
            driver.fail(
                Failure(
                    site=self._site.name,
                    cause="its daemon was stopped. Mine again when it is back.",
                    code=Code.INTERRUPTED,
                )
            )
        await self.wound_down(*self._tasks)

    def _explained(self, failure: Failure, spec: RoundSpec) -> Failure:
        """With what the starter knows of the members."""
        advice = failure.advice or ""
        if spec.joining:
            advice += f" Still joining, and so left out: {', '.join(spec.joining)}."
            advice += " `peerd pending` at each site shows what waits." * (not self._site.config.is_open)
        return replace(failure, cause=self._site.spreader.reworded(failure.cause), advice=advice.strip() or None)

    def _check_takes_part(self) -> None:
        membership = self._site.config.membership()
        membership.check_not_removed()
        if self._site.name in membership.joining:
            raise PeerdError(f"{self._site.name} {_JOINING} {self._site.spreader.what_is_missing()}", code=Code.POLICY)

    def _check_without(self, question: Question) -> None:
        membership = self._site.config.membership()
        if membership.mistake:
            raise PeerdError(f"{self._site.name} cannot read its list of members: {membership.mistake}")
        for name in question.without:
            if name == self._site.name:
                raise InputError(f"--without {name}: a site cannot leave itself out. Start the round at another.")
            if name not in membership.sites and name not in membership.joining:
                raise InputError(f"--without {name!r}: the members are {', '.join(membership.sites)}")

    def _launch(self, spec: RoundSpec, on_progress: OnProgress | None = None) -> Driver:
        round_id = spec.invitation.round
        if self._closing:
            raise PeerdError(
                f"the daemon of {self._site.name} is stopping. Mine again when it is back.", code=Code.INTERRUPTED
            )
        if round_id in self._running or round_id in self._ended:
            raise PeerdError("another round has the same id. Mine again.")
        driver = self._running[round_id] = Driver(self._site, spec, on_progress)
        self._tasks[round_id] = asyncio.create_task(self._run(driver))
        self._launched.set()
        self._launched.clear()
        return driver

    async def _run(self, driver: Driver) -> None:
        invitation = driver.spec.invitation
        about = {
            "round": round_name(driver.id),
            "starter": driver.spec.starter,
            "dataset": invitation.question.dataset,
            "protocol": invitation.question.protocol,
        }
        log.info("round started", extra={**about, "analyst": invitation.analyst or None})
        try:
            await driver.run()
        finally:
            self._ended[driver.id] = Ended(driver.spec.sites, driver.failure)
            if len(self._ended) > _ENDED_KEPT:
                self._ended.popitem(last=False)
            del self._running[driver.id], self._tasks[driver.id]
        self._log_end(driver, about)
        if driver.failure:
            # By then the calls that followed the round have let go of it too.
            asyncio.get_running_loop().call_later(1, release_memory)
        if self._site.database.log_is_long():
            await in_thread(self._site.database.checkpoint)

    def _log_end(self, driver: Driver, about: dict[str, str]) -> None:
        record, metrics = driver.worker.record, self._site.metrics
        waits = driver.failure is not None and driver.failure.code is Code.NEEDS_APPROVAL
        outcome = "waiting" if waits else "failed" if driver.failure else "done"
        metrics.add("rounds", outcome)
        metrics.add("round_seconds", outcome, record.seconds)
        for sent in record.sent:
            metrics.add("sent_bytes", sent.rpc, sent.size)
            metrics.add("sent_messages", sent.rpc, sent.messages)
        figures = {"seconds": round(record.seconds, 3), "bytes_sent": sum(sent.size for sent in record.sent)}
        if waits:
            log.info("round waits", extra=about)
        elif driver.failure:
            log.warning(
                "round failed",
                extra={
                    **about,
                    **figures,
                    "at": driver.failure.site,
                    "cause": driver.failure.cause,
                    "code": driver.failure.code,
                },
            )
        else:
            log.info("round done", extra={**about, **figures})
