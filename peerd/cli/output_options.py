"""The options that say what to do with a result."""

from typing import Any

import click

from peerd.api.outputs import Outputs
from peerd.cli.option_groups import option_group
from peerd.results.rules.measures import MEASURES
from peerd.results.rules.query import RuleQuery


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

output_options = option_group("outputs", Outputs.take, *OUTPUT_OPTIONS)
