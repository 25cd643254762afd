"""A site's membership.json: its mesh's statements and its operator's decisions. trusted.toml follows from it."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from peerd.errors import Code, InputError, PeerdError
from peerd.site.config.files import PRIVATE, replace_file
from peerd.site.config.home import Guest, Home, Trust
from peerd.site.identity import keys
from peerd.site.identity.cards import Card, CardRole
from peerd.site.limits import MAX_GUESTS_OF_A_KIND
from peerd.site.membership.history import History
from peerd.site.membership.roll import Member, Roll
from peerd.site.membership.statements import Kind, Statement
from peerd.site.policy import Sharing


@dataclass
class AnalystInvitation:
    """An analyst is known to one site only, so no statement speaks of one."""

    name: str
    certificate: str
    used_by: str = ""

    @property
    def card(self) -> Card:
        return Card(self.name, None, self.certificate, CardRole.ANALYST)


class Ledger:
    """As the file was when this was made. Only `editing` stores a change."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._roll: tuple[object, Roll] | None = None
        try:
            self._stored = home.ledger_path.read_text() if home.ledger_path.exists() else ""
            given = json.loads(self._stored or "{}")
            self.own: str = given.get("own", "")
            self.history = History(given.get("statements", ()))
            self.approved: set[str] = set(given.get("approved", ()))
            self.heeded: set[str] = set(given.get("heeded", ()))
            """The ids of approved keys, and of the statements that this site has taken as they came."""
            self.rejected: set[str] = set(given.get("rejected", ()))
            self.analysts = [AnalystInvitation(**one) for one in given.get("analysts", ())]
            if self.history.mesh and self.own not in {a.key_id for a in self.history.of_kind(Kind.FOUND, Kind.ADMIT)}:
                raise ValueError
        except OSError as error:
            raise InputError(f"cannot read {home.ledger_path}: {error.strerror}") from None
        except (ValueError, TypeError, AttributeError, PeerdError):
            raise InputError(
                f"{home.ledger_path} is damaged. Copy it from a backup: the members will send what is newer."
            ) from None

    @property
    def mesh(self) -> str:
        """Empty at a site that has neither joined nor invited another."""
        return self.history.mesh

    @property
    def asks_operator(self) -> bool:
        """Raises while the settings have mistakes, since what it admits meanwhile would stay."""
        return self.home.card().role is CardRole.SITE and self.home.settings().policy.sharing is not Sharing.OPEN

    @property
    def roll(self) -> Roll:
        state = len(self.history.statements), len(self.heeded)
        if not self._roll or self._roll[0] != state:
            self._roll = state, Roll(self.history, self.heeded if self.asks_operator else None)
        return self._roll[1]

    @property
    def removal(self) -> str:
        """Why this site is no member any more, if it knows that."""
        former = self.roll.former.get(self.own) if self.mesh else None
        return f"{former.member.card.name} {former.why}. To return, join with a new token and folder." if former else ""

    @property
    def me(self) -> Member:
        if member := self.roll.by_id(self.own):
            return member
        raise PeerdError(self.removal, code=Code.NOT_TRUSTED)

    @property
    def others(self) -> list[Member]:
        return [member for member in self.roll.members.values() if member.id != self.own]

    def say(self, draft: Statement, key: bytes | None = None, signer: str = "") -> Statement:
        """Signs with the site's present key, unless another is given."""
        if self.mesh:
            signer = signer or self.me.keys[-1].key_id
        after, now = self.history.heads(self.own), time.time_ns() // 1000
        draft = replace(draft, mesh=self.mesh, author=self.own, signer=signer or self.own, after=after, time=now)
        statement = draft.signed(key or self.home.key())
        if self.mesh and not key and keys.key_id(self.home.card().certificate) != signer:
            raise InputError("this folder's key has been replaced since it was copied. Restore a later backup.")
        self.history.add(statement)
        self.heeded.add(statement.signer)
        return statement

    def approve(self, key: Statement, holder: Card) -> None:
        self.approved.add(grant(key, holder))
        self.rejected.discard(grant(key, holder))
        self.heeded.add(key.key_id)

    def approve_all(self, history: History, staged_too: bool) -> None:
        for member in Roll(history).members.values():
            for key in filter(None, [*member.keys, member.staged if staged_too else None]):
                self.approve(key, member.card)
        self.heeded.update(one.id for one in history.of_kind(Kind.FOUND, Kind.ADMIT, Kind.REMOVE))

    def has_approved(self, key: Statement | None, holder: Card) -> bool:
        return key is not None and grant(key, holder) in self.approved

    def open_invitations(self) -> list[Statement]:
        used = {one.subject for one in self.history.of_kind(Kind.ADMIT)}
        invitations = self.history.of_kind(Kind.INVITE)
        return [one for one in invitations if one.id not in used and self.roll.stands(one) and not one.card.expired]

    def store(self) -> None:
        """Under `Home.editing`. Calling it again completes what a crash has cut short."""
        self.analysts = [one for one in self.analysts if not one.card.expired]
        if not (self.mesh or self.analysts or self._stored):
            return
        if self.mesh:
            self._approve_unasked()
        self.write()
        guests = [Guest(one.name, one.certificate, is_invited=True) for one in self.analysts]
        known = self.home.read_trust()
        self.home.write_trust(self._trust(known, guests) if self.mesh else replace(known, guests=guests))
        if self.mesh and not self.removal:
            self.home.become(self.me.card)

    def write(self) -> None:
        content = {
            "own": self.own,
            "statements": [one.text for one in self.history.statements.values()],
            "approved": sorted(self.approved),
            "heeded": sorted(self.heeded),
            "rejected": sorted(self.rejected),
            "analysts": list(map(asdict, self.analysts)),
        }
        if (text := json.dumps(content, indent=1) + "\n") != self._stored:
            replace_file(self.home.ledger_path, text.encode(), PRIVATE)
            self._stored = text

    def _approve_unasked(self) -> None:
        if not self.asks_operator:
            self.approve_all(self.history, staged_too=True)
            return
        for member in self.others:
            # Inviting, or trusting by hand, is this operator's consent.
            if self.roll.inviter_of(member) == self.own:
                self.approve(member.admission, member.card)

    def _trust(self, known: Trust, guests: list[Guest]) -> Trust:
        cards = {name: card for name, card in known.cards.items() if card.role is CardRole.ANALYST}
        for member in self.others:
            if approved := [key for key in member.keys if self.has_approved(key, member.card)]:
                staged = member.card.next_certificate if self.has_approved(member.staged, member.card) else ""
                # A member takes an analyst's name, since rounds need the same members everywhere.
                cards[member.card.name] = replace(
                    member.card, certificate=approved[-1].certificate, next_certificate=staged
                )
        invited = [one for one in self.history.of_kind(Kind.INVITE) if one.subject == self.own and not one.card.expired]
        guests += [Guest(one.name, one.certificate, is_invited=True) for one in invited[-MAX_GUESTS_OF_A_KIND:]]
        former = [one.member for one in self.roll.former.values() if one.member.id != self.own]
        guests += [Guest(one.card.name, one.card.certificate, False) for one in former[-MAX_GUESTS_OF_A_KIND:]]
        joining = sorted(name for name, member in self.roll.members.items() if not member.is_ready)
        return Trust(cards, joining, guests, self.removal)


def grant(key: Statement, holder: Card) -> str:
    """An approval is of a key under one name and role, or a relay could be turned into a site unasked."""
    return hashlib.sha256(f"{key.key_id} {holder.role} {holder.name}".encode()).hexdigest()


@contextmanager
def editing(home: Home) -> Iterator[Ledger]:
    """Nothing is stored if the block raises."""
    home.site_card()
    with home.editing():
        ledger = Ledger(home)
        yield ledger
        ledger.store()


def is_invited(home: Home) -> bool:
    """Whether the site is in a mesh that was formed by invitation."""
    return bool(Ledger(home).mesh)
