"""The statements that a site holds. Each is signed, of this mesh, and comes after all that it refers to."""

from collections.abc import Iterable

from peerd.errors import BadMessageError, LimitError
from peerd.site.identity import keys
from peerd.site.limits import MAX_STATEMENTS, SPARE_REMOVALS
from peerd.site.membership.statements import Kind, Statement, claim, read_statement, succession


class History:
    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.mesh = ""
        self.statements: dict[str, Statement] = {}
        self.chains: dict[str, list[Statement]] = {}
        """By author."""
        self._certificates: dict[tuple[str, str], str] = {}
        for text in texts:
            self.add(read_statement(text))

    def add(self, statement: Statement) -> None:
        if statement.id in self.statements:
            return
        if len(self.statements) >= MAX_STATEMENTS + SPARE_REMOVALS * (statement.kind is Kind.REMOVE):
            raise LimitError(f"this mesh has made {MAX_STATEMENTS:,} changes of members, its limit. Form a new one.")
        if not self._is_sound(statement):
            raise BadMessageError("a statement is forged, is of another mesh, or follows one that is missing")
        self.mesh = self.mesh or statement.id
        self.statements[statement.id] = statement
        self.chains.setdefault(statement.author, []).append(statement)
        if statement.kind in (Kind.FOUND, Kind.ADMIT, Kind.STAGE):
            holder = statement.author if statement.kind is Kind.STAGE else statement.key_id
            self._certificates[holder, statement.key_id] = statement.certificate

    def merge(self, texts: Iterable[str]) -> int:
        """Adds what it can, and gives how many it refused."""
        refused = 0
        for text in texts:
            try:
                self.add(read_statement(text))
            except (BadMessageError, LimitError):
                refused += 1
        return refused

    def of_kind(self, *kinds: Kind) -> list[Statement]:
        return [one for one in self.statements.values() if one.kind in kinds]

    def heads(self, author: str) -> tuple[str, ...]:
        chain = self.chains.get(author, [])
        return tuple(sorted({one.id for one in chain}.difference(*(one.after for one in chain))))

    def up_to(self, heads: Iterable[str]) -> set[str]:
        """These statements, and all before them in their chains."""
        found, left = set(), list(heads)
        while left:
            if (one := left.pop()) not in found:
                found.add(one)
                left += self.statements[one].after
        return found

    def _is_sound(self, statement: Statement) -> bool:
        if statement.mesh != self.mesh or (statement.kind is Kind.FOUND) == bool(self.mesh):
            return False
        if statement.kind is Kind.FOUND:
            is_own = statement.author == statement.signer == statement.key_id
            return is_own and not statement.after and statement.is_signed_by(statement.certificate)
        certificate = self._certificates.get((statement.author, statement.signer))
        if not certificate or not statement.is_signed_by(certificate):
            return False
        if not (self._are_by(statement.after, statement.author) and self._are_by(statement.seen, statement.subject)):
            return False
        subject = self.statements.get(statement.subject)
        if statement.kind is Kind.ADMIT and statement.subject:
            return subject is not None and _redeems(statement, subject)
        if statement.kind is Kind.STAGE:
            return keys.has_signed(statement.certificate, statement.proof, *succession(self.mesh, statement.author))
        if statement.kind is Kind.SWITCH:
            is_staged = subject is not None and subject.kind is Kind.STAGE and subject.key_id == statement.signer
            return is_staged and statement.subject in self.up_to(statement.after)
        return True

    def _are_by(self, ids: Iterable[str], author: str) -> bool:
        return all(one in self.statements and self.statements[one].author == author for one in ids)


def _redeems(admission: Statement, invitation: Statement) -> bool:
    offered = invitation.kind, invitation.subject, invitation.name, invitation.role
    return offered == (Kind.INVITE, admission.author, admission.name, admission.role) and keys.has_signed(
        invitation.certificate, admission.proof, *claim(invitation.id, admission.card)
    )
