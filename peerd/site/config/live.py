"""The running daemon's view of its folder. Each look checks the files, so a change takes effect at once."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from peerd.errors import Code, InputError, PeerdError
from peerd.site.config.files import stamp
from peerd.site.config.home import Guest, Home
from peerd.site.config.settings import Settings
from peerd.site.identity.cards import Card, CardRole
from peerd.site.policy import Sharing
from peerd.site.runtime.logs import log


@dataclass(frozen=True, eq=False)
class Membership:
    """This site and those it trusts, at one moment."""

    own: Card
    key: bytes
    trusted: dict[str, Card]
    mistake: str = ""
    """Why nobody is trusted, when the list cannot be read."""
    joining: frozenset[str] = frozenset()
    """Sites that are admitted here, and take no part in rounds yet."""
    guests: dict[bytes, Guest] = field(default_factory=dict)
    """By certificate. They are not trusted, and may only make the calls that are meant for them."""
    removal: str = ""
    """Why this site is no member of its mesh any more."""

    @cached_property
    def members(self) -> dict[str, Card]:
        """All sites and relays, this one included, in order of name."""
        cards = {**self.trusted, self.own.name: self.own}
        return {name: cards[name] for name in sorted(cards) if cards[name].role is not CardRole.ANALYST}

    @cached_property
    def sites(self) -> dict[str, Card]:
        """The members that take part in rounds."""
        members = self.members.items()
        return {name: card for name, card in members if card.role is CardRole.SITE and name not in self.joining}

    @cached_property
    def by_certificate(self) -> dict[bytes, Card]:
        return {one.encode(): card for card in (*self.trusted.values(), self.own) for one in card.certificates}

    def check_not_removed(self) -> None:
        if self.removal:
            raise PeerdError(self.removal, code=Code.NOT_TRUSTED)


class LiveConfig:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._membership_stamps = self._stamps()
        self._membership = self._with_trust(*home.identity())
        self._settings_stamp = stamp(home.settings_path)
        self._settings = home.settings()

    def membership(self) -> Membership:
        stamps = self._stamps()
        if stamps != self._membership_stamps:
            self._membership = self._read_membership()
            self._membership_stamps = stamps
        return self._membership

    def settings(self) -> Settings:
        """Raises while the file has mistakes: a policy that is half edited must not admit anything."""
        current = stamp(self._home.settings_path)
        if current != self._settings_stamp:
            self._settings = self._home.settings()
            self._settings_stamp = current
        return self._settings

    @property
    def patience(self) -> int:
        """As of the last settings without mistakes."""
        with suppress(InputError):
            self.settings()
        return self._settings.patience_seconds

    @property
    def memory(self) -> int:
        """As of the last settings without mistakes."""
        with suppress(InputError):
            self.settings()
        return self._settings.memory

    @property
    def is_open(self) -> bool:
        """False while the settings have mistakes."""
        with suppress(InputError):
            return self.settings().policy.sharing is Sharing.OPEN
        return False

    def stamps(self) -> list[tuple[int, ...]]:
        """They change whenever the trust or the settings do."""
        return [*self._stamps(), stamp(self._home.settings_path)]

    def _stamps(self) -> list[tuple[int, ...]]:
        return [stamp(path) for path in (self._home.card_path, self._home.key_path, self._home.trusted_path)]

    def _with_trust(self, own: Card, key: bytes) -> Membership:
        trust = self._home.read_trust()
        guests = {guest.certificate.encode(): guest for guest in trust.guests}
        return Membership(own, key, trust.cards, "", frozenset(trust.joining), guests, trust.removal)

    def _read_membership(self) -> Membership:
        own, key = self._membership.own, self._membership.key
        try:
            own, key = self._home.identity()
        except InputError as error:
            log.warning("keeping the old key", extra={"cause": str(error)})
        try:
            return self._with_trust(own, key)
        except InputError as error:
            log.error("trusting nobody", extra={"cause": str(error)})
            return Membership(own, key, {}, str(error))
