from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option
from peerd.errors import Code, PeerdError


@click.command("check")
@home_option
def command(folder: Path) -> None:
    """Check a site's settings, key and cards, and every checksum in its store.

    The daemon may be running or not.
    """
    from peerd.site.store.check import damage_in

    home = home_at(folder)
    home.check()
    if home.store_path.exists() and (damage := damage_in(home.store_path)):
        advice = "Restore a backup, or drop what is damaged and ingest it again."
        raise PeerdError("\n  ".join([f"{home.store_path} is damaged. {advice}", *damage]), code=Code.STORE_DAMAGED)
    click.echo(f"Found nothing wrong in {home.folder}")
