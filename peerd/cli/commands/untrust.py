from pathlib import Path

import click

from peerd.cli.site_options import changing_members, home_at, home_option


@click.command("untrust")
@home_option
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def command(folder: Path, names: tuple[str, ...]) -> None:
    """Remove members or analysts, at once and on open connections too, or withdraw their tokens.

    In a mesh that was formed by invitation, this removes a member at every site, for good.
    """
    from peerd.site.membership.changes import untrust

    home = home_at(folder)
    with changing_members(home):
        for line in untrust(home, names):
            click.echo(line)
