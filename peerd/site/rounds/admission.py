"""Decides whether this site takes part in a round, and brings its baskets to it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from sqlite3 import Connection

from peerd.errors import Code, InputError, PeerdError
from peerd.kernels.arrays import I64
from peerd.protocols.core.participant import Participant
from peerd.protocols.registry import protocol_for
from peerd.records.rounds import Invitation
from peerd.site.config.live import Membership
from peerd.site.context import SiteContext
from peerd.site.identity.cards import members_digest
from peerd.site.policy import Policy
from peerd.site.store import fingerprints
from peerd.wire.codec import DIGEST_BYTES


@dataclass(frozen=True)
class RoundSpec:
    """A round as this site sees it."""

    invitation: Invitation
    starter: str
    sites: Sequence[str]
    digest: bytes

    @staticmethod
    def of(invitation: Invitation, starter: str, membership: Membership) -> "RoundSpec":
        without = set(invitation.question.without)
        sites = [name for name in membership.sites if name not in without]
        return RoundSpec(
            invitation, starter, sites, members_digest(map(membership.sites.__getitem__, sites))[:DIGEST_BYTES]
        )


def admit_round(site: SiteContext, spec: RoundSpec, until_end: ExitStack, accepted: Callable[[], None]) -> Participant:
    """Raises to refuse. Calls `accepted` once the quick checks have passed and the snapshot is fixed."""
    question = spec.invitation.question
    if spec.digest != spec.invitation.members_digest:
        raise PeerdError(
            f"its list of members ({', '.join(spec.sites)}) differs from that of {spec.starter}, in a name or a key. "
            "`peerd status` shows how, and `peerd trust` mends it.",
            code=Code.MEMBERS_DIFFER,
        )
    query = question.query()
    protocol = protocol_for(query)
    policy = _policy(site)
    policy.check_question(question)
    snapshot = until_end.enter_context(site.store.pinned(question.dataset))
    accepted()

    try:
        counter = site.counters.of(snapshot, query.selection)
    except InputError:
        if not protocol.hides_sites:
            raise
        # The usual message gives away the site's size.
        raise InputError("--since and --until need a time for every basket. Ingest with --time-column.") from None
    sketch = site.counters.sketch(snapshot, query.selection) if policy.least_change else None
    if sketch is not None:
        if counter.size < snapshot.baskets:
            policy.check_window(counter.size)
        with site.database.reading() as connection:
            _check_against_earlier(connection, policy, sketch)

    def admit(min_count: int) -> None:
        # A site without baskets has nothing to give away, but under `private` the threshold is everyone's.
        if counter.size or protocol.hides_sites:
            policy.check_threshold(min_count, None if protocol.hides_sites else counter.size)
        if sketch is not None:
            with site.database.writing() as writer:
                # Again, since another round may have been admitted meanwhile.
                if _check_against_earlier(writer, policy, sketch):
                    fingerprints.remember(writer, sketch)

    me, starter = spec.sites.index(site.name), spec.sites.index(spec.starter)
    return Participant(spec.sites, me, starter, query, counter, snapshot.number, admit)


def _policy(site: SiteContext) -> Policy:
    try:
        return site.config.settings().policy
    except InputError:
        raise PeerdError("its settings have mistakes. `peerd check` there lists them.", code=Code.POLICY) from None


def _check_against_earlier(connection: Connection, policy: Policy, sketch: I64) -> bool:
    """Returns whether no earlier round read these very baskets."""
    distances = [fingerprints.distance(sketch, earlier) for earlier in fingerprints.remembered(connection)]
    if 0 in distances:
        return False
    policy.check_change(min(distances, default=0))
    return True
