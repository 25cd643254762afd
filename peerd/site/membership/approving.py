"""At a private site: the newcomers and new keys that wait for its operator."""

from collections.abc import Iterator
from dataclasses import replace

from peerd.errors import InputError
from peerd.records.approvals import MEMBER, Approval, ApprovalRequest
from peerd.site.config.home import Home
from peerd.site.identity.cards import Card
from peerd.site.membership.ledger import Ledger, editing, grant
from peerd.site.membership.roll import Member
from peerd.site.membership.statements import Statement

# Enough that nobody can make a second key for an id that an operator has checked.
_ID_CHARACTERS = 16


def waiting(ledger: Ledger) -> list[ApprovalRequest]:
    return [request for _, _, request in _requests(ledger) if request.state is Approval.PENDING]


def decide(home: Home, request_id: str, state: Approval) -> ApprovalRequest | None:
    """None if no such request is about a member. A rejection can be overruled, and an approval is final."""
    if len(request_id) != _ID_CHARACTERS:
        return None
    with editing(home) as ledger:
        for key, holder, request in _requests(ledger):
            if request.id != request_id:
                continue
            if state is Approval.APPROVED:
                ledger.approve(key, holder)
            elif request.state is Approval.APPROVED:
                raise InputError("that key is admitted already. `peerd untrust NAME` removes its holder from the mesh.")
            else:
                ledger.rejected.add(grant(key, holder))
            return replace(request, state=state, reasons=request.reasons[:1])
    return None


def _requests(ledger: Ledger) -> Iterator[tuple[Statement, Card, ApprovalRequest]]:
    for member in ledger.others if ledger.mesh else ():
        is_known = any(ledger.has_approved(key, member.card) for key in member.keys)
        for key in filter(None, [member.keys[-1], member.staged if is_known else None]):
            granted = grant(key, member.card)
            state = Approval.REJECTED if granted in ledger.rejected else Approval.PENDING
            inviter = ledger.roll.name_of(ledger.roll.inviter_of(member))
            request = ApprovalRequest(
                granted[:_ID_CHARACTERS],
                MEMBER,
                Approval.APPROVED if granted in ledger.approved else state,
                key.time,
                inviter,
                sites=[member.card.name],
                reasons=_reasons(member, key, inviter, is_new=not is_known or key is member.admission),
            )
            yield key, member.card, request


def _reasons(member: Member, key: Statement, inviter: str, is_new: bool) -> list[str]:
    """What has happened, and then advice for the decision."""
    card = replace(member.card, certificate=key.certificate)
    compare = "Compare the fingerprint with its operator, whose `peerd trust` prints it."
    if not is_new:
        old = next(one for one in reversed(member.keys) if one is not key)
        change = replace(card, certificate=old.certificate, next_certificate=key.certificate)
        return [f"{card.name} has a new key: {change}.", compare]
    return [
        f"{inviter} has {'trusted' if member.by_hand else 'invited'} {card}.",
        compare,
        "Approve only a party that you know to be separate from every member: two that work together defeat the floor.",
    ]
