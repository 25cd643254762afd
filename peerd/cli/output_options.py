"""The options that say what to do with a result."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

from peerd.api.query import take, warn_of_mesh
from peerd.cli.option_groups import option_group
from peerd.results.output.files import OutputFiles
from peerd.results.result import Result
from peerd.results.rules.measures import MEASURES
from peerd.results.rules.query import RuleQuery


@contextmanager
def warnings_on_stderr() -> Iterator[None]:
    """The API's warnings, once each and without Python's file and line."""
    seen = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            click.echo(f"warning: {message}", err=True)

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield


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
        with warnings_on_stderr():
            warn_of_mesh(result)
            if not self.files.paths:
                from peerd.cli.summary import show

                show(result)
            elif self._write(result):
                from peerd.results.overview import overview_of

                click.echo(overview_of(result, 1).advice, err=True)

    def _write(self, result: Result) -> bool:
        """Returns whether a table came out empty."""
        if self.files.rules is None and self.files.report is None and self.rule_query.narrowing:
            click.echo(f"warning: {self.rule_query.narrowing[0]} narrows rules, and no output shows any", err=True)
        return self.files.write(result) == 0 or not result.names


def _items(option: str, help: str) -> Any:
    return click.option(option, metavar="ITEM", multiple=True, help=help)


RULE_OPTIONS = [
    click.option("--min-confidence", metavar="C", default=RuleQuery.min_confidence, show_default=True),
    click.option("--max-consequent", metavar="K", type=int, help="At most K items on a rule's right side."),
    click.option("--min-lift", metavar="L", help="Only rules with at least this lift."),
    click.option("--max-p", metavar="P", help="Only rules whose corrected p-value is at most P, such as 0.05."),
    _items("--require", "Only rules with this item on either side. Repeat it for several."),
    _items("--require-antecedent", "The same on the left side."),
    _items("--require-consequent", "The same on the right side."),
    _items("--exclude", "Only rules without this item. Repeat it for several."),
    _items("--exclude-antecedent", "The same on the left side."),
    _items("--exclude-consequent", "The same on the right side."),
    click.option("--non-redundant", is_flag=True, help="Drop a rule if one with fewer antecedents is as confident."),
]
OUTPUT_OPTIONS = [
    *RULE_OPTIONS,
    click.option("--sort", metavar="MEASURE", help="Order the rules by count, support, confidence, lift, p_value..."),
    click.option("--top", metavar="K", type=int, help="Keep the first K rules. Given no support, it finds one."),
    click.option("--measures", metavar="A,B", default=",".join(MEASURES), help="The rules' columns. [default: all]"),
    click.option("--itemsets", metavar="PATH", help="Save the itemsets as .csv, .jsonl, .parquet or .txt."),
    click.option("--rules", metavar="PATH", help="Save the rules, likewise."),
    click.option("--stats", metavar="PATH.json", help="Save the round's figures."),
    click.option("--report", metavar="PATH.html", help="Save a report that works offline."),
]

output_options = option_group("outputs", Outputs.read, *OUTPUT_OPTIONS)
