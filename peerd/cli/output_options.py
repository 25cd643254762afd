"""The options that say what to do with a result."""

from typing import Any

import click
from click.core import ParameterSource

from peerd.api.outputs import Outputs
from peerd.cli.help import options_under
from peerd.cli.option_groups import option_group
from peerd.results.rules.measures import MEASURES
from peerd.results.rules.query import RuleQuery

_rule = options_under("Rules")
_output = options_under("Output files")


def _items(option: str, help: str) -> Any:
    return _rule(option, metavar="ITEM", multiple=True, help=help)


RULE_OPTIONS = [
    _rule(
        "--min-confidence",
        metavar="C",
        default=RuleQuery.min_confidence,
        show_default=True,
        help="Only rules with at least this confidence.",
    ),
    _rule("--max-consequent", metavar="K", type=int, help="At most K items on a rule's right side."),
    _rule("--min-lift", metavar="L", help="Only rules with at least this lift."),
    _rule("--max-p", metavar="P", help="Only rules whose corrected p-value is at most P, such as 0.05."),
    _items("--require", "Only rules with this item on either side. Repeat it for several."),
    _items("--require-antecedent", "The same on the left side."),
    _items("--require-consequent", "The same on the right side."),
    _items("--exclude", "Only rules without this item. Repeat it for several."),
    _items("--exclude-antecedent", "The same on the left side."),
    _items("--exclude-consequent", "The same on the right side."),
    _rule("--non-redundant", is_flag=True, help="Drop a rule if one with fewer antecedents is as confident."),
]
OUTPUT_OPTIONS = [
    *RULE_OPTIONS,
    _rule("--sort", metavar="MEASURE", help="Order the rules by count, support, confidence, lift, p_value..."),
    _rule("--top", metavar="K", type=int, help="Keep the first K rules. Without a minimum support, peerd finds one."),
    _output("--measures", metavar="A,B", default=",".join(MEASURES), help="The rules' columns. [default: all]"),
    _output("--itemsets", metavar="PATH", help="Save the itemsets as .csv, .jsonl, .parquet or .txt."),
    _output("--rules", metavar="PATH", help="Save the rules, in the same formats."),
    _output("--stats", metavar="PATH.json", help="Save the round's statistics."),
    _output("--report", metavar="PATH.html", help="Save a report that works offline."),
]

output_options = option_group("outputs", Outputs.take, *OUTPUT_OPTIONS)
reset_option = _rule("--reset-rule-options", is_flag=True, help="Ignore those that the round was asked with.")


def given_options(rule_query: RuleQuery) -> dict[str, Any]:
    """Those on the command line, even at their default values: they override the ones that a round has kept."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in vars(rule_query).items() if source(name) is ParameterSource.COMMANDLINE}
