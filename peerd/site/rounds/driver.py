"""Drives one round at this site: sends its messages, and ends it everywhere when it fails."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from peerd.errors import Code, PeerdError, RoundError
from peerd.protocols.core.messages import Message, Progress, Send
from peerd.protocols.core.outcome import Outcome
from peerd.records.rounds import Abort, Failure, RoundState, round_name
from peerd.site import limits
from peerd.site.context import SiteContext
from peerd.site.rounds.liveness import CHECK_SECONDS, watch_progress, watch_site
from peerd.site.rounds.spec import RoundSpec
from peerd.site.rounds.worker import Event, Worker
from peerd.site.rpc.channels import RetryableError
from peerd.site.rpc.peer_client import Delivery
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread
from peerd.wording import printable

_ABORT_SECONDS = 2
_FIRST_RETRY_SECONDS = 0.05
_CUTS_FORGIVEN = 3
_RELAYED_PATIENCE_FACTOR = 4
_MEMORY_CHECK_SECONDS = 0.02

OnProgress = Callable[[Progress | None], None]
"""Gets each decided level, and None when the round is over."""


class Driver:
    """Lives on the event loop. `over` is set when the round is stored here (at the starter: everywhere) or fails."""

    def __init__(self, site: SiteContext, spec: RoundSpec, on_progress: OnProgress | None = None) -> None:
        self.spec = spec
        self.id = spec.invitation.round
        self.level = 0
        self.failure: Failure | None = None
        self.outcome: Outcome | None = None
        """At the starter. Whoever hands it out clears this, which spares it the wait for the garbage collector."""
        self.answered = asyncio.Event()
        """Set when this site has accepted or refused the round."""
        self.over = asyncio.Event()
        self._site = site
        self._on_progress = on_progress
        self._starts = spec.starter == site.name
        self._others = [name for name in spec.sites if name != site.name]
        self._patience = site.config.patience
        self._tasks: set[asyncio.Task[None]] = set()
        self._in_flight: Counter[str] = Counter()
        self._messages_from: Counter[str] = Counter()
        self._bytes_from: Counter[str] = Counter()
        self._joined = {spec.starter}
        """The sites known to have the round."""
        self._states: dict[str, RoundState] = {}
        self._stored = False
        self._unexplained: Failure | None = None
        loop = asyncio.get_running_loop()
        self.worker = Worker(site, spec, lambda step: loop.call_soon_threadsafe(self._on_step, step))

    async def run(self) -> None:
        """Ends when nothing of the round is left running here."""
        work = in_thread(self.worker.run)
        self._spawn(self._await_work(work))
        self._spawn(self._watch())
        self._spawn(self._watch_memory())
        await self.over.wait()
        if self._on_progress:
            self._on_progress(None)
        for task in self._tasks:
            task.cancel()
        if self.failure:
            self.worker.stop()
            await asyncio.gather(self._abort_elsewhere(self.failure), self._record(work, self.failure))

    def accepts(self, sender: str, size: int, missing: int) -> bool:
        """Whether a further message is wanted, which needs `missing` more bytes. One past a limit fails the round."""
        if self._messages_from[sender] >= limits.MAX_ROUND_MESSAGES_PER_SENDER:
            self._fail_past_limit(sender, f"{limits.MAX_ROUND_MESSAGES_PER_SENDER:,} messages")
        elif self._bytes_from[sender] + size > limits.MAX_ROUND_BYTES_PER_SENDER:
            self._fail_past_limit(sender, f"{limits.MAX_ROUND_BYTES_PER_SENDER >> 30} GiB")
        elif not self.over.is_set() and not self._site.budget.make_room(missing):
            self._fail_for_memory()
        return not self.over.is_set()

    def receive(self, sender: str, message: Message) -> None:
        self._joined.add(sender)
        if self.accepts(sender, len(message.payload), missing=0):
            self._messages_from[sender] += 1
            self._bytes_from[sender] += len(message.payload)
            self.worker.deliver(self.spec.sites.index(sender), message)

    def state(self) -> RoundState:
        waiting_for = self.worker.waiting_for
        return RoundState(
            failure=self.failure,
            busy=bool(self._in_flight.total()) or not (waiting_for or self.over.is_set()),
            messages_received=self._messages_from.total(),
            waiting_for=waiting_for,
        )

    def fail(self, failure: Failure) -> None:
        """The first failure stands. If somebody could not be reached, the starter first finds out whose fault it is."""
        if self._unexplained:
            if failure.code not in (Code.UNREACHABLE, Code.STUCK):
                self._end(self._unexplained)
        elif self._starts and failure.code is Code.UNREACHABLE and not self.over.is_set():
            self._unexplained = failure
            self._spawn(self._explain(failure))
        else:
            self._end(failure)

    def fail_as_reported(self, reporter: str, reported: Failure) -> None:
        """A site may blame another, but not in that one's voice."""
        own_words = reporter in (reported.site, self.spec.starter)
        cause = printable(reported.cause) + ("" if own_words else f" (So says {reporter}.)")
        self.fail(Failure(site=printable(reported.site) or reporter, cause=cause, code=reported.code))

    async def _explain(self, failure: Failure) -> None:
        from peerd.site.rpc.reach import blame

        self._end(await blame(self._site, self.spec.sites, failure))

    def _end(self, failure: Failure) -> None:
        if not self.over.is_set():
            self.failure = failure
            self.answered.set()
            self.over.set()

    def _fail_past_limit(self, sender: str, limit: str) -> None:
        cause = f"it sent {self._site.name} more than {limit}, the limit for one round. Raise the support."
        self.fail(Failure(sender, cause, Code.PAST_LIMIT))

    def _fail_for_memory(self) -> None:
        self._fail_here(Failure(self._site.name, self._site.out_of_memory, Code.OUT_OF_MEMORY))

    def _fail_here(self, failure: Failure) -> None:
        if failure.site == self._site.name and not self.over.is_set():
            failure = replace(failure, cause=self._site.told_to_others(failure.cause, failure.code))
        self.fail(failure)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, PeerdError):
            self._fail_here(Failure.of(error, self._site.name))
        elif isinstance(error, MemoryError):
            self._fail_for_memory()
        elif error:
            log.error("unexpected error", exc_info=error, extra={"round": round_name(self.id)})
            cause = f"it met an unexpected {type(error).__name__}. Its log has the details."
            self.fail(Failure(site=self._site.name, cause=cause))
        elif self._stored and not (self._starts and (self._in_flight.total() or self._unexplained)):
            self.over.set()

    async def _await_work(self, work: asyncio.Future[Outcome]) -> None:
        outcome = await asyncio.shield(work)
        self.outcome = outcome if self._starts else None
        self._stored = True

    def _on_step(self, step: Event) -> None:
        if self.over.is_set():
            return
        if isinstance(step, Send):
            delivery = self._site.peers.message(self.id, step.message)
            for site in step.to:
                self._send(self.spec.sites[site], delivery, self._patience)
        elif isinstance(step, Progress):
            self.level = step.level
            log.debug("level decided", extra={"round": round_name(self.id), **vars(step)})
            if self._on_progress:
                self._on_progress(step)
        else:
            self.answered.set()
            invitation = self._site.peers.invitation(self.worker.invitation, self._patience)
            for name in self._others if self._starts else ():
                # A site that is down from the start is not worth the whole wait.
                self._send(name, invitation, self._patience / 3)

    def _send(self, site: str, delivery: Delivery, patience: float) -> None:
        self._in_flight[site] += 1
        self._spawn(self._deliver(site, delivery, patience))

    async def _deliver(self, site: str, delivery: Delivery, patience: float) -> None:
        """Repeats the call until it is answered."""
        give_up, pause, cuts = None, _FIRST_RETRY_SECONDS, 0
        while True:
            began = time.monotonic()
            try:
                receipt = await delivery(site)
                break
            except RetryableError as error:
                # On a slow link, a call can outlast the patience and then lose its connection.
                if error.was_cut and (cuts := cuts + 1) <= _CUTS_FORGIVEN:
                    give_up = time.monotonic() + patience
                give_up = give_up or began + patience
                if time.monotonic() >= give_up:
                    raise error.final() from None
            self._site.metrics.add("retries", site)
            await asyncio.sleep(pause)
            pause = min(2 * pause, CHECK_SECONDS / 2)
        self._in_flight[site] -= 1
        self._joined.add(site)
        if receipt.failure:
            self.fail_as_reported(site, receipt.failure)

    async def _watch(self) -> None:
        await asyncio.sleep(CHECK_SECONDS)
        for site in self._others:
            self._spawn(self._watch_site(site))
        if self._starts:
            await watch_progress(self._site.name, self._patience, self._all_states)

    async def _watch_site(self, site: str) -> None:
        card, patience = self._site.config.membership().members.get(site), self._patience
        if card and not card.address and self.spec.starter not in (site, self._site.name):
            # These checks need a circuit of their own, perhaps on a crowded link. The starter finds a lost site.
            await asyncio.sleep(patience)
            patience *= _RELAYED_PATIENCE_FACTOR
        due, on_state = partial(self._is_watched, site), partial(self._on_state, site)
        await watch_site(self._site, site, self.id, patience, due, on_state)

    async def _watch_memory(self) -> None:
        """A round that only waits passes no checkpoint, and must yet give way to an ingest."""
        while not self._stored:
            await asyncio.sleep(_MEMORY_CHECK_SECONDS)
            if not self._stored:
                self._site.budget.check()

    def _is_watched(self, site: str) -> bool:
        if site not in self._site.config.membership().sites:
            raise RoundError(site, f"it was removed from the members of {self._site.name}", Code.INTERRUPTED)
        return site in self._joined and (self._starts or site == self.spec.starter or self._in_flight[site] > 0)

    def _on_state(self, site: str, state: RoundState | None) -> None:
        if state is None:
            self._states.pop(site, None)
            return
        self._states[site] = state
        if state.failure:
            self.fail_as_reported(site, state.failure)

    def _all_states(self) -> dict[str, RoundState] | None:
        return {**self._states, self._site.name: self.state()} if len(self._states) == len(self._others) else None

    async def _abort_elsewhere(self, failure: Failure) -> None:
        """One attempt each: a site that misses it finds out with its next check."""

        async def tell(site: str) -> None:
            with suppress(RoundError):
                await self._site.peers.abort_round(site, Abort(self.id, failure), _ABORT_SECONDS)

        invited = list(self._in_flight)
        await asyncio.gather(*map(tell, invited if self._starts else [self.spec.starter]))

    async def _record(self, work: asyncio.Future[Outcome], failure: Failure) -> None:
        await asyncio.gather(work, return_exceptions=True)
        try:
            await in_thread(partial(self.worker.record_failure, failure))
        except PeerdError as error:
            log.error("failure not recorded", extra={"round": round_name(self.id), "cause": str(error)})
