"""A site's folder, or an analyst's: key, card, trusted cards, settings and store."""

import fcntl
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from peerd.errors import InputError
from peerd.files import expand_home
from peerd.site.config import settings
from peerd.site.config.files import PRIVATE, PUBLIC, STORE, owner_of, read_toml, replace_file
from peerd.site.config.settings import Settings
from peerd.site.identity import keys
from peerd.site.identity.addresses import ANY_LOOPBACK_PORT, Address
from peerd.site.identity.cards import HOST_NAME, Card, CardRole
from peerd.site.limits import VALID_DAYS


@dataclass(frozen=True)
class Guest:
    """A key that may connect, for one purpose: a token's to join, or a former member's to learn that it is out."""

    name: str
    certificate: str
    is_invited: bool


@dataclass(frozen=True)
class Trust:
    """What trusted.toml says. At a site that was set up by hand, it has only cards."""

    cards: dict[str, Card]
    joining: Sequence[str] = ()
    guests: Sequence[Guest] = ()
    removal: str = ""


class Home:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = expand_home(folder)
        self.key_path = self.folder / "key.pem"
        self._next_key_path = self.folder / ".next-key.pem"
        self.staged_key_path = self.folder / "staged-key.pem"
        """The key that this site will switch to, once the members of its mesh have it."""
        self.ledger_path = self.folder / "membership.json"
        self.card_path = self.folder / "card.toml"
        self.trusted_path = self.folder / "trusted.toml"
        self.settings_path = self.folder / "settings.toml"
        self.store_path = self.folder / STORE
        self.restored_path = self.folder / "restored"
        """A backup has this file until its operator confirms that it may serve again."""

    def create(
        self,
        name: str,
        address: Address | None,
        given: Mapping[str, Any] = {},
        valid_days: float = VALID_DAYS,
        role: CardRole = CardRole.SITE,
    ) -> Card:
        """A site with no address only dials out, and listens for its own commands alone."""
        if serves := role is not CardRole.ANALYST:
            given = first_settings(address, given)
        self.make_folder()
        with self.editing():
            self.check_vacant()
            if serves:
                self.write_settings(given)
            return self._new_key(Card(name, address, "", role), valid_days)

    def make_folder(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {self.folder}: {error.strerror}") from None

    def check_vacant(self) -> None:
        if self.key_path.exists():
            raise InputError(f"{self.folder} holds a key already. Use another folder, or `peerd rekey`.")
        for path in (self.card_path, self.settings_path, self.trusted_path, self.ledger_path):
            if path.exists():
                raise InputError(f"{path} is in the way, and would be overwritten. Use another folder.")

    def rekey(self, valid_days: float = VALID_DAYS) -> Card:
        card = self.card()
        with self.editing():
            return self._new_key(card, valid_days)

    def move(self, address: Address | None) -> Card:
        """Puts a new address on the card."""
        card = replace(self.site_card(), address=address)
        self._write_card(card)
        return card

    def card(self) -> Card:
        if not self.card_path.exists():
            raise InputError(f"{self.folder} is not a site's folder: it has no card.toml. Make one with `peerd init`.")
        return Card.of(read_toml(self.card_path), str(self.card_path))

    def site_card(self) -> Card:
        card = self.card()
        if card.role is CardRole.ANALYST:
            raise InputError(f"{self.folder} is an analyst's folder, which can only mine and read results")
        return card

    def identity(self) -> tuple[Card, bytes]:
        """The card, and its private key."""
        card, key = self.card(), self._read_key(self.key_path)
        if not keys.belong_together(key, card.certificate):
            # A rekey may be under way, or may have been cut short.
            with self.editing():
                card, key = self.card(), self._read_key(self.key_path)
        if not keys.belong_together(key, card.certificate):
            raise InputError(f"{self.key_path} is not the key of the card beside it. Restore it, or `peerd rekey`.")
        return card, key

    def key(self) -> bytes:
        """Under `editing`."""
        return self._read_key(self.key_path)

    def staged_key(self, certificate: str) -> bytes | None:
        key = self._read_key(self.staged_key_path) if self.staged_key_path.exists() else None
        return key if key and keys.belong_together(key, certificate) else None

    def become(self, card: Card) -> None:
        """Under `editing`: takes the address and the key that this site's own statements give it."""
        own = self.card()
        if card.certificate != own.certificate and (key := self.staged_key(card.certificate)):
            self.install(replace(card, next_certificate=""), key)
            self.staged_key_path.unlink()
        elif card.address != own.address:
            self._write_card(replace(own, address=card.address))

    def read_trust(self) -> Trust:
        given = read_toml(self.trusted_path) if self.trusted_path.exists() else {}
        try:
            cards = [Card.of(table, str(self.trusted_path)) for table in given.get("card", [])]
            guests = [Guest(**table) for table in given.get("guest", [])]
            guests = [replace(guest, certificate=keys.canonical(guest.certificate)) for guest in guests]
            joining = list(map(str, given.get("joining", [])))
        except InputError:
            raise
        except (TypeError, AttributeError, ValueError):
            raise InputError(
                f"{self.trusted_path} is not a list of cards. Remove it, and run `peerd trust` again."
            ) from None
        return Trust({card.name: card for card in cards}, joining, guests, str(given.get("removal", "")))

    def write_trust(self, trust: Trust) -> None:
        """Under `editing`."""
        rest = {"removal": trust.removal, "joining": list(trust.joining), "guest": list(map(asdict, trust.guests))}
        tables = {"card": [trust.cards[name].table() for name in sorted(trust.cards)]}
        content = tomli_w.dumps(tables | {k: v for k, v in rest.items() if v}, multiline_strings=True).encode()
        if not self.trusted_path.exists() or self.trusted_path.read_bytes() != content:
            replace_file(self.trusted_path, content, PUBLIC)

    def trusted(self) -> dict[str, Card]:
        return self.read_trust().cards

    def trust(self, cards: Iterable[Card], *, replacing: bool = False) -> list[Card]:
        """Admits all of the cards or none, and returns them without this folder's own."""
        self.card()
        with self.editing():
            return self.add_trusted(cards, replacing)

    def add_trusted(self, cards: Iterable[Card], replacing: bool = False) -> list[Card]:
        """As `trust`, under `editing`."""
        own, known = self.card(), self.read_trust()
        others = [replace(card, next_certificate="") for card in cards if card.certificate != own.certificate]
        for card in others:
            check_newcomer(card, own, known.cards, replacing)
            known.cards[card.name] = card
        self.write_trust(known)
        return others

    def untrust(self, names: Iterable[str]) -> list[Card]:
        self.card()
        with self.editing():
            return self.drop_trusted(names)

    def drop_trusted(self, names: Iterable[str]) -> list[Card]:
        """As `untrust`, under `editing`."""
        known = self.read_trust()
        if unknown := sorted(set(names) - known.cards.keys()):
            raise InputError(f"no card here is named {unknown[0]!r}. It trusts: {', '.join(known.cards) or 'nobody'}.")
        removed = [known.cards.pop(name) for name in dict.fromkeys(names)]
        self.write_trust(known)
        return removed

    def given_settings(self) -> dict[str, Any]:
        return settings.upgraded(settings.flatten(read_toml(self.settings_path)))

    def settings(self) -> Settings:
        given = self.given_settings()
        try:
            return settings.read_settings(given)
        except InputError as error:
            raise InputError("\n".join(f"{self.settings_path}: {line}" for line in str(error).splitlines())) from None

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        self.site_card()
        with self.editing():
            given = {**self.given_settings(), **changes}
            settings.read_settings(given)
            self.write_settings(given)

    def write_settings(self, given: Mapping[str, Any]) -> None:
        replace_file(self.settings_path, settings.render(given).encode(), PUBLIC)

    def check(self) -> None:
        """Raises with every mistake in a site's files, a line each."""
        card = self.site_card()
        mistakes = [f"the certificate {invalidity}."] if (invalidity := card.invalidity()) else []
        for read in (self.identity, self.trusted, self.settings, self._check_ownership):
            try:
                read()
            except InputError as error:
                mistakes += str(error).splitlines()
        if len(mistakes) > 1:
            raise InputError("\n  ".join([f"{len(mistakes)} mistakes in {self.folder}:", *mistakes]))
        if mistakes:
            raise InputError(mistakes[0])

    def _check_ownership(self) -> None:
        """Root can read anything, so reading does not show that the account which serves the site can."""
        owner = owner_of(self.folder).st_uid
        if owner and os.geteuid() == 0 and self.key_path.exists() and self.key_path.stat().st_uid != owner:
            raise InputError(f"the site's owner cannot read the private key. Run `chown {owner} {self.key_path}`.")

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Keeps other commands from changing the folder's small files."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            self._finish_rekey()
            yield
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _new_key(self, card: Card, valid_days: float) -> Card:
        key, certificate = keys.new_identity(HOST_NAME, valid_days)
        card = replace(card, certificate=certificate)
        self.install(card, key)
        return card

    def install(self, card: Card, key: bytes) -> None:
        """Under `editing`. The card's replacement decides: until then the old key holds, and after it the new."""
        replace_file(self._next_key_path, key, PRIVATE)
        try:
            self._write_card(card)
        finally:
            self._finish_rekey()

    def _finish_rekey(self) -> None:
        # A draft holds a private key too.
        for draft in self.folder.glob(f".{self._next_key_path.name}.*.part"):
            draft.unlink()
        if not self._next_key_path.exists():
            return
        if self.card_path.exists() and keys.belong_together(
            self._read_key(self._next_key_path), self.card().certificate
        ):
            self._next_key_path.replace(self.key_path)
        else:
            self._next_key_path.unlink()

    @staticmethod
    def _read_key(path: Path) -> bytes:
        try:
            if path.stat().st_mode & 0o077:
                raise InputError(f"others may read the private key. Run `chmod 600 {path}`.")
            return path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    def _write_card(self, card: Card) -> None:
        replace_file(self.card_path, tomli_w.dumps(card.table(), multiline_strings=True).encode(), PUBLIC)


def first_settings(address: Address | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Raises if they have mistakes."""
    given = {"listen": str(address or ANY_LOOPBACK_PORT), **given}
    settings.read_settings(given)
    return given


def check_newcomer(card: Card, own: Card, trusted: Mapping[str, Card], replacing: bool) -> None:
    known = trusted.get(card.name)
    if card.name == own.name:
        raise InputError(f"the card of {card.name!r} has this folder's name but another key. Names must differ.")
    if invalidity := card.invalidity():
        raise InputError(f"the certificate of {card.name} {invalidity}.")
    if known and (known.certificate, known.role) != (card.certificate, card.role) and not replacing:
        raise InputError(
            f"{card.name} is trusted already, with another key or role. "
            "Confirm the new fingerprint with its owner, then pass --replace."
        )
    for other in trusted.values():
        if other.certificate == card.certificate and other.name != card.name:
            raise InputError(f"the card of {card.name} has the key of {other.name}. Each needs a key of its own.")
    if own.role is CardRole.ANALYST and (not card.address or trusted.keys() - {card.name}):
        raise InputError("an analyst's folder trusts the one site that it asks. `peerd untrust` removes the old one.")
