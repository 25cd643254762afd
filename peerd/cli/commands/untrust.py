from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option


@click.command("untrust")
@home_option
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def command(folder: Path, names: tuple[str, ...]) -> None:
    """Remove members or analysts, at once and on open connections too."""
    for card in home_at(folder).untrust(names):
        click.echo(f"Removed {card}")
