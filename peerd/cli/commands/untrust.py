from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option, record_config


@click.command("untrust")
@home_option
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def command(folder: Path, names: tuple[str, ...]) -> None:
    """Remove members or analysts, at once and on open connections too."""
    home = home_at(folder)
    for card in home.untrust(names):
        click.echo(f"Removed {card}")
    record_config(home)
