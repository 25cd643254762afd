"""One round's request for approval at this site. The same question of the same asker is the same request."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from sqlite3 import Connection

from peerd.errors import Code, LimitError, PeerdError
from peerd.mining.roll_up import RollUp
from peerd.mining.window import DAY
from peerd.records.approvals import Approval, ApprovalRequest
from peerd.records.rounds import Asker
from peerd.site import limits
from peerd.site.context import SiteContext
from peerd.site.rounds.spec import RoundSpec
from peerd.site.runtime.logs import log
from peerd.site.store import approvals
from peerd.site.store.approvals import Filed
from peerd.site.store.database import now
from peerd.site.store.hashes import sha256
from peerd.wire.products import pack_products

EVERY_ROUND = "policy.approve_every_round is set."

_ID_BYTES = 4
_CHANGED_BY_A_SEARCH = "threshold", "target", "max_len", "by_site", "allow_mixed_grains"
_SEARCH_TIME = DAY // 24


def digest_of(*values: object) -> bytes:
    return sha256(json.dumps(values, sort_keys=True, default=asdict).encode())


class RoundRequest:
    def __init__(self, site: SiteContext, spec: RoundSpec, roll_up: RollUp | None) -> None:
        self._site, self._spec, self._roll_up = site, spec, roll_up
        self._question = replace(spec.invitation.question, rule_options="")
        self.is_own = spec.asker == Asker(site.name)
        """Then asking is the operator's consent."""

    @cached_property
    def digest(self) -> bytes:
        ignored = _CHANGED_BY_A_SEARCH if self._question.finds_threshold else ()
        asked = {name: value for name, value in self._question.to_fields().items() if name not in ignored}
        # The question has only a short digest of its table, for which an asker could find a second one.
        return digest_of(self._spec.asker, self._spec.sites, asked, self._roll_up and self._roll_up.category_of)

    @property
    def id(self) -> str:
        return self.digest[:_ID_BYTES].hex()

    def find(self, connection: Connection) -> Filed | None:
        filed = approvals.find(connection, self.id)
        if filed and filed.digest != self.digest:
            raise PeerdError(f"it has another request with the id {self.id}. Ask with another threshold.")
        return filed

    def state(self) -> Approval:
        if self.is_own:
            return Approval.APPROVED
        with self._site.database.reading() as connection:
            return filed.request.state if (filed := self.find(connection)) else Approval.PENDING

    def file(self, reasons: Sequence[str], least_group: int = 0, fingerprint: int = 0, again: bool = False) -> None:
        """An approval stands only while it is for this floor and fingerprint, and unless all must approve `again`."""
        if self.is_own:
            return
        spec = self._spec
        with self._site.database.writing() as connection:
            known = self.find(connection)
            if known is None:
                _check_room(connection, spec.starter)
            elif known.request.state is Approval.REJECTED or (known.is_for(least_group, fingerprint) and not again):
                return
            asker = spec.starter, spec.invitation.analyst
            request = ApprovalRequest(
                self.id, "round", Approval.PENDING, now(), *asker, self._question, spec.sites, least_group, reasons
            )
            filed = Filed(request, self.digest, fingerprint, now() + limits.REQUEST_DAYS * DAY)
            approvals.write(connection, filed, pack_products(self._roll_up) if self._roll_up and not known else b"")
        log.warning("approval needed", extra={"request": self.id, "asker": str(spec.asker)})

    def close(self, connection: Connection, *, used: bool) -> None:
        """An approval is for one round, or for an hour of a search's rounds. Unused, a decision stays."""
        filed = self.find(connection)
        if filed is None or filed.request.state is Approval.REJECTED:
            return
        if not used and filed.request.state is Approval.APPROVED:
            return
        if self._question.finds_threshold and filed.request.state is Approval.APPROVED:
            approvals.write(connection, replace(filed, expires=min(filed.expires, now() + _SEARCH_TIME)))
        else:
            approvals.remove(connection, self.id)

    def check_approved(self) -> None:
        """At an open site that wants every round approved."""
        if (state := self.state()) is Approval.REJECTED:
            raise self.rejection(f"the operator of {self._site.name}")
        if state is Approval.PENDING:
            self.file([EVERY_ROUND])
            raise self.wait(f"the operator of {self._site.name}", "its policy wants every round approved")

    def wait(self, whom: str, why: str) -> PeerdError:
        return PeerdError(
            f"the round waits for the approval of {whom}, since {why}. `peerd pending` there shows it, and "
            f"`peerd approve {self.id}` lets it run.",
            code=Code.NEEDS_APPROVAL,
        )

    def rejection(self, whom: str) -> PeerdError:
        return PeerdError(f"{whom} has rejected this question, which is request {self.id}.", code=Code.REJECTED)


def _check_room(connection: Connection, starter: str) -> None:
    filed = sum(one.request.starter == starter for one in approvals.every(connection))
    if filed >= limits.MAX_REQUESTS_PER_STARTER:
        raise LimitError(
            f"it holds {filed} requests for approval from {starter}, its limit. "
            f"Each goes when its round runs, or after {limits.REQUEST_DAYS} days.",
            code=Code.BUSY,
        )
