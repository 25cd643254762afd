"""The thread of one round: it reads the store, runs the protocol and stores the result. It does no networking."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from queue import SimpleQueue

from peerd.errors import BadMessageError, Code, InputError, PeerdError, bad_message_from
from peerd.kernels.budget import within
from peerd.kernels.parallel import checkpoint, stopped_by
from peerd.mining.roll_up import RollUp, RollUpSummary
from peerd.protocols.core.messages import Kind, Message, Progress, Send
from peerd.protocols.core.outcome import Outcome
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.round import Round
from peerd.records.rounds import Failure, RoundRecord, Sent, State, Traffic
from peerd.site.context import SiteContext
from peerd.site.rounds.admission import admit_round
from peerd.site.rounds.spec import RoundSpec
from peerd.site.store import rounds
from peerd.site.store.database import now
from peerd.wire.codec import invitation_bytes, message_bytes
from peerd.wire.products import unpack_products


class Accepted:
    """The site has accepted the round. This is a worker's first event."""


Event = Accepted | Send | Progress


class Worker:
    """`post` hands each event to the driver."""

    def __init__(self, site: SiteContext, spec: RoundSpec, post: Callable[[Event], object]) -> None:
        invitation = spec.invitation
        self.record = RoundRecord(
            round=invitation.round,
            starter=spec.starter,
            analyst=invitation.analyst,
            question=invitation.question,
            sites=spec.sites,
            joining=spec.joining,
            started=now(),
        )
        self.invitation = invitation.as_sent()
        """The starter adds its grain when it accepts the round."""
        self.waiting_for: Sequence[str] = ()
        self._site = site
        self._spec = spec
        self._post = post
        self._inbox: SimpleQueue[tuple[int, Message] | None] = SimpleQueue()
        self._stop = threading.Event()
        self._sent: dict[tuple[str, str], Sent] = {}
        self._owns_id = False
        self._roll_up: RollUp | None = None
        self._began = time.monotonic()

    def deliver(self, sender: int, message: Message) -> None:
        self._inbox.put((sender, message))

    def stop(self) -> None:
        self._stop.set()
        self._inbox.put(None)

    def run(self) -> Outcome:
        """Returns once the outcome is on disk."""
        self._site.apply_memory_setting()
        with stopped_by(self._stop), within(self._site.budget, self._site.out_of_memory), ExitStack() as until_end:
            outcome = self._mine(self._join(until_end))
            packed = rounds.pack(outcome)
            # Storing it and sending it each take a copy.
            self._site.budget.require(2 * len(packed))
            checkpoint()
        self._site.database.check_room(len(packed))
        self._end(State.DONE, packed)
        return outcome

    def record_failure(self, failure: Failure) -> None:
        """After `run` has ended."""
        self._inbox = SimpleQueue()
        self.record.failure = failure
        if self._owns_id and not self._waits_still(failure):
            self._end(State.FAILED)

    def _waits_still(self, failure: Failure) -> bool:
        """An asker who waits for approval asks again and again. Only the first time is kept."""
        if failure.code is not Code.NEEDS_APPROVAL:
            return False
        with self._site.database.writing(durable=False) as connection:
            before = rounds.last_asking(connection, self.record)
            if waits_still := bool(before and before.failure == failure):
                rounds.remove(connection, [self.record.round])
        return waits_still

    def _join(self, until_end: ExitStack) -> Participant:
        with self._site.database.reading() as connection:
            if rounds.is_known(connection, self.record.round):
                raise PeerdError(
                    "it has restarted, or has had a round with this id before. Mine again.", code=Code.INTERRUPTED
                )
            self._owns_id = True
        return admit_round(self._site, self._spec, self.record, until_end, self._accept)

    def _accept(self, grain_digest: int) -> RollUp | None:
        spec, expected = self._spec, self.invitation.question.query().roll_up
        if spec.starter != self._site.name:
            self._post(Accepted())
            self._roll_up = self._receive_products(expected) if expected else None
            return self._roll_up
        self._roll_up = unpack_products(spec.products, expected) if expected else None
        self.invitation = replace(self.invitation, grain_digest=grain_digest)
        others = [name for name in spec.sites if name != self._site.name]
        self._tally(others, "StartRound", invitation_bytes(self.invitation), 0)
        self._post(Accepted())
        if expected:
            self._post(Send([at for at, name in enumerate(spec.sites) if name != spec.starter], self._products))
            self._tally(others, Kind.PRODUCTS.value, message_bytes(self._products), 0)
        self.record.sent = list(self._sent.values())
        return self._roll_up

    @property
    def _products(self) -> Message:
        return Message(Kind.PRODUCTS, 0, self._spec.products)

    def _receive_products(self, expected: RollUpSummary) -> RollUp:
        starter, early = self._spec.starter, []
        self.waiting_for = [starter]
        while True:
            arrived = self._inbox.get()
            checkpoint()
            if arrived and (self._spec.sites[arrived[0]], arrived[1].kind) == (starter, Kind.PRODUCTS):
                break
            early.append(arrived)
        self.waiting_for = ()
        for other in early:
            self._inbox.put(other)
        try:
            return unpack_products(arrived[1].payload, expected)
        except (BadMessageError, InputError) as error:
            raise bad_message_from(starter, error) from None

    def _mine(self, participant: Participant) -> Outcome:
        running = Round(participant, message_bytes, invitation_bytes(self.invitation))
        if self._roll_up and participant.me == participant.starter:
            running.traffic.add(len(participant.others), message_bytes(self._products))
        while True:
            checkpoint()
            for step in running.advance():
                checkpoint()
                self._post(step)
                if isinstance(step, Send):
                    to = [participant.sites[site] for site in step.to]
                    self._tally(to, step.message.kind.value, message_bytes(step.message), step.counts)
            if running.outcome is not None:
                if participant.me == participant.starter:
                    self.record.traffic = Traffic.of(running.outcome.sites)
                self.record.note(running.outcome)
                if self._roll_up:
                    self.record.unlisted = sorted({*running.outcome.lattice.names} - {*self._roll_up.categories})
                return running.outcome
            self.waiting_for = [participant.sites[site] for site in running.waiting_for]
            arrived = self._inbox.get()
            self.waiting_for = ()
            if arrived:
                running.deliver(*arrived)

    def _tally(self, to: Sequence[str], rpc: str, size: int, counts: int) -> None:
        for name in to:
            sent = self._sent.setdefault((name, rpc), Sent(name, rpc))
            sent.messages += 1
            sent.size += size
            sent.counts += counts

    def _end(self, state: State, outcome: bytes = b"") -> None:
        self.record.state = state
        self.record.sent = list(self._sent.values())
        self.record.seconds = time.monotonic() - self._began
        with self._site.database.writing() as connection:
            rounds.write(connection, self.record, outcome)
