from pathlib import Path

import click

from peerd.cli.output_options import Outputs, output_options, warnings_on_stderr
from peerd.cli.site_options import home_option


@click.command("results")
@home_option
@click.argument("round_id", metavar="[ROUND]", required=False)
@output_options
def command(folder: Path, round_id: str | None, outputs: Outputs) -> None:
    """Show or write the stored result of a round: the latest, if none is named."""
    from peerd.api.connect import connect

    with warnings_on_stderr():
        outputs.deliver(connect(folder).results(round_id))
