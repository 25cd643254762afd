"""A round as this site sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

from peerd.records.rounds import Asker, Invitation
from peerd.site.config.live import Membership
from peerd.site.identity.cards import members_digest


@dataclass(frozen=True)
class RoundSpec:
    invitation: Invitation
    starter: str
    sites: Sequence[str]
    digest: int
    products: bytes = b""
    """At the starter: the table of the question's roll-up, packed."""
    joining: Sequence[str] = ()
    """The members that it goes on without, since they have not finished joining."""

    @staticmethod
    def of(invitation: Invitation, starter: str, membership: Membership) -> "RoundSpec":
        without = set(invitation.question.without)
        sites = [name for name in membership.sites if name not in without]
        digest = members_digest(map(membership.sites.__getitem__, sites))
        return RoundSpec(invitation, starter, sites, digest, joining=sorted(membership.joining))

    @property
    def asker(self) -> Asker:
        return Asker(self.starter, self.invitation.analyst)
