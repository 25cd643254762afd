"""Decides whether this site takes part in a round, and brings its baskets to it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from sqlite3 import Connection

from peerd.errors import Code, InputError, PeerdError
from peerd.mining.filters import kept_column
from peerd.mining.query import Query
from peerd.mining.roll_up import RollUp
from peerd.mining.window import DAY, Window
from peerd.protocols.core.consent import Consent
from peerd.protocols.core.grains import NEXT_TO_NONE_PERCENT
from peerd.protocols.core.participant import DeclaredGrain, Participant
from peerd.protocols.registry import protocol_for
from peerd.records.rounds import UNAPPROVED, Asker, RoundRecord
from peerd.site.consent.request import RoundRequest
from peerd.site.consent.voting import PrivateConsent
from peerd.site.context import SiteContext
from peerd.site.policy import Policy
from peerd.site.rounds.extent import extent_of
from peerd.site.rounds.spec import RoundSpec
from peerd.site.store import audit, cohorts, rounds
from peerd.site.store.catalog import Snapshot
from peerd.site.store.database import now
from peerd.site.store.retention import check_kept
from peerd.wire.codec import check_protocol_is_known
from peerd.wording import shown

_SEGMENTS_COMPARED = 8


def admit_round(
    site: SiteContext,
    spec: RoundSpec,
    record: RoundRecord,
    until_end: ExitStack,
    accepted: Callable[[int], RollUp | None],
) -> Participant:
    """Raises to refuse, or stores the record. Calls `accepted` once the quick checks have passed.

    `accepted` is given the digest of this site's grain, and returns the question's product table, if it has one.
    """
    policy = _checked_policy(site, spec)
    query = spec.invitation.question.query()
    hides_sites = protocol_for(query).hides_sites
    snapshot = until_end.enter_context(site.store.pinned(spec.invitation.question.dataset))
    _check_columns(snapshot, query, hides_sites)
    if not query.allow_behind:
        check_kept(query.since, site.config.settings().keep_baskets_days)
    grain = DeclaredGrain(**vars(snapshot.grain)) if snapshot.grain else DeclaredGrain()
    roll_up = accepted(grain.digest)
    request = RoundRequest(site, spec, roll_up)
    is_approved_here = policy.approve_every_round and not policy.is_private
    if is_approved_here:
        request.check_approved()
    check_listed = partial(_unlisted_error, snapshot, query.window, None if query.allow_mixed_grains else roll_up)
    if not hides_sites and (error := check_listed()):
        raise error
    counter = site.counters.of(snapshot, replace(query.selection, roll_up=roll_up))

    def admit(min_count: int) -> None:
        # A site without baskets has nothing to give away, but under `private` the threshold is everyone's.
        if hides_sites or counter.size:
            policy.check_threshold(min_count, None if hides_sites else counter.size)
        if is_approved_here:
            with site.database.writing() as connection:
                request.close(connection, used=True)

    record.snapshot = snapshot.number
    # The store has the round before any message of it leaves.
    with site.database.writing(durable=False) as connection:
        if policy.rounds_per_day and not request.is_own:
            policy.check_rounds_today(spec.asker, _rounds_today(connection, site.name, spec.asker))
        if not policy.is_private:
            cohorts.count_as_read(connection, [snapshot])
        rounds.write(connection, record)

    me, starter = spec.sites.index(site.name), spec.sites.index(spec.starter)
    return Participant(
        spec.sites,
        me,
        starter,
        query,
        counter,
        snapshot.number,
        admit,
        least_group=policy.least_group if policy.is_private else 0,
        consent=PrivateConsent(site, spec, policy, snapshot, request) if policy.is_private else Consent(),
        lacks_listed_items=lambda: check_listed() is not None,
        extent=extent_of(snapshot, now(), query.since),
        now=None if site.is_throwaway else now(),
        grain=grain,
        starter_grain=grain.digest if me == starter else spec.invitation.grain_digest,
    )


def _checked_policy(site: SiteContext, spec: RoundSpec) -> Policy:
    site.check_confirmed()
    if spec.digest != spec.invitation.members_digest:
        raise PeerdError(
            f"its list of members ({', '.join(spec.sites)}) differs from that of {spec.starter}, in a name or a key. "
            "`peerd status` shows the difference. Use `peerd trust` or `peerd untrust` to make the lists agree, "
            "or `peerd approve` where a member is pending.",
            code=Code.MEMBERS_DIFFER,
        )
    check_protocol_is_known(spec.invitation.question)
    policy = site.policy()
    site.record_config()
    if len(spec.sites) > 1:
        policy.check_sharing(spec.starter, spec.invitation.private)
    if spec.asker != Asker(site.name):
        policy.check_asker(spec.asker)
    policy.check_question(spec.invitation.question)
    return policy


def _rounds_today(connection: Connection, here: str, asker: Asker) -> int:
    """By the audit log, which no drop shortens. A round that was refused here, or not approved, is not counted."""
    ended = (entry.round for entry in audit.entries(connection, "kind = 'round' AND time > ?", now() - DAY))
    return len(
        {
            one.round
            for one in (*filter(None, ended), *rounds.running(connection))
            if one.asker == asker and not (one.failure and _read_nothing(one, here))
        }
    )


def _read_nothing(record: RoundRecord, here: str) -> bool:
    failure = record.failure
    assert failure is not None
    return not record.snapshot or failure.code in UNAPPROVED or (failure.site, failure.code) == (here, Code.POLICY)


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


def _unlisted_error(snapshot: Snapshot, window: Window, roll_up: RollUp | None) -> PeerdError | None:
    """For a product table that is for other items than this site's, which would stay as they are."""
    if roll_up is None:
        return None
    listed = total = 0
    for segment in cohorts.segments_in(snapshot, window)[-_SEGMENTS_COMPARED:]:
        names, counts = segment.item_counts()
        listed += int(counts[[name in roll_up.category_of for name in names]].sum())
        total += int(counts.sum())
    if 100 * listed >= NEXT_TO_NONE_PERCENT * total:
        return None
    return PeerdError(
        f"{'almost ' if listed else ''}none of its items{f' ({snapshot.grain})' if snapshot.grain else ''} are in "
        f"the product table, so they cannot be rolled up to {shown(roll_up.column)}. Check --product-key, or add "
        "them to the table. If they are those categories already, ask with --allow-mixed-grains.",
        code=Code.GRAINS_DIFFER,
    )
