"""Runs every site's round in one process, over a modelled network, on a schedule that a seed replays exactly."""

import heapq
import random
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from peerd.errors import Code, InputError, LimitError, RoundError
from peerd.mesh.network import Network
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.protocols.core.messages import Kind, Message, Progress, Send
from peerd.protocols.core.outcome import Outcome
from peerd.protocols.core.participant import Extent, Participant
from peerd.protocols.core.round import Round
from peerd.protocols.registry import protocol_named
from peerd.wire.codec import message_bytes, start_bytes

STARTER = 0
PLAIN_NETWORK = Network()
# Where each site calls every other, the work grows with the square of this.
MAX_SITES_ALL_TO_ALL = 1000


@dataclass(frozen=True, eq=False)
class Simulation:
    outcomes: list[Outcome]
    """What each site ended with, in the order of their names."""
    seconds: float
    """Modelled time until the last site has its result. Only the network takes time: counting is free."""
    round_trips: float
    """Half the longest chain of messages of which each had to wait for the one before."""

    @property
    def outcome(self) -> Outcome:
        return self.outcomes[STARTER]


@dataclass(eq=False)
class _Site:
    round: Round
    calls_left: float
    started: bool = False
    finished_at: float = 0.0
    uplink_free_at: float = 0.0
    downlink_free_at: float = 0.0
    hops: int = 0
    waits_seen: int = 0

    @property
    def alive(self) -> bool:
        return self.calls_left > 0


@dataclass(slots=True)
class _Call:
    sender: int
    receiver: int
    message: Message | None
    """None starts the round."""
    seconds_on_link: float
    attempts: int = 0


class _CommonWork:
    """Keeps the value of `Participant.common` work from when the first site asks for it until the last has."""

    def __init__(self, sites: int) -> None:
        self._sites = sites
        self._kept: dict[Hashable, tuple[Any, int]] = {}

    def __call__(self, label: Hashable, work: Callable[[], Any]) -> Any:
        value, asked = self._kept.pop(label) if label in self._kept else (work(), 0)
        if asked + 1 < self._sites:
            self._kept[label] = value, asked + 1
        return value


