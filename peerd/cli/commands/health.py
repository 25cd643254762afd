import time
from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option


@click.command("health")
@home_option
@click.option("--wait", metavar="SECONDS", type=click.FloatRange(0), default=0, help="Keep trying for this long.")
def command(folder: Path, wait: float) -> None:
    """Exit with 0 if this site's own daemon answers, whatever the others do."""
    from peerd.site.rpc.control_channel import control_channel

    home, give_up = home_at(folder), time.monotonic() + wait
    # A daemon that was given a token makes its folder first.
    while not home.card_path.exists() and time.monotonic() < give_up:
        time.sleep(0.1)
    with control_channel(home, give_up - time.monotonic()):
        click.echo("serving")
