from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option, record_config
from peerd.errors import InputError
from peerd.wording import seconds_in

_LONGEST_DAYS = 90


@click.command("invite")
@home_option
@click.argument("name")
@click.option("--analyst", is_flag=True, help="Invite someone who mines and reads results through this site.")
@click.option("--relay", is_flag=True, help="Invite a relay, which carries the sites' connections and has no data.")
@click.option("--expires", metavar="TIME", default="1d", show_default=True, help="How long the token lasts.")
def command(folder: Path, name: str, analyst: bool, relay: bool, expires: str) -> None:
    """Print a token with which NAME can join, once.

    Whoever has the token can use it, so send it as you would a password. `peerd untrust NAME` withdraws it.
    """
    from peerd.site.config.lock import served_at
    from peerd.site.identity.addresses import check_name
    from peerd.site.identity.cards import CardRole
    from peerd.site.membership.changes import invite
    from peerd.site.membership.ledger import Ledger

    if analyst and relay:
        raise InputError("give --analyst or --relay, not both")
    home, role = home_at(folder), CardRole.ANALYST if analyst else CardRole.RELAY if relay else CardRole.SITE
    token = invite(home, check_name(name, "NAME"), role, _days(expires))
    record_config(home)
    if not analyst and (by_hand := sorted(one.card.name for one in Ledger(home).others if one.by_hand)):
        click.echo(f"Set up by hand, and so must `peerd trust` the card of {name}: {', '.join(by_hand)}.", err=True)
    if token.contact.name == home.card().name and not served_at(home.folder):
        click.echo(f"{name} can join only while the daemon of {token.contact.name} runs.", err=True)
    click.echo(
        f"With this token, `peerd join --home DIR TOKEN` makes the {role} {name}, through {token.contact.name} at "
        f"{token.contact.address}. It works once, until {token.guest.expires:%Y-%m-%d %H:%M} UTC.",
        err=True,
    )
    click.echo(token.text())


def _days(expires: str) -> float:
    if not 0 < (days := (seconds_in(expires) or 0) / 86400) <= _LONGEST_DAYS:
        raise InputError(f"--expires is a time such as 15m, 2h or 7d, and at most {_LONGEST_DAYS}d, not {expires!r}")
    return days
