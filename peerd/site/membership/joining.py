"""Makes a site's folder, or an analyst's, from a token."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from peerd.errors import BadMessageError, Code, InputError, PeerdError
from peerd.records.members import Application
from peerd.site.config.files import PRIVATE, replace_file
from peerd.site.config.home import Home, Trust, first_settings
from peerd.site.identity import keys
from peerd.site.identity.addresses import Address
from peerd.site.identity.cards import HOST_NAME, Card, CardRole
from peerd.site.limits import VALID_DAYS
from peerd.site.membership.history import History
from peerd.site.membership.ledger import Ledger
from peerd.site.membership.news import MOST_TURNS
from peerd.site.membership.roll import Roll
from peerd.site.membership.statements import claim
from peerd.site.membership.tokens import Token
from peerd.site.rpc.member_client import DirectClient
from peerd.wording import printable

_MEANING = {
    "open": "Any member can rebuild all of the others' baskets, and any member can invite more.",
    "private": "Only what several sites hold is released, and each operator approves each newcomer.",
}
_DRAFT = ".joining"
"""Holds the new key from before the token is used until the folder is whole, so that a join can be repeated."""


@dataclass(frozen=True)
class Prospect:
    """What a newcomer is shown before it decides."""

    name: str
    role: CardRole
    inviter: str
    sharing: str
    members: Sequence[str]

    def __str__(self) -> str:
        members = "".join(f"\n  {member}" for member in self.members)
        return (
            f"{self.inviter} invites you, as the {self.role} {self.name}, to a mesh of:{members}\n"
            f"The mesh is {self.sharing}. {_MEANING.get(self.sharing, '')}"
        )


def join(
    home: Home,
    token_text: str,
    confirm: Callable[[Prospect], object],
    address: Address | None = None,
    listen: Address | None = None,
    settings: Mapping[str, Any] = {},
    valid_days: float = VALID_DAYS,
) -> Card:
    """`confirm` raises to decline. A `sharing` among the settings insists on that kind of mesh."""
    token = Token.read(token_text)
    given = {**settings, **({"listen": str(listen)} if listen else {})}
    _check_offer(token.guest, address, given)
    begun = _begun(home, token)
    key, certificate = begun or keys.new_identity(HOST_NAME, valid_days)
    card = replace(token.guest, address=address, certificate=certificate)
    proofs = (keys.sign(signer, *claim(token.invitation, card)) for signer in (token.key, key))
    application, history = Application(str(address or ""), certificate, *proofs), History()
    with DirectClient(token.guest, token.key, token.contact) as contact:
        prospect = _look(contact, token, application, history)
        if given.setdefault("sharing", prospect.sharing) != prospect.sharing:
            raise InputError(f"this mesh is {prospect.sharing}, not {given['sharing']}. The token has not been used.")
        shown = History(one.text for one in history.statements.values())
        confirm(prospect)
        home.make_folder()
        with home.editing():
            if _begun(home, token) != begun:
                raise InputError(f"another `peerd join` is making {home.folder}")
            draft = json.dumps({"for": token.guest.certificate, "key": key.decode(), "certificate": certificate})
            replace_file(home.folder / _DRAFT, draft.encode(), PRIVATE)
            try:
                _fetch(contact, "Join", application, history)
            except PeerdError as error:
                if error.code is Code.NOT_TRUSTED and not begun:
                    (home.folder / _DRAFT).unlink()
                raise
            if card.role is CardRole.ANALYST:
                home.write_trust(Trust({token.contact.name: token.contact}))
                home.install(card, key)
            else:
                _write_member(home, card, key, given, history, shown)
            (home.folder / _DRAFT).unlink()
    return card


def _check_offer(guest: Card, address: Address | None, given: Mapping[str, Any]) -> None:
    if guest.expired:
        raise PeerdError(
            f"this token expired on {guest.expires:%Y-%m-%d at %H:%M} UTC. Ask for a new one.", code=Code.NOT_TRUSTED
        )
    if guest.role is CardRole.ANALYST and (address or given.keys() - {"sharing"}):
        raise InputError("this token is for an analyst, who runs no daemon and so takes no address or settings")
    if guest.role is CardRole.RELAY and not address:
        raise InputError("this token is for a relay. Give --address HOST:PORT, where the sites will reach it.")
    first_settings(address, given)


def _begun(home: Home, token: Token) -> tuple[bytes, str] | None:
    """The key and certificate of a join with this token that was cut short. Raises if the folder is in use."""
    if home.card_path.exists() or not (home.folder / _DRAFT).exists():
        home.check_vacant()
        return None
    try:
        draft = json.loads((home.folder / _DRAFT).read_text())
        return (draft["key"].encode(), draft["certificate"]) if draft["for"] == token.guest.certificate else None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{home.folder / _DRAFT} is damaged. Use another folder.") from None


def _look(contact: DirectClient, token: Token, application: Application, history: History) -> Prospect:
    guest = token.guest
    if guest.role is CardRole.ANALYST:
        offer = contact.apply("Look", application)
        members = list(map(printable, offer.members))
        return Prospect(guest.name, guest.role, token.contact.name, printable(offer.sharing), members)
    _fetch(contact, "Look", application, history)
    if not (invitation := history.statements.get(token.invitation)):
        raise BadMessageError(f"{token.contact.name} shows another mesh than the one that the token is for")
    roll = Roll(history)
    members = [
        f"{member.card}{'' if member.is_ready else ' (still joining)'}"
        for name, member in sorted(roll.members.items())
        if name != guest.name
    ]
    return Prospect(guest.name, guest.role, roll.name_of(invitation.author), invitation.sharing, members)


def _fetch(contact: DirectClient, rpc: str, application: Application, history: History) -> None:
    for _ in range(MOST_TURNS):
        held = list(history.statements)
        history.merge(contact.apply(rpc, replace(application, have=held)).statements)
        if len(history.statements) == len(held):
            return


def _write_member(
    home: Home, card: Card, key: bytes, given: Mapping[str, Any], history: History, shown: History
) -> None:
    own = keys.key_id(card.certificate)
    if not history.mesh or not Roll(history).by_id(own):
        raise BadMessageError("the member that the token names has not admitted this key. Ask for a new token.")
    home.write_settings(first_settings(card.address, given))
    home.ledger_path.unlink(missing_ok=True)
    ledger = Ledger(home)
    ledger.own, ledger.history = own, history
    ledger.approve_all(shown, staged_too=False)
    ledger.write()
    home.install(card, key)
    ledger.store()
