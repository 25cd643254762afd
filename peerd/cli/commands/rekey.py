from pathlib import Path

import click

from peerd.cli.confirming import confirm, yes_option
from peerd.cli.site_options import home_at, home_option, record_config, valid_days_option


@click.command("rekey")
@home_option
@valid_days_option
@yes_option
def command(folder: Path, valid_days: int, yes: bool) -> None:
    """Replace the key and the card. A running daemon switches at once."""
    home = home_at(folder)
    name = home.card().name
    confirm(f"Nobody will admit {name} until they trust its new card.", yes)
    click.echo(f"Made a new key for {home.rekey(valid_days)}")
    record_config(home)
    click.echo(f"Give {home.card_path} to the others, who admit it with `peerd trust --replace`.")
