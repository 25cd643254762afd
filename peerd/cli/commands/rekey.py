import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerd.cli.confirming import confirm, yes_option
from peerd.cli.site_options import changing_members, home_at, home_option, record_config, valid_days_option

if TYPE_CHECKING:
    from peerd.site.config.home import Home

_SWITCH_SECONDS = 10


@click.command("rekey")
@home_option
@valid_days_option
@yes_option
def command(folder: Path, valid_days: int, yes: bool) -> None:
    """Replace the key and the card.

    In a mesh that was formed by invitation, the daemon switches once the members have the new key. Otherwise it does
    so at once.
    """
    from peerd.site.membership.ledger import is_invited

    home = home_at(folder)
    if is_invited(home):
        _stage(home, valid_days)
        return
    name = home.card().name
    confirm(f"Nobody will admit {name} until they trust its new card.", yes)
    click.echo(f"Made a new key for {home.rekey(valid_days)}")
    record_config(home)
    click.echo(f"Give {home.card_path} to the others, who admit it with `peerd trust --replace`.")


def _stage(home: "Home", valid_days: int) -> None:
    from peerd.site.config.lock import served_at
    from peerd.site.identity.cards import CardRole
    from peerd.site.membership.changes import stage_key
    from peerd.site.membership.ledger import Ledger

    is_private = home.settings().policy.is_private
    with changing_members(home):
        click.echo(f"Made a new key for {(card := stage_key(home, valid_days))}")
    give_up = time.monotonic() + _SWITCH_SECONDS * (not is_private and bool(served_at(home.folder)))
    while home.card() != card and time.monotonic() < give_up:
        time.sleep(0.05)
    if home.card() == card:
        click.echo("The members have it, and the daemon has switched.")
    else:
        click.echo(
            f"The old key holds until the daemon runs and the members have {'approved ' * is_private}the new one."
        )
    analysts = [name for name, one in home.trusted().items() if one.role is CardRole.ANALYST]
    if by_hand := [*analysts, *(one.card.name for one in Ledger(home).others if one.by_hand)]:
        click.echo(f"After the switch, these need {home.card_path} for `peerd trust --replace`: {', '.join(by_hand)}.")
