"""One site's whole round, with no I/O. The daemon and the simulator both drive this."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace

from peerd.errors import BadMessageError, bad_message_from
from peerd.protocols import registry
from peerd.protocols.core.closing import TrafficTally, close_round
from peerd.protocols.core.messages import Kind, Message, Progress, Receive, Send, Steps
from peerd.protocols.core.outcome import Outcome, SiteFigures
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster, exchange_roster
from peerd.protocols.core.site_counts import gather_site_counts


class Round:
    """`message_bytes` gives a message's size on the wire, `start_bytes` that of the call that starts a site."""

    def __init__(self, participant: Participant, message_bytes: Callable[[Message], int], start_bytes: int) -> None:
        self.participant = participant
        self.outcome: Outcome | None = None
        self.traffic = TrafficTally()
        self.taken: list[Receive] = []
        """Each `Receive` that has been satisfied, in order."""
        self._message_bytes = message_bytes
        self._protocol = registry.protocol_for(participant.query).load()
        self._steps = self._run()
        self._lock = threading.Lock()
        self._inbox: dict[tuple[Kind, int], dict[int, bytes]] = {}
        self._awaited: Receive | None = None
        self._missing: set[int] = set()
        if participant.me == participant.starter:
            self.traffic.add(len(participant.others), start_bytes)

    @property
    def waiting_for(self) -> list[int]:
        with self._lock:
            return sorted(self._missing)

    def deliver(self, sender: int, message: Message) -> None:
        """Stores a message, even one that is early. Safe from any thread; a repeat is ignored."""
        with self._lock:
            self._inbox.setdefault((message.kind, message.step), {}).setdefault(sender, message.payload)
            if self._awaited and self._awaited.kind is message.kind and self._awaited.step == message.step:
                self._missing.discard(sender)

    def advance(self) -> Iterator[Send | Progress]:
        """Runs until the round needs a message that it lacks, or is over. Only one thread may be in here."""
        while self.outcome is None and not self._missing:
            step = self._resume()
            if isinstance(step, Receive):
                self._await(step)
            elif isinstance(step, Progress):
                yield step
            elif step is not None:
                if self.participant.me in step.to:
                    self.deliver(self.participant.me, step.message)
                if others := [site for site in step.to if site != self.participant.me]:
                    self.traffic.add(len(others), self._message_bytes(step.message), step.counts)
                    yield replace(step, to=others)

    def _await(self, wanted: Receive) -> None:
        with self._lock:
            self._awaited = wanted
            self._missing = set(wanted.senders).difference(self._inbox.setdefault((wanted.kind, wanted.step), {}))

    def _take(self, wanted: Receive) -> dict[int, bytes]:
        with self._lock:
            inbox = self._inbox[wanted.kind, wanted.step]
            payloads = {sender: inbox[sender] for sender in wanted.senders}
            # The keys stay, so that a late repeat is still known as one.
            inbox.update(dict.fromkeys(payloads, b""))
            self._awaited = None
        self.taken.append(wanted)
        return payloads

    def _resume(self) -> Send | Receive | Progress | None:
        try:
            return self._steps.send(self._take(self._awaited)) if self._awaited else next(self._steps)
        except StopIteration as finished:
            assert finished.value is not None, "a round that has failed cannot go on"
            self.outcome = finished.value
            return None
        except BadMessageError as error:
            # Raised outside `Participant.blaming`: no one message is wrong by itself, so the last ones are suspect.
            sites, me = self.participant.sites, self.participant.me
            suspects = " or ".join(sites[site] for site in self.taken[-1].senders if site != me) or sites[me]
            raise bad_message_from(suspects, error) from None

    def _run(self) -> Steps[Outcome]:
        participant = self.participant
        roster: Roster = yield from getattr(self._protocol, "open_round", exchange_roster)(participant)
        participant.admit(roster.local_min_counts[participant.me] if roster.sizes else roster.min_count)
        lattice = yield from self._protocol.mine(participant, roster)
        site_counts = (yield from gather_site_counts(participant, lattice)) if participant.query.by_site else None
        traffic = yield from close_round(participant, lattice, self.traffic, self._message_bytes)
        sites = [
            SiteFigures(
                name,
                roster.sizes[site] if roster.sizes else None,
                roster.snapshots[site] if roster.snapshots else None,
                **(asdict(traffic[site]) if site in traffic else {}),
                latest=roster.latest.get(site),
                behind=site in roster.behind,
            )
            for site, name in enumerate(participant.sites)
        ]
        query = replace(participant.query, least_group=roster.least_group)
        return Outcome(query, lattice, sites, site_counts, any_behind=roster.any_behind)
