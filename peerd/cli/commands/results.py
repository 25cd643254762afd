from dataclasses import replace
from pathlib import Path

import click

from peerd.api.outputs import Outputs
from peerd.cli.help import HeadedCommand
from peerd.cli.output_options import given_options, output_options, reset_option
from peerd.cli.site_options import home_option
from peerd.cli.terminal import Terminal
from peerd.results.rules.query import RuleQuery
from peerd.wording import printable


@click.command(
    "results",
    cls=HeadedCommand,
    heading="Site",
    examples=["peerd results --home north --min-lift 1.5 --rules rules.csv"],
)
@home_option
@click.argument("round_id", metavar="[ROUND]", required=False)
@output_options
@reset_option
def command(folder: Path, round_id: str | None, outputs: Outputs, reset_rule_options: bool) -> None:
    """Show or write the stored result of a round: the latest, if none is named.

    In an open mesh, one that this site missed is fetched from a member. The rule options are those that the
    round was asked with, but for any given here.
    """
    from peerd.api.connect import connect

    with Terminal() as terminal:
        result = connect(folder).results(round_id)
        if not (reset_rule_options or outputs.hides_rules):
            given = given_options(outputs.rule_query)
            outputs = replace(outputs, rule_query=result.rule_query.changed(given))
            if kept := result.rule_query.changed({name: getattr(RuleQuery, name) for name in given}).as_options:
                terminal.reporter.notice(f"As asked in the round: {printable(kept)} (--reset-rule-options drops this)")
        outputs.write(result, terminal.reporter)
        terminal.show(result, outputs)
