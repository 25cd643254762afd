from pathlib import Path

import click

from peerd.cli.site_options import changing_members, home_at, home_option


@click.command("trust")
@home_option
@click.argument("paths", metavar="[CARD]...", type=Path, nargs=-1)
@click.option("--replace", is_flag=True, help="Accept a new key or role under a name that is trusted already.")
def command(folder: Path, paths: tuple[Path, ...], replace: bool) -> None:
    """Admit sites and analysts by their cards, or list who is trusted.

    Compare each fingerprint with its owner. A running daemon admits them at once. In a mesh that was formed by
    invitation, the other members hear of a site by themselves, and a member's present card lets this site catch up.
    """
    from peerd.site.identity.cards import Card
    from peerd.site.membership.changes import own_card, trust

    home = home_at(folder)
    if paths:
        cards = list(map(Card.read, paths))
        with changing_members(home):
            cards = trust(home, cards, replace)
    else:
        click.echo(f"This is {own_card(home)}")
        cards = list(home.trusted().values())
    for card in cards:
        click.echo(f"Trusts {card}")
