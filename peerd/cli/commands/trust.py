from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option, spread_change


@click.command("trust")
@home_option
@click.argument("paths", metavar="[CARD]...", type=Path, nargs=-1)
@click.option("--replace", is_flag=True, help="Accept a new key or role under a name that is trusted already.")
def command(folder: Path, paths: tuple[Path, ...], replace: bool) -> None:
    """Admit sites and analysts by their cards, or list who is trusted.

    Compare each fingerprint with its owner. A running daemon admits them at once. In a mesh that was formed by
    invitation, the other members hear of a site by themselves.
    """
    from peerd.site.identity.cards import Card
    from peerd.site.membership.changes import trust

    home = home_at(folder)
    if not paths:
        click.echo(f"This is {home.card()}")
    for card in trust(home, list(map(Card.read, paths)), replace) if paths else home.trusted().values():
        click.echo(f"Trusts {card}")
    if paths:
        spread_change(home)
