from pathlib import Path

import click

from peerd.api.outputs import Outputs
from peerd.cli.help import HeadedCommand
from peerd.cli.output_options import output_options
from peerd.cli.site_options import home_option
from peerd.cli.terminal import Terminal


@click.command(
    "results",
    cls=HeadedCommand,
    heading="Site",
    examples=["peerd results --home north --min-lift 1.5 --rules rules.csv"],
)
@home_option
@click.argument("round_id", metavar="[ROUND]", required=False)
@output_options
def command(folder: Path, round_id: str | None, outputs: Outputs) -> None:
    """Show or write the stored result of a round: the latest, if none is named."""
    from peerd.api.connect import connect

    with Terminal() as terminal:
        result = connect(folder).results(round_id)
        outputs.write(result, terminal.reporter)
        terminal.show(result, outputs)
