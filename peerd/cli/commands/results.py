from pathlib import Path
from typing import Any

import click

from peerd.cli.output_options import output_options
from peerd.cli.site_options import home_option


@click.command("results")
@home_option
@click.argument("round_id", metavar="[ROUND]", required=False)
@output_options
def command(folder: Path, round_id: str | None, outputs: Any) -> None:
    """Show or write the stored result of a round: the latest, if none is named."""
    from peerd.api.connect import connect

    outputs.deliver(connect(folder).results(round_id))