class Simulator:
    """One round. The first site by name starts it.

    A site may be given as a `Counter`, to keep its counting structures from one round to the next; it is then taken
    as it is, whatever the query's time window. With `share_work` off, each site also does for itself the work that
    is the same at all of them. `tap` sees each `Send` with its sender's number, and may return another in its place.
    """

    def __init__(
        self,
        sites: Mapping[str, Baskets | Counter],
        query: Query,
        network: Network = PLAIN_NETWORK,
        *,
        seed: int = 0,
        share_work: bool = True,
        on_progress: Callable[[Progress], None] | None = None,
        tap: Callable[[int, Send], Send | None] | None = None,
    ) -> None:
        if not sites:
            raise InputError("a round needs at least one site")
        if len(sites) > MAX_SITES_ALL_TO_ALL and protocol_named(query.protocol).all_to_all:
            raise LimitError(
                f"{query.protocol} has every site call every other, so it is simulated on at most "
                f"{MAX_SITES_ALL_TO_ALL:,} sites, not {len(sites):,}. Use fewer sites, or the protocol lean."
            )
        self._names = sorted(sites)
        self._network = network
        self._random = random.Random(seed)
        self._on_progress = on_progress
        self._tap = tap
        self._start_bytes = start_bytes(query, self._names)
        self._now = 0.0
        self._events: list[tuple[float, int, Callable[[_Call], None], _Call]] = []
        self._order = count()
        self._hops: dict[tuple[int, Kind, int], dict[int, int]] = {}
        self._sites = []
        share = _CommonWork(len(sites) if share_work else 1)
        for me, name in enumerate(self._names):
            held = sites[name]
            counter = held if isinstance(held, Counter) else Counter(held, query.selection)
            latest = counter.latest
            random_bytes = random.Random(f"{seed} {me}").randbytes
            participant = Participant(
                self._names,
                me,
                STARTER,
                query,
                counter,
                random_bytes=random_bytes,
                share=share,
                extent=Extent(latest, latest),
            )
            calls = network.crashes.get(name, float("inf"))
            self._sites.append(_Site(Round(participant, message_bytes, self._start_bytes), calls))

    @property
    def outcomes(self) -> list[Outcome | None]:
        """What each site has so far. After a failure, some may have finished."""
        return [site.round.outcome for site in self._sites]

    @property
    def crashed(self) -> list[str]:
        """The sites that have died so far."""
        return [name for name, site in zip(self._names, self._sites, strict=True) if not site.alive]

    def run(self) -> Simulation:
        """Raises `RoundError`, naming the site, if one crashes or cannot be reached before it has its result."""
        for receiver in range(1, len(self._sites)):
            self._transmit(_Call(STARTER, receiver, None, self._seconds_on_link(self._start_bytes)))
        self._sites[STARTER].started = True
        self._advance(STARTER)
        while self._events:
            self._now, _, handle, call = heapq.heappop(self._events)
            handle(call)
        outcomes = [outcome for outcome in self.outcomes if outcome]
        if len(outcomes) < len(self._sites):
            raise self._why_unfinished()
        hops = max(site.hops for site in self._sites)
        return Simulation(outcomes, max(site.finished_at for site in self._sites), hops / 2)

    def _why_unfinished(self) -> RoundError:
        stuck = [site for site in self._sites if site.alive and site.started and not site.round.outcome]
        suspects = {other for site in stuck for other in site.round.waiting_for} if stuck else range(len(self._sites))
        for suspect in sorted(suspects):
            if not self._sites[suspect].alive:
                return RoundError(self._names[suspect], "it stopped answering", Code.UNREACHABLE)
        if not self._sites[STARTER].alive:
            return RoundError(self._names[STARTER], "it stopped answering", Code.UNREACHABLE)
        # Only a fault in a protocol, or a site that lies, leaves live sites waiting for each other.
        return RoundError(self._names[min(suspects)], "the round is stuck on a message that it never sent", Code.STUCK)

    def _seconds_on_link(self, size: int) -> float:
        return 8 * size / self._network.bits_per_second

    def _happens(self, probability: float) -> bool:
        return probability > 0 and self._random.random() < probability

    def _schedule(self, time: float, handle: Callable[[_Call], None], call: _Call) -> None:
        heapq.heappush(self._events, (time, next(self._order), handle, call))

    def _transmit(self, call: _Call) -> None:
        network, site = self._network, self._sites[call.sender]
        if not site.alive:
            return
        if call.attempts == network.attempts:
            cause = f"{self._names[call.sender]} cannot reach it"
            raise RoundError(self._names[call.receiver], cause, Code.UNREACHABLE)
        call.attempts += 1
        site.calls_left -= 1
        leaves = max(self._now, site.uplink_free_at)
        site.uplink_free_at = leaves + call.seconds_on_link
        lost = self._happens(network.loss)
        for _ in range(0 if lost else 1 + self._happens(network.duplication)):
            delay = network.latency_seconds + network.jitter_seconds * self._random.random()
            self._schedule(leaves + delay, self._reach_downlink, call)
        if lost or self._happens(network.loss):
            self._schedule(site.uplink_free_at + network.retry_seconds, self._transmit, call)

    def _reach_downlink(self, call: _Call) -> None:
        site = self._sites[call.receiver]
        site.downlink_free_at = max(self._now, site.downlink_free_at) + call.seconds_on_link
        self._schedule(site.downlink_free_at, self._arrive, call)

    def _arrive(self, call: _Call) -> None:
        site = self._sites[call.receiver]
        if call.message is None:
            site.started = True
            site.hops = max(site.hops, 1)
        else:
            site.round.deliver(call.sender, call.message)
        self._advance(call.receiver)

    def _advance(self, me: int) -> None:
        site = self._sites[me]
        if not site.started or not site.alive or site.round.outcome:
            return
        for step in site.round.advance():
            if isinstance(step, Send):
                self._send(me, (self._tap and self._tap(me, step)) or step)
                if not site.alive:
                    return
            elif me == STARTER and self._on_progress:
                self._on_progress(step)
        if site.round.outcome:
            self._count_hops(me)
            site.finished_at = self._now

    def _send(self, me: int, send: Send) -> None:
        message, hops = send.message, self._count_hops(me) + 1
        seconds = self._seconds_on_link(message_bytes(message))
        # Each site sends to its successors first, or all would queue at the first site's link.
        for receiver in sorted(send.to, key=lambda site: site < me):
            self._hops.setdefault((receiver, message.kind, message.step), {})[me] = hops
            self._transmit(_Call(me, receiver, message, seconds))

    def _count_hops(self, me: int) -> int:
        """The longest chain of messages behind what this site has read. One that came early counts only once read."""
        site = self._sites[me]
        for wait in site.round.taken[site.waits_seen :]:
            chains = self._hops.get((me, wait.kind, wait.step), {})
            site.hops = max([site.hops, *(chains.pop(sender, 0) for sender in wait.senders)])
        site.waits_seen = len(site.round.taken)
        return site.hops


def simulate(
    sites: Mapping[str, Baskets | Counter], query: Query, network: Network = PLAIN_NETWORK, **options: Any
) -> Simulation:
    """Runs a `Simulator` with these arguments."""
    return Simulator(sites, query, network, **options).run()
