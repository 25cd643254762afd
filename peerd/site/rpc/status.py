"""What this site says about itself, and what it finds out about the others."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from peerd import __version__
from peerd.errors import InputError, PeerdError, RoundError
from peerd.site.config.live import Membership
from peerd.site.context import SiteContext
from peerd.site.identity.cards import Card
from peerd.site.rounds.scheduler import Scheduler
from peerd.site.runtime.threads import in_thread
from peerd.site.store import datasets
from peerd.wire.codec import WIRE_VERSION
from peerd.wire.failures import printable
from peerd.wire.v1.common_pb2 import Description, Member
from peerd.wire.v1.control_pb2 import MeshStatus

_ANSWER_SECONDS = 4
_NEAR_EXPIRY = timedelta(days=30)


async def describe(site: SiteContext, scheduler: Scheduler, seen_by: str) -> Description:
    membership = site.config.membership()
    description = Description(
        release=__version__,
        wire_version=WIRE_VERSION,
        rounds=scheduler.running(seen_by),
        members=[Member(name=name, fingerprint=card.fingerprint) for name, card in membership.sites.items()],
        trouble=membership.mistake,
    )
    try:
        description.datasets.extend(await in_thread(lambda: _datasets(site, seen_by == site.name)))
    except InputError:
        description.trouble = "its settings have mistakes, which `peerd check` lists"
    except PeerdError as error:
        description.trouble = str(error)
    return description


def _datasets(site: SiteContext, own: bool) -> list[Description.Dataset]:
    policy = site.config.settings().policy
    with site.database.reading() as connection:
        held = [dataset for dataset in datasets.summaries(connection) if own or policy.offers(dataset.name)]
    if policy.hides_sizes and not own:
        return [Description.Dataset(name=dataset.name) for dataset in held]
    return [Description.Dataset(name=one.name, baskets=one.baskets, snapshot=one.snapshot) for one in held]


async def survey(site: SiteContext, scheduler: Scheduler) -> MeshStatus:
    membership = site.config.membership()

    async def ask(card: Card) -> MeshStatus.Site:
        entry = MeshStatus.Site(name=card.name, address=str(card.address), expires=int(card.expires.timestamp() * 1e6))
        try:
            if card is membership.own:
                entry.description.CopyFrom(await describe(site, scheduler, site.name))
            else:
                reply = await site.channels.call(card.name, "Describe", b"", Description, _ANSWER_SECONDS)
                entry.description.CopyFrom(reply)
        except RoundError as error:
            entry.silence = error.cause
        return entry

    sites = await asyncio.gather(*map(ask, membership.sites.values()))
    disagreements = [line for one in sites if not one.silence for line in _disagreements(membership, one)]
    return MeshStatus(name=site.name, sites=sites, warnings=map(printable, [*_expiries(membership), *disagreements]))


def _expiries(membership: Membership) -> Iterator[str]:
    for card in membership.by_certificate.values():
        if card.expires - datetime.now(UTC) < _NEAR_EXPIRY:
            ends = "expired" if card.expired else "expires"
            yield (
                f"the certificate of {card.name} {ends} on {card.expires:%Y-%m-%d}. "
                "Its owner runs `peerd rekey`, and the others `peerd trust --replace` with the new card."
            )


def _disagreements(membership: Membership, other: MeshStatus.Site) -> Iterator[str]:
    here, said = membership.own.name, other.description
    if said.trouble:
        yield f"{other.name} cannot mine: {said.trouble}"
    if said.wire_version != WIRE_VERSION:
        yield f"{other.name} speaks wire version {said.wire_version} and {here} {WIRE_VERSION}, so no round can run"
    theirs = {member.name: member.fingerprint for member in said.members}
    for name in sorted(theirs.keys() | membership.sites.keys()):
        if name not in membership.sites:
            yield f"{other.name} trusts {name} and {here} does not"
        elif name not in theirs:
            yield f"{here} trusts {name} and {other.name} does not"
        elif theirs[name] != membership.sites[name].fingerprint:
            yield f"{here} and {other.name} hold different keys for {name}"
