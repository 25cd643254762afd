"""What this site says about itself, and what it finds out about the others."""

import asyncio
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from peerd import __version__
from peerd.errors import InputError, PeerdError, RoundError
from peerd.protocols.registry import protocol_named
from peerd.records.status import Description, Member, MeshStatus, OfferedDataset, SiteStatus
from peerd.site.config.live import Membership
from peerd.site.consent.pending import pending
from peerd.site.context import SiteContext
from peerd.site.identity.cards import Card, CardRole
from peerd.site.policy import CHOICE_NEEDED, Sharing
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.rounds.spec import RoundSpec
from peerd.site.runtime.threads import in_thread
from peerd.wire.codec import WIRE_VERSION
from peerd.wording import counted, printable

_ANSWER_SECONDS = 4
_ADVICE_SECONDS = 1
_NEAR_EXPIRY = timedelta(days=30)


async def describe(site: SiteContext, scheduler: Scheduler, seen_by: str) -> Description:
    membership, own = site.config.membership(), seen_by == site.name
    members = [Member(name, card.fingerprint) for name, card in membership.members.items()]
    description = Description(__version__, WIRE_VERSION, (), scheduler.running(seen_by), members, membership.mistake)
    try:
        policy = site.config.settings().policy
        held = {one.dataset.name: one for one in await in_thread(site.store.snapshots)}
    except InputError:
        return replace(description, trouble="its settings have mistakes, which `peerd check` lists")
    except PeerdError as error:
        return replace(description, trouble=str(error) if own else site.told_to_others(str(error), error.code))
    if membership.removal:
        description = replace(description, trouble=membership.removal)
    if site.is_restored:
        description = replace(description, trouble="it was restored from a backup, which its operator must confirm")
        held = held if own else {}
    elif policy.sharing is Sharing.UNSET and len(membership.sites) > 1:
        description = replace(description, trouble=CHOICE_NEEDED)
    offered = [
        OfferedDataset(name, one.baskets, one.number, one.latest)
        if own or policy.sharing is Sharing.OPEN
        else OfferedDataset(name)
        for name, one in held.items()
        if own or policy.offers(name)
    ]
    allows_without = policy.allow_without and not policy.is_private
    return replace(description, datasets=offered, allows_without=allows_without, sharing=policy.sharing)


async def mesh_status(site: SiteContext, scheduler: Scheduler) -> MeshStatus:
    from peerd.site.rpc.reach import Survey

    membership = site.config.membership()
    membership.check_not_removed()
    survey = Survey(site.name, membership.members)

    async def ask(card: Card) -> SiteStatus:
        entry = await _ask(site, scheduler, card, _ANSWER_SECONDS)
        if entry.silence:
            survey.silences[card.name] = entry.silence
        else:
            await survey.ask(site, card.name)
        return replace(entry, role=card.role, joining=card.name in membership.joining)

    answers = await asyncio.gather(*map(ask, membership.members.values()))
    faults, reworded = survey.faults(), site.spreader.reworded
    sites = [
        replace(one, silence=reworded(one.silence), fault=printable(reworded(faults.get(one.name, ""))))
        for one in answers
    ]
    links = [replace(one, problem=reworded(one.problem)) for one in survey.links()]
    differences = [
        line for one in sites if one.description for line in _differences(membership, one.name, one.description)
    ]
    warnings = [*site.spreader.warnings(), *_certificate_warnings(membership), *differences, *_sharing_warnings(sites)]
    with suppress(PeerdError):
        if waiting := await in_thread(partial(pending, site)):
            warnings.append(f"{counted(len(waiting), 'request')} here to approve or reject: see `peerd pending`")
    return MeshStatus(site.name, sites, list(map(printable, warnings)), links)


async def advice_without(site: SiteContext, scheduler: Scheduler, spec: RoundSpec, lost: str) -> str:
    """For a round that could not reach `lost`. It offers --without only if the other sites would all join."""
    if lost == site.name:
        return "`peerd status` shows who reaches whom."
    rest = [card for name, card in site.config.membership().sites.items() if name in spec.sites and name != lost]
    if lost in spec.sites and len(rest) >= protocol_named(spec.invitation.question.protocol).fewest_sites:
        answers = await asyncio.gather(*(_ask(site, scheduler, card, _ADVICE_SECONDS) for card in rest))
        if all(one.description and one.description.allows_without for one in answers):
            return f"Mine again when it is back, or with --without {shlex.quote(lost)}."
    return "Mine again when it is back."


async def _ask(site: SiteContext, scheduler: Scheduler, card: Card, timeout: float) -> SiteStatus:
    entry = SiteStatus(card.name, str(card.address or ""), int(card.expires.timestamp() * 1e6))
    try:
        is_own = card.name == site.name
        asked = describe(site, scheduler, site.name) if is_own else site.peers.describe(card.name, timeout)
        return replace(entry, description=await asked)
    except RoundError as error:
        return replace(entry, silence=error.cause)


def _certificate_warnings(membership: Membership) -> Iterator[str]:
    for card in dict.fromkeys(membership.by_certificate.values()):
        if invalidity := card.invalidity():
            yield f"the certificate of {card.name} {invalidity}."
        elif card.expires - datetime.now(UTC) < _NEAR_EXPIRY:
            yield (
                f"the certificate of {card.name} expires on {card.expires:%Y-%m-%d}. "
                "Its owner runs `peerd rekey`, and those who trust it by hand `peerd trust --replace`."
            )


def _sharing_warnings(sites: Sequence[SiteStatus]) -> Iterator[str]:
    kinds = {one.name: one.description.sharing for one in sites if one.description and one.role == CardRole.SITE}
    if Sharing.PRIVATE in kinds.values():
        for name in (name for name, kind in kinds.items() if kind == Sharing.OPEN):
            yield f"{name} is open, so it joins no round with the private members until `peerd set sharing=private`"


def _differences(membership: Membership, other: str, said: Description) -> Iterator[str]:
    here = membership.own.name
    if said.trouble:
        yield f"{other} cannot mine: {said.trouble}"
    if said.wire_version != WIRE_VERSION:
        yield f"{other} speaks wire version {said.wire_version} and {here} {WIRE_VERSION}, so no round can run"
    theirs = {member.name: member.fingerprint for member in said.members}
    for name in sorted(theirs.keys() | membership.members.keys()):
        if name not in membership.members:
            yield f"{other} trusts {name} and {here} does not"
        elif name not in theirs:
            yield f"{here} trusts {name} and {other} does not"
        elif theirs[name] != membership.members[name].fingerprint:
            yield f"{here} and {other} hold different keys for {name}"
