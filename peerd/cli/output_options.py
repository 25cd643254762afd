"""The options that say what to do with a result."""

from dataclasses import dataclass
from typing import Any

import click

from peerd.api.query import take
from peerd.cli.option_groups import option_group
from peerd.results.outputs import OutputFiles
from peerd.results.result import Result
from peerd.results.rule_query import RuleQuery


@dataclass(frozen=True)
class Outputs:
    rule_query: RuleQuery
    files: OutputFiles

    @staticmethod
    def read(keywords: dict[str, Any]) -> "Outputs":
        return Outputs(take(RuleQuery, keywords), take(OutputFiles, keywords))

    def deliver(self, result: Result) -> None:
        result.rule_query = self.rule_query
        if result.facts.left_out:
            click.echo(f"Mined without: {', '.join(result.facts.left_out)}", err=True)
        if self.files.paths:
            self.files.write(result)
        else:
            from peerd.cli.summary import show

            show(result)


output_options = option_group(
    "outputs",
    Outputs.read,
    click.option("--min-confidence", metavar="C", default=RuleQuery.min_confidence, show_default=True),
    click.option("--max-consequent", metavar="K", type=int, help="At most K items on a rule's right side."),
    click.option("--itemsets", metavar="PATH", help="Save the itemsets as .csv, .jsonl, .parquet or .txt."),
    click.option("--rules", metavar="PATH", help="Save the rules, likewise."),
    click.option("--stats", metavar="PATH.json", help="Save the round's figures."),
)
