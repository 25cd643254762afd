"""Who reaches whom, and the side at fault where somebody does not.

Each member tries the members that have an address. A site without one is reached by whoever shares a relay with it.
"""

import asyncio
import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from peerd.errors import Code, RoundError
from peerd.records.rounds import Failure
from peerd.records.status import Link, Probe, Probes
from peerd.site.context import SiteContext
from peerd.site.identity.cards import Card
from peerd.site.identity.proxy import proxy_for
from peerd.site.rpc.channels import RetryableError
from peerd.site.rpc.errors import Side
from peerd.wording import printable

NO_RELAY = (
    "no member has an address to relay for it. Give one an address with `peerd set --address HOST:PORT`, "
    "or add a relay, made with `peerd init --relay --address HOST:PORT`."
)
_OPEN_PORT = "open that port in its firewall, or correct the address with `peerd set --address`"
_PING_SECONDS = 3
_PROBE_SECONDS = _PING_SECONDS + 2


def preferred_relays(caller: str, target: str, relays: Iterable[str]) -> list[str]:
    """The caller itself comes first. The order of the rest differs from pair to pair, which spreads the load."""
    return sorted(
        relays, key=lambda relay: (relay != caller, hashlib.sha256(f"{caller}\n{target}\n{relay}".encode()).digest())
    )


async def probe(site: SiteContext) -> Probes:
    async def ping(card: Card) -> Probe:
        assert card.address
        try:
            await site.peers.ping(card.name, _PING_SECONDS)
        except RetryableError as error:
            own_fault, its_fault = error.side is Side.CALLER, error.side is Side.DIALLED
            return Probe(card.name, error.cause, own_fault=own_fault, its_fault=its_fault)
        except RoundError as error:
            return Probe(card.name, error.cause, own_fault=error.site == site.name, its_fault=error.site != site.name)
        return Probe(card.name, by_proxy=proxy_for(card.address) is not None)

    others = (card for card in site.config.membership().members.values() if card.address and card.name != site.name)
    return Probes(await asyncio.gather(*map(ping, others)))


@dataclass
class Survey:
    """What one member has found out by asking the others."""

    asker: str
    cards: Mapping[str, Card]
    silences: dict[str, str] = field(default_factory=dict)
    """Why a member did not answer the asker."""
    probes: dict[str, dict[str, Probe]] = field(default_factory=dict)
    """By the member that tried, and then by the one that it tried."""

    async def ask(self, site: SiteContext, name: str) -> RoundError | None:
        try:
            found = await (probe(site) if name == self.asker else site.peers.probe(name, _PROBE_SECONDS))
        except RoundError as error:
            return error
        known = (one for one in found.probes if one.member in self._addressed and one.member != name)
        self.probes[name] = {one.member: replace(one, problem=printable(one.problem)) for one in known}
        return None

    def links(self) -> Iterator[Link]:
        """From each member that answered to each other one."""
        relays = {name: set(self._reached_by(name)) | ({name} & self._addressed) for name in self.probes}
        for source, probes in sorted(self.probes.items()):
            for target in self.cards:
                if one := probes.get(target):
                    yield Link(source, target, by_proxy=one.by_proxy, problem=one.problem)
                elif target in self.silences and source == self.asker:
                    yield Link(source, target, problem=self.silences[target])
                elif target in self.probes and target not in {*self._addressed, source}:
                    shared = preferred_relays(source, target, relays[source] & relays[target])
                    if not shared:
                        yield Link(source, target, problem="they share no relay")
                    elif shared[0] == source:
                        yield Link(source, target, [source])
                    else:
                        yield Link(source, target, shared, probes[shared[0]].by_proxy)

    def faults(self) -> dict[str, str]:
        """The members that reach nobody, then those that nobody reaches, each with the cause and the way out."""
        faults = {name: cause for name in self.probes if (cause := self._reaches_nobody(name))}
        for name in sorted(self._addressed - faults.keys()):
            tried = {source: probes[name] for source, probes in self.probes.items() if name in probes}
            failed = [one for source, one in tried.items() if one.problem and source not in faults]
            if failed and all(one.problem for one in tried.values()):
                faults[name] = self._nobody_reaches(name, failed)
        silent = [name for name in self.cards if name in self.silences and name not in self._addressed]
        if self.asker in self._addressed and len(silent) > 1 and len(self.probes) == 1 and self.asker not in faults:
            address = self.cards[self.asker].address
            cause = f"no other member reaches it at {address}. Unless they are all stopped, {_OPEN_PORT}."
            return {self.asker: cause, **faults}
        if self._addressed - faults.keys() - self.silences.keys() or not self._addressed:
            faults |= {name: self.silences[name] for name in silent if self.asker not in faults}
        return faults

    @cached_property
    def _addressed(self) -> set[str]:
        return {name for name, card in self.cards.items() if card.address}

    def _reached_by(self, source: str) -> Iterator[str]:
        return (name for name, one in self.probes[source].items() if not one.problem)

    def _reaches_nobody(self, source: str) -> str:
        probes = list(self.probes[source].values())
        if not probes or any(not one.problem or one.its_fault for one in probes):
            return ""
        said = f"{probes[0].member} {probes[0].problem.removeprefix('it ').removesuffix('.')}"
        if all(one.own_fault for one in probes):
            return f"it reaches no other member: {said}."
        others_do = any(name in self.probes[source] for other in self.probes for name in self._reached_by(other))
        if others_do or (len(probes) > 1 and len(self.probes) == 1):
            return f"it reaches no other member ({said}). Check its network, its firewall and its https_proxy."
        return ""

    def _nobody_reaches(self, name: str, failed: list[Probe]) -> str:
        cause = failed[0].problem.removesuffix(".")
        if name == self.asker and not any(one.its_fault for one in failed):
            return f"it is running, but no other member reaches it at {self.cards[name].address}: {_OPEN_PORT}."
        if name == self.asker:
            return f"it is running, but the other members find that {cause}."
        if any(one.its_fault for one in failed):
            return f"{self.silences.get(name, cause).removesuffix('.')}."
        whom = ", for any member" if len(failed) > 1 else ""
        return f"{cause}{whom}: it has stopped or hangs, or its port is blocked."


async def blame(site: SiteContext, sites: Collection[str], failure: Failure) -> Failure:
    """For a round of `sites` in which somebody could not be reached. That one need not be the one at fault."""
    cards = {name: card for name, card in site.config.membership().members.items() if name in sites or card.address}
    survey = Survey(site.name, cards)
    errors = await asyncio.gather(*(survey.ask(site, name) for name in cards))
    survey.silences = {name: error.cause for name, error in zip(cards, errors, strict=True) if error}
    faults = survey.faults()
    # A relay that takes no part matters only if a site is cut off without it.
    cut_off = [name for name in sites if name in survey.silences and not cards[name].address and name not in faults]
    suspects = [name for name in faults if name in sites or cut_off]
    if not suspects or (failure.site in suspects and failure.site in survey.silences and not cut_off):
        return failure
    name = failure.site if failure.site in suspects else suspects[0]
    relayed = " No other relay leads to the sites that dial out." if cut_off and name != site.name else ""
    return Failure(name, f"{faults[name].removesuffix('.')}.{relayed}", Code.UNREACHABLE)
