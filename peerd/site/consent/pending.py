"""What waits for this site's operator, and their decisions on it."""

from dataclasses import replace
from sqlite3 import Connection

from peerd.errors import InputError
from peerd.records.approvals import RESTORE, Approval, ApprovalRequest, Decision
from peerd.site.config.files import sync_folder
from peerd.site.context import SiteContext
from peerd.site.membership import approving
from peerd.site.membership.ledger import Ledger
from peerd.site.runtime.logs import log
from peerd.site.store import approvals, audit, cohorts
from peerd.site.store.approvals import Filed
from peerd.wording import shown

_RESTORED = (
    "This site was restored from a backup, and has forgotten all that happened after it.",
    "Until you approve, it admits no analyst and joins no round.",
    "First run `peerd untrust` for everyone who was removed since, set any later policy, and repeat later erasures.",
    "All its baskets will then count as read by an earlier round.",
)


def pending(site: SiteContext) -> list[ApprovalRequest]:
    with site.database.reading() as connection:
        rounds = [one.request for one in approvals.every(connection) if one.request.state is Approval.PENDING]
    restore = [_restore_request(site)] if site.is_restored else []
    return [*restore, *approving.waiting(Ledger(site.home)), *rounds]


def products_of(site: SiteContext, request_id: str) -> bytes:
    with site.database.reading() as connection:
        if not _filed(connection, request_id).request.question.options.get("roll_up"):
            raise InputError(f"request {request_id} has no product table")
        return approvals.products(connection, request_id)


def decide(site: SiteContext, decision: Decision) -> ApprovalRequest:
    """A decision can be changed until the round has run."""
    state = Approval.APPROVED if decision.approve else Approval.REJECTED
    if decision.id == RESTORE and site.is_restored:
        return _confirm_restore(site, state)
    request = approving.decide(site.home, decision.id, state)
    with site.database.writing() as connection:
        if request is None:
            filed = _filed(connection, decision.id)
            request = replace(filed.request, state=state)
            approvals.write(connection, replace(filed, request=request))
        audit.append(connection, "approval", request.id, " ".join([f"{state} for {request.asker}.", *request.reasons]))
    log.info(f"request {state}", extra={"request": request.id})
    return request


def _filed(connection: Connection, request_id: str) -> Filed:
    if filed := approvals.find(connection, request_id):
        return filed
    raise InputError(f"there is no request {shown(request_id)} here. `peerd pending` lists those that wait.")


def _restore_request(site: SiteContext) -> ApprovalRequest:
    return ApprovalRequest(
        RESTORE, RESTORE, asked=site.home.restored_path.stat().st_mtime_ns // 1000, reasons=_RESTORED
    )


def _confirm_restore(site: SiteContext, state: Approval) -> ApprovalRequest:
    if state is Approval.REJECTED:
        raise InputError("a restore cannot be rejected: until it is approved, the site stays closed")
    request = replace(_restore_request(site), state=state)
    site.record_config()
    with site.database.writing() as connection:
        cohorts.count_all_as_read(connection, site.store.files.folder)
        # An approval in the backup may have been used or withdrawn since.
        approvals.remove_all(connection)
        audit.append(connection, "approval", RESTORE, "confirmed that this backup serves again")
    site.home.restored_path.unlink()
    sync_folder(site.home.folder)
    return request
