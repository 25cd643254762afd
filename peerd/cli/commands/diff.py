"""`peerd diff`"""

import os
from functools import partial
from math import isnan
from pathlib import Path
from typing import Any

import click

from peerd.api.keywords import take
from peerd.cli.help import HeadedCommand
from peerd.cli.option_groups import option_group
from peerd.cli.output_options import RULE_OPTIONS, given_options, reset_option
from peerd.cli.site_options import client_at
from peerd.cli.summary import print_rows, rule_text
from peerd.cli.terminal import Terminal
from peerd.errors import InputError
from peerd.results.columns import as_rows
from peerd.results.output.files import OutputFiles
from peerd.results.output.writers import write_table
from peerd.results.rules.diff import COMPARED, DEFAULT_MIN_CHANGE, Diff, read_min_change
from peerd.results.rules.query import RuleQuery
from peerd.wording import counted, percent

_SHOWN_RULES = 10


@click.command(
    "diff",
    cls=HeadedCommand,
    heading="Comparison",
    examples=["peerd diff march.csv april.csv --min-change 10%", "peerd diff --home north"],
)
@click.argument("pair", metavar="[BEFORE AFTER]", nargs=-1)
@click.option("--home", metavar="DIR", help="Compare rounds of this site, in place of files. [env: PEERD_HOME]")
@option_group("rule_query", partial(take, RuleQuery), *RULE_OPTIONS)
@reset_option
@click.option(
    "--min-change",
    metavar="S",
    default=DEFAULT_MIN_CHANGE,
    show_default=True,
    help="A rule has moved if its support, confidence or lift changed by this share of what it was.",
)
@click.option("--rules", metavar="PATH", type=Path, help="Save every change as .csv, .jsonl or .parquet.")
def command(
    pair: tuple[str, ...],
    home: str | None,
    rule_query: RuleQuery,
    reset_rule_options: bool,
    min_change: str,
    rules: Path | None,
) -> None:
    """Show the rules that appeared, vanished or moved between two rounds, or two files of rules.

    With no rounds named, it compares the latest with the last one before it that asked the same. The rule options
    are those that the later round was asked with, but for --top and any given here.
    """
    read_min_change(min_change)
    OutputFiles(rules=rules).check_apart_from(*pair)
    if rules is not None and rules.suffix.lower() == ".txt":
        raise InputError("a diff has too many columns for .txt: save it as .csv, .jsonl or .parquet")
    if home is None and not any(Path(name).suffix for name in pair):
        home = os.environ.get("PEERD_HOME")
    if len(pair) != 2 and (pair or not home):
        raise InputError("name two files of rules, or a site's folder with --home and, if you like, two of its rounds")

    with Terminal():
        if home:
            from peerd.api.connect import connect

            pair = pair or _latest_pair(Path(home))
            before, after = map(connect(home).results, pair)
            if not reset_rule_options:
                rule_query = after.rule_query.changed({"top": None, **given_options(rule_query)})
            diff = Diff.of_results(before, after, rule_query, min_change)
        elif rule_query != RuleQuery():
            raise InputError("files are compared as they are: narrow the rules when you save them")
        else:
            from peerd.results.rules.saved import read_rules

            diff = Diff(read_rules(Path(pair[0])), read_rules(Path(pair[1])), min_change)

    sizes = [f"{name} ({counted(size, 'rule')})" for name, size in zip(pair, diff.sizes, strict=True)]
    changes = ", ".join(f"{count:,} {kind}" for kind, count in diff.counts.items())
    click.secho(f"From {sizes[0]} to {sizes[1]}: {changes}", bold=True)
    if rules is None:
        _show(diff)
    else:
        write_table(rules, next(diff.batches()), diff.names, lambda convert: (convert(b) for b in diff.batches()))


def _latest_pair(home: Path) -> tuple[str, str]:
    from peerd.records.rounds import State, round_name

    # The window is what two rounds are often meant to differ in, and the others change no itemset.
    ignored = dict.fromkeys(
        ["since", "until", "protocol", "by_site", "allow_behind", "allow_mixed_grains", "rule_options"]
    ) | {"finds_threshold": None}
    done = [record for record in client_at(home).rounds() if record.state is State.DONE]
    questions = [record.question.to_fields() | ignored for record in done]
    alike = [record for record, question in zip(done, questions, strict=True) if question == questions[-1]]
    if len(alike) < 2:
        raise InputError("no earlier round asked what the latest did. Name two of those that `peerd rounds` lists.")
    return round_name(alike[-2].round), round_name(alike[-1].round)


def _show(diff: Diff) -> None:
    for kind, count in diff.counts.items():
        if count:
            rules = as_rows(diff.columns(kind, 0, _SHOWN_RULES), diff.names)
            click.echo(f"\n{kind.title()}{f' (the top {len(rules)} of {count:,})' if count > len(rules) else ''}:")
            rows = [[*(_change(rule, name) for name in COMPARED), rule_text(rule)] for rule in rules]
            print_rows([*COMPARED, "rule"], rows)


def _change(rule: dict[str, Any], name: str) -> str:
    values = [value for value in (rule[f"{name} before"], rule[f"{name} after"]) if not isnan(value)]
    return " -> ".join(f"{value:,.2f}" if name == "lift" else percent(value) for value in values)
