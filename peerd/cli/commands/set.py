from pathlib import Path

import click

from peerd.cli.confirming import confirm, yes_option
from peerd.cli.site_options import changing_members, home_at, home_option, record_config
from peerd.errors import InputError


@click.command("set")
@home_option
@click.argument("assignments", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--address", metavar="HOST:PORT", help="Put a new address on the card.")
@click.option("--no-address", is_flag=True, help="Take the address off the card, so that the site only dials out.")
@yes_option
def command(folder: Path, assignments: tuple[str, ...], address: str | None, no_address: bool, yes: bool) -> None:
    """Change a site's settings and policy, or show them.

    A running daemon applies a new policy from the next round on.
    """
    from peerd.site.config.lock import served_at
    from peerd.site.config.settings import READ_AT_START, listen_after_move, read_assignment, render
    from peerd.site.identity.addresses import ANY_LOOPBACK_PORT, Address
    from peerd.site.identity.cards import CardRole
    from peerd.site.membership.changes import move

    home = home_at(folder)
    card, given = home.site_card(), home.given_settings()
    public = Address.read_public(address, "--address") if address else None
    changes = dict(map(read_assignment, assignments))
    if no_address and (public or card.role is CardRole.RELAY):
        raise InputError("--no-address is for a site, not a relay, and goes without --address")
    if (moves := bool(public or no_address)) and "listen" not in changes:
        if public and card.address:
            changes |= listen_after_move(given, card.address, public)
        elif no_address or given.get("listen") == str(ANY_LOOPBACK_PORT):
            changes["listen"] = str(public or ANY_LOOPBACK_PORT)
    if given.get("sharing") == "private" and changes.get("sharing") in ("open", ""):
        confirm(f"{card.name} is private. Once it is open, any member can rebuild all of its baskets.", yes)
    if changes:
        home.change_settings(changes)
        click.echo(f"Changed {', '.join(changes)} in {home.settings_path}")
    for kept in ("baskets", "rounds"):
        if days := changes.get(f"keep_{kept}_days"):
            click.echo(f"Within a minute, a running daemon deletes the {kept} older than {days} days for good.")
    if moves:
        with changing_members(home) as spreads:
            click.echo(f"Moved {move(home, public)}")
        if not spreads:
            click.echo(f"Give {home.card_path} to the others, who admit it again with `peerd trust`.")
    if (late := [key for key in changes if key in READ_AT_START]) and served_at(home.folder):
        click.echo(f"Restart the daemon to apply {' and '.join(late)}.")
    if changes or moves:
        record_config(home)
    else:
        click.echo(render(given), nl=False)
