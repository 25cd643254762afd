"""No subtraction without consent: how a private site votes on a round, and what it does with the joint votes."""

from collections.abc import Sequence
from dataclasses import replace
from sqlite3 import Connection

from peerd.errors import Code, LimitError, PeerdError
from peerd.protocols.core.consent import MAX_COHORTS_OFFERED, Consent, Votes
from peerd.records.approvals import Approval
from peerd.site.consent import reasons
from peerd.site.consent.request import EVERY_ROUND, RoundRequest, digest_of
from peerd.site.context import SiteContext
from peerd.site.policy import Policy
from peerd.site.rounds.spec import RoundSpec
from peerd.site.store import approvals, cohorts
from peerd.site.store.catalog import Snapshot
from peerd.site.store.cohorts import Cohort
from peerd.site.store.database import now
from peerd.site.store.read_baskets import ReadBaskets


class PrivateConsent(Consent):
    """It never applies the question's filter, so neither a vote nor the time it takes depends on what that matches."""

    def __init__(
        self, site: SiteContext, spec: RoundSpec, policy: Policy, snapshot: Snapshot, request: RoundRequest
    ) -> None:
        self._site, self._policy, self._snapshot, self._request = site, policy, snapshot, request
        question, window = replace(spec.invitation.question, rule_options=""), spec.invitation.question.window
        self._baskets = ReadBaskets(site.store, snapshot, window)
        # A filtered round repeats only the very question that was approved.
        selection = request.digest.hex() if question.filters else ""
        self._cohort = Cohort(
            spec.invitation.round,
            now(),
            digest_of(spec.sites, question.dataset, window, selection),
            question=question,
            sites=spec.sites,
            end=now() if window.until is None else min(window.until, now()),
        )
        with site.database.reading() as connection:
            self._earlier = self._overlapping(connection)

    def _overlapping(self, connection: Connection) -> list[Cohort]:
        cohort = self._cohort
        return [one for one in cohorts.every(connection) if one.scope == cohort.scope or cohort.overlaps(one)]

    def cohorts(self) -> Sequence[int]:
        return [one.round for one in self._earlier if one.scope == self._cohort.scope][-MAX_COHORTS_OFFERED:]

    def vote(self, least_group: int, cohorts_offered: Sequence[int], /) -> Votes:
        baskets, fingerprint = cohorts.fingerprint(self._snapshot, self._cohort.question.window)
        self._cohort = cohort = replace(self._cohort, least_group=least_group, baskets=baskets, fingerprint=fingerprint)
        same = {one.round for one in self._earlier if cohort.repeats(one)}
        with self._site.database.reading() as connection:
            filed = self._request.find(connection)
        state, is_own = filed.request.state if filed else Approval.PENDING, self._request.is_own
        # An approval that only the policy asked for has no floor, and says nothing of subtraction.
        approved = filed is not None and state is Approval.APPROVED and filed.request.least_group > 0
        return Votes(
            same_baskets=[one in same for one in cohorts_offered],
            unread=not (reasons.of_question(cohort.question) or self._earlier or self._baskets.any_read()),
            approved=is_own or approved,
            approved_baskets=is_own or bool(approved and filed and filed.is_for(least_group, self._fingerprint)),
            not_rejected=state is not Approval.REJECTED,
            meets_policy=is_own or state is Approval.APPROVED or not self._policy.approve_every_round,
        )

    @property
    def _fingerprint(self) -> int:
        """What an approval is for. A round that ran unasked meanwhile may be one more to subtract it from."""
        return (self._cohort.fingerprint + sum(not one.approved for one in self._earlier)) % 2**64

    def settle(self, joint: Votes) -> PeerdError | None:
        request, is_repeat = self._request, any(joint.same_baskets)
        if not joint.not_rejected:
            with self._site.database.writing() as connection:
                request.close(connection, used=False)
            return request.rejection("a member's operator")
        if not (is_repeat or joint.unread or joint.approved_baskets):
            return self._ask_every_operator(again=joint.approved)
        if not joint.meets_policy:
            if self._policy.approve_every_round and request.state() is Approval.PENDING:
                request.file([EVERY_ROUND])
            return request.wait("a member's operator", "that site's policy wants every round approved")
        if not is_repeat:
            self._baskets.record(self._cohort.end)
        with self._site.database.writing(durable=not is_repeat) as connection:
            if not is_repeat:
                self._record(connection, replace(self._cohort, approved=not joint.unread))
            request.close(connection, used=True)
        return None

    def _ask_every_operator(self, again: bool) -> PeerdError:
        cohort, request = self._cohort, self._request
        with self._site.database.reading() as connection:
            others = [one.request for one in approvals.every(connection) if one.digest != request.digest]
        request.file(reasons.for_operator(cohort, self._earlier, others), cohort.least_group, self._fingerprint, again)
        why = reasons.of_question(cohort.question) or "an earlier round may have read some of the same days or baskets"
        if again:
            why = "the baskets or the earlier rounds have changed since it was approved"
        return request.wait("every member's operator", why)

    def _record(self, connection: Connection, cohort: Cohort) -> None:
        if any(one not in self._earlier and not cohort.repeats(one) for one in self._overlapping(connection)):
            cause = "another round has just begun to read some of the same days"
            raise LimitError(f"{cause}. Ask again, which may now need approval.", code=Code.BUSY)
        cohorts.add(connection, cohort)
