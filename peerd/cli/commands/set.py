from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option


@click.command("set")
@home_option
@click.argument("assignments", metavar="[KEY=VALUE]...", nargs=-1)
@click.option("--address", metavar="HOST:PORT", help="Put a new address on the card, for the others to trust again.")
def command(folder: Path, assignments: tuple[str, ...], address: str | None) -> None:
    """Change a site's settings and policy, or show them.

    A running daemon applies a new policy from the next round on.
    """
    from peerd.site.names import Address
    from peerd.site.settings import read_assignment, render

    home = home_at(folder)
    home.site_card()
    public = Address.read_public(address, "--address") if address else None
    if assignments:
        home.change_settings(dict(map(read_assignment, assignments)))
        click.echo(f"Changed {home.settings_path}")
    if public:
        click.echo(f"Moved {home.move(public)}")
    if not assignments and not public:
        click.echo(render(home.given_settings()), nl=False)
