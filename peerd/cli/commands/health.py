from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option


@click.command("health")
@home_option
@click.option("--wait", metavar="SECONDS", type=click.FloatRange(0), default=0, help="Keep trying for this long.")
def command(folder: Path, wait: float) -> None:
    """Exit with 0 if this site's own daemon answers, whatever the others do."""
    from peerd.site.rpc.control_channel import control_channel

    with control_channel(home_at(folder), wait):
        click.echo("serving")
