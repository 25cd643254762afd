"""Brings changes of trust and of the settings into the audit log, whether a command made them or an editor."""

import json
from contextlib import closing, suppress

from peerd.errors import PeerdError
from peerd.site.config.home import Home
from peerd.site.identity.cards import fingerprint_of
from peerd.site.store import audit, migrations
from peerd.site.store.database import Database


def record_config(home: Home, database: Database) -> None:
    # The files are read inside the transaction, so that two processes cannot log them out of order.
    with database.writing() as connection:
        trust = home.read_trust()
        cards = {card.name: str(card) for card in (home.card(), *trust.cards.values())}
        tokens = {
            f"token for {guest.name}": f"fingerprint {fingerprint_of(guest.certificate).hex(' ', 4)}"
            for guest in trust.guests
            if guest.is_invited
        }
        audit.append_changes(connection, "trust", tokens | cards)
        given = {
            key: json.dumps(value, ensure_ascii=False, default=str) for key, value in home.given_settings().items()
        }
        audit.append_changes(connection, "setting", given)


def record_config_now(home: Home) -> None:
    """For a command. What it cannot record, as on a full disk or before a migration, the daemon does later."""
    with suppress(PeerdError), closing(Database(home.store_path)) as database:
        if database.format == len(migrations.MIGRATIONS):
            record_config(home, database)
