"""A card is all that others need to know of a site, a relay or an analyst. It holds no secret."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

from peerd.errors import InputError
from peerd.site.config.files import read_toml
from peerd.site.identity import keys
from peerd.site.identity.addresses import Address, check_name

HOST_NAME = "peerd"
"""The one name in every certificate, so that an address can change without a new key."""


class CardRole(StrEnum):
    SITE = auto()
    RELAY = auto()
    """Carries the sites' connections, and has no data and no part in rounds."""
    ANALYST = auto()


@dataclass(frozen=True)
class Card:
    name: str
    address: Address | None
    """None for an analyst, and for a site that only dials out."""
    certificate: str
    role: CardRole = CardRole.SITE
    next_certificate: str = ""
    """While its key is being replaced: the one that it may show instead."""

    @property
    def certificates(self) -> list[str]:
        return [self.certificate, *filter(None, [self.next_certificate])]

    @staticmethod
    def read(path: Path) -> "Card":
        card = Card.of(read_toml(path), str(path))
        check_name(card.name, f"the name in {path}")
        return card

    @staticmethod
    def of(table: Mapping[str, Any], where: str) -> "Card":
        name, role, certificate = (table.get(field) for field in ("name", "role", "certificate"))
        if not isinstance(name, str) or role not in list(CardRole) or not isinstance(certificate, str):
            raise InputError(f"{where} is not a card. `peerd init` writes one, as card.toml in its folder.")
        try:
            certificate = keys.canonical(certificate)
            staged = keys.canonical(str(table["next_certificate"])) if "next_certificate" in table else ""
        except ValueError:
            raise InputError(f"the certificate of {name!r} in {where} is damaged. Get the card again.") from None
        has_address = role == CardRole.RELAY or (role == CardRole.SITE and "address" in table)
        address = Address.read(table.get("address"), f"the address in {where}") if has_address else None
        return Card(name, address, certificate, CardRole(role), staged)

    def table(self) -> dict[str, str]:
        address = {"address": str(self.address)} if self.address else {}
        staged = {"next_certificate": self.next_certificate} if self.next_certificate else {}
        return {"name": self.name, "role": self.role.value, **address, "certificate": self.certificate, **staged}

    @cached_property
    def fingerprint(self) -> bytes:
        return fingerprint_of(self.certificate)

    @cached_property
    def _validity(self) -> tuple[datetime, datetime]:
        return keys.validity(self.certificate)

    @property
    def expires(self) -> datetime:
        return self._validity[1]

    @property
    def expired(self) -> bool:
        return self.expires <= datetime.now(UTC)

    def invalidity(self) -> str | None:
        """Why this machine's clock puts the certificate out of date, in words that follow "the certificate"."""
        now, (start, end) = datetime.now(UTC), self._validity
        if now < start:
            return (
                f"is not valid before {start:%Y-%m-%d %H:%M} UTC, and the clock here says {now:%Y-%m-%d %H:%M}: "
                "correct this clock or, if the key was made under a wrong one, have its owner run `peerd rekey`"
            )
        if now >= end:
            return (
                f"expired on {end:%Y-%m-%d}, and the clock here says {now:%Y-%m-%d}: its owner must run `peerd rekey`"
            )
        return None

    def __str__(self) -> str:
        place = f" at {self.address}" if self.address else " (dials out)" * (self.role is CardRole.SITE)
        staged = f", changing to {fingerprint_of(self.next_certificate).hex(' ', 4)}" if self.next_certificate else ""
        return f"{self.role} {self.name}{place}, fingerprint {self.fingerprint.hex(' ', 4)}{staged}"


def fingerprint_of(certificate: str) -> bytes:
    return hashlib.sha256(base64.b64decode("".join(certificate.splitlines()[1:-1]))).digest()


def members_digest(cards: Iterable[Card]) -> int:
    """It catches lists that differ by mistake, so 32 bits are enough."""
    hashed = hashlib.sha256()
    for card in cards:
        hashed.update(card.fingerprint + hashlib.sha256(card.name.encode()).digest())
    return int.from_bytes(hashed.digest()[:4])
