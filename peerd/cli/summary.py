"""What the terminal shows of a result."""

import click

from peerd.results.result import Result

_SHOWN_RULES = 15


def show(result: Result) -> None:
    facts = result.facts
    rules = result.rules(measures=["confidence", "lift"]).sort_by([("lift", "descending")])
    click.echo(f"{len(result):,} itemsets and {len(rules):,} rules in {facts.baskets:,} baskets")
    for rule in rules.slice(0, _SHOWN_RULES).to_pylist():
        click.echo("{antecedents} => {consequents}  confidence {confidence:.0%}, lift {lift:.2f}".format(**rule))
