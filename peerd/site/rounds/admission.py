"""Decides whether this site takes part in a round, and brings its baskets to it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from sqlite3 import Connection

from peerd.errors import Code, InputError, PeerdError
from peerd.kernels.arrays import I64
from peerd.mining.filters import kept_column
from peerd.mining.query import Query
from peerd.mining.roll_up import RollUp
from peerd.mining.window import Window
from peerd.protocols.core.grains import NEXT_TO_NONE_PERCENT
from peerd.protocols.core.participant import DeclaredGrain, Participant
from peerd.protocols.registry import protocol_for
from peerd.records.rounds import Invitation
from peerd.site.config.live import Membership
from peerd.site.context import SiteContext
from peerd.site.identity.cards import members_digest
from peerd.site.policy import Policy
from peerd.site.rounds.extent import extent_of
from peerd.site.store import sketches
from peerd.site.store.catalog import Snapshot
from peerd.site.store.database import now
from peerd.site.store.retention import check_kept
from peerd.wire.codec import check_protocol_is_known
from peerd.wording import shown

_SEGMENTS_COMPARED = 8


@dataclass(frozen=True)
class RoundSpec:
    """A round as this site sees it."""

    invitation: Invitation
    starter: str
    sites: Sequence[str]
    digest: int
    products: bytes = b""
    """At the starter: the table of the question's roll-up, packed."""

    @staticmethod
    def of(invitation: Invitation, starter: str, membership: Membership) -> "RoundSpec":
        without = set(invitation.question.without)
        sites = [name for name in membership.sites if name not in without]
        return RoundSpec(invitation, starter, sites, members_digest(map(membership.sites.__getitem__, sites)))


def admit_round(
    site: SiteContext, spec: RoundSpec, until_end: ExitStack, accepted: Callable[[int], RollUp | None]
) -> Participant:
    """Raises to refuse. Calls `accepted` once the quick checks have passed and the snapshot is fixed.

    `accepted` is given the digest of this site's grain, and returns the question's product table, if it has one.
    """
    question = spec.invitation.question
    if spec.digest != spec.invitation.members_digest:
        raise PeerdError(
            f"its list of members ({', '.join(spec.sites)}) differs from that of {spec.starter}, in a name or a key. "
            "`peerd status` shows the difference. Use `peerd trust` or `peerd untrust` to make the lists agree.",
            code=Code.MEMBERS_DIFFER,
        )
    check_protocol_is_known(question)
    query = question.query()
    protocol = protocol_for(query)
    policy = _policy(site)
    policy.check_question(question)
    snapshot = until_end.enter_context(site.store.pinned(question.dataset))
    _check_columns(snapshot, query, protocol.hides_sites)
    if not query.allow_behind:
        check_kept(query.since, site.config.settings().keep_baskets_days)
    grain = DeclaredGrain(**vars(snapshot.grain)) if snapshot.grain else DeclaredGrain()
    selection = replace(query.selection, roll_up=accepted(grain.digest))
    if selection.roll_up and not query.allow_mixed_grains:
        _check_listed(snapshot, query.window, selection.roll_up)
    counter = site.counters.of(snapshot, selection)
    sketch = site.counters.sketch(snapshot, selection) if policy.least_change else None

    def admit_baskets() -> None:
        if sketch is not None:
            if counter.size < snapshot.baskets:
                policy.check_window(counter.size)
            with site.database.reading() as reader:
                _check_against_earlier(reader, policy, sketch)

    def admit(min_count: int) -> None:
        # A site without baskets has nothing to give away, but under `private` the threshold is everyone's.
        if counter.size or protocol.hides_sites:
            policy.check_threshold(min_count, None if protocol.hides_sites else counter.size)
        if sketch is not None:
            with site.database.writing() as writer:
                # Again, since another round may have been admitted meanwhile.
                if _check_against_earlier(writer, policy, sketch):
                    sketches.remember(writer, sketch)

    me, starter = spec.sites.index(site.name), spec.sites.index(spec.starter)
    return Participant(
        spec.sites,
        me,
        starter,
        query,
        counter,
        snapshot.number,
        admit,
        extent=extent_of(snapshot, now(), query.since),
        now=None if site.is_throwaway else now(),
        grain=grain,
        starter_grain=grain.digest if me == starter else spec.invitation.grain_digest,
    )


def _check_columns(snapshot: Snapshot, query: Query, hides_sites: bool) -> None:
    if query.window and snapshot.timeless:
        # The figures would give away the size of a site that the protocol hides.
        figures = "" if hides_sites else f", but {snapshot.timeless:,} of {snapshot.baskets:,} have none"
        raise InputError(
            f"--since and --until need a time for every basket{figures}. "
            "Ingest that site's baskets again, with --replace and --time-column."
        )
    for name in query.selection.columns if snapshot.baskets else ():
        kept_column(name, snapshot.columns)


def _check_listed(snapshot: Snapshot, window: Window, roll_up: RollUp) -> None:
    """Refuses a product table that is for other items than this site's, which would stay as they are."""
    touched = [one for one in snapshot.segments if not window or window.touches(one.earliest, one.latest)]
    listed = total = 0
    for segment in touched[-_SEGMENTS_COMPARED:]:
        names, counts = segment.item_counts()
        listed += int(counts[[name in roll_up.category_of for name in names]].sum())
        total += int(counts.sum())
    if 100 * listed < NEXT_TO_NONE_PERCENT * total:
        raise PeerdError(
            f"{'almost ' if listed else ''}none of its items{f' ({snapshot.grain})' if snapshot.grain else ''} are in "
            f"the product table, so they cannot be rolled up to {shown(roll_up.column)}. Check --product-key, or add "
            "them to the table. If they are those categories already, ask with --allow-mixed-grains.",
            code=Code.GRAINS_DIFFER,
        )


def _policy(site: SiteContext) -> Policy:
    try:
        return site.config.settings().policy
    except InputError:
        raise PeerdError("its settings have mistakes. `peerd check` there lists them.", code=Code.POLICY) from None


def _check_against_earlier(connection: Connection, policy: Policy, sketch: I64) -> bool:
    """Returns whether no earlier round read these very baskets."""
    distances = [sketches.distance(sketch, earlier) for earlier in sketches.remembered(connection)]
    if 0 in distances:
        return False
    policy.check_change(min(distances, default=0))
    return True
