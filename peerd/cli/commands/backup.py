from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option


@click.command("backup")
@home_option
@click.argument("target", metavar="NEW_DIR", type=Path)
def command(folder: Path, target: Path) -> None:
    """Copy a site as of one moment, also while it serves.

    The copy is a site's folder, private key included: to restore, serve it and run `peerd pending`.
    """
    from peerd.site.store.backup import back_up

    back_up(home_at(folder), target)
    click.echo(f"Backed up to {target}, which holds the site's private key and its baskets")
