"""A statement is one signed change to a mesh's members. Its text is a signature, a blank and a JSON object."""

import hashlib
import json
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum, auto
from functools import cached_property, lru_cache
from typing import Any

from peerd.errors import BadMessageError, InputError
from peerd.site.identity import keys
from peerd.site.identity.addresses import Address, check_name
from peerd.site.identity.cards import Card, CardRole
from peerd.site.limits import MAX_STATEMENT_CHARACTERS, MAX_STATEMENTS
from peerd.site.policy import Sharing

_PURPOSE = "statement"


class Kind(StrEnum):
    FOUND = auto()
    """The first statement, with its author's card. Its id is the mesh's."""
    INVITE = auto()
    """A token's certificate, with the name, role and sharing on offer. `subject` is the member that may redeem it."""
    ADMIT = auto()
    """A newcomer's card. `subject` is its invitation, or empty if it was trusted by hand."""
    REMOVE = auto()
    """`subject` is a member, of whose statements only those up to `seen` still count, or an invitation."""
    MOVE = auto()
    STAGE = auto()
    """The certificate of the author's next key."""
    SWITCH = auto()
    """Signed by the key that `subject` staged. It retires the key before."""
    READY = auto()


@dataclass(frozen=True)
class Statement:
    kind: Kind
    mesh: str = ""
    author: str = ""
    """A member is known by the id of its first key."""
    signer: str = ""
    after: tuple[str, ...] = ()
    """The author's latest statements. There are several once a restored backup has spoken before it caught up."""
    time: int = 0
    subject: str = ""
    seen: tuple[str, ...] = ()
    name: str = ""
    role: str = ""
    address: str = ""
    certificate: str = ""
    sharing: str = ""
    proof: str = ""
    """A second signature, by the token's key or the staged one."""
    text: str = field(default="", repr=False)

    @staticmethod
    def about(kind: Kind, card: Card, subject: str = "", proof: str = "") -> "Statement":
        address = str(card.address or "")
        draft = Statement(kind, name=card.name, role=card.role, address=address, certificate=card.certificate)
        return replace(draft, subject=subject, proof=proof)

    def signed(self, key: bytes) -> "Statement":
        body = json.dumps({name: value for name in _FIELDS if (value := getattr(self, name))}, separators=(",", ":"))
        return read_statement(f"{keys.sign(key, _PURPOSE, body)} {body}")

    def is_signed_by(self, certificate: str) -> bool:
        signature, _, body = self.text.partition(" ")
        return keys.has_signed(certificate, signature, _PURPOSE, body)

    @cached_property
    def id(self) -> str:
        """Of the body alone, since anyone can turn an ECDSA signature into a second one."""
        return hashlib.sha256(self.text.partition(" ")[2].encode()).hexdigest()

    @cached_property
    def key_id(self) -> str:
        return keys.key_id(self.certificate)

    @cached_property
    def place(self) -> Address | None:
        return Address.read_public(self.address, "an address") if self.address else None

    @cached_property
    def card(self) -> Card:
        return Card(self.name, self.place, self.certificate, CardRole(self.role))


_FIELDS = {one.name: type(one.default) for one in fields(Statement) if one.name != "text"} | {"kind": str}


@lru_cache(2 * MAX_STATEMENTS)
def read_statement(text: str) -> Statement:
    """Checks its form. Whose signature it needs, only the statements before it can tell."""
    try:
        if len(text) > MAX_STATEMENT_CHARACTERS or not text.isascii():
            raise ValueError
        given = json.loads(text.partition(" ")[2])
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in given.items()
        }
        if any(type(value) is not _FIELDS[name] for name, value in values.items()):
            raise ValueError
        statement = Statement(Kind(values.pop("kind")), **values, text=text)
        _check(statement)
    except (ValueError, KeyError, AttributeError, RecursionError, InputError):
        raise BadMessageError("a statement is malformed") from None
    return statement


def _check(statement: Statement) -> None:
    kind, place = statement.kind, statement.place
    sound = [0 <= statement.time < 2**62, *(isinstance(one, str) for one in (*statement.after, *statement.seen))]
    if kind in (Kind.FOUND, Kind.INVITE, Kind.ADMIT, Kind.STAGE):
        sound += [keys.canonical(statement.certificate) == statement.certificate, bool(statement.key_id)]
    if kind in (Kind.FOUND, Kind.INVITE, Kind.ADMIT):
        check_name(statement.name, "a name")
        needs_address = statement.role == CardRole.RELAY and kind is not Kind.INVITE
        sound += [statement.role in (CardRole.SITE, CardRole.RELAY), bool(place) or not needs_address]
    if kind is Kind.INVITE:
        sound.append(statement.sharing in (Sharing.OPEN, Sharing.PRIVATE))
    if not all(sound):
        raise ValueError


def claim(invitation: str, card: Card) -> tuple[str, ...]:
    """What a token's key signs, so that the member who redeems it cannot put another card in its place."""
    return "join", invitation, card.name, card.role, str(card.address or ""), card.certificate


def succession(mesh: str, member: str) -> tuple[str, ...]:
    """What a staged key signs, so that nobody can stage another's."""
    return "stage", mesh, member
