"""What the terminal shows of a result."""

from collections.abc import Sequence
from math import isnan
from typing import Any

import click

from peerd import wording
from peerd.results.coverage import asker_of, selection_sentences, site_texts
from peerd.results.overview import SHOWN_MEASURES, Overview, cautions, conditions, headline, overview_of
from peerd.results.result import Result
from peerd.results.rules.measures import SIGNIFICANCE
from peerd.wording import counted, percent

_SHOWN_RULES = 15
_SHOWN_SITES = 4
_LONGEST_NAME = 80


def printable(name: str) -> str:
    """Control characters could move the cursor or reorder the line: they are escaped."""
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in name[:_LONGEST_NAME])
    return text + "..." * (len(name) > _LONGEST_NAME)


def rule_text(rule: dict[str, Any]) -> str:
    def item(name: str) -> str:
        return f'"{printable(name)}"' if "," in name or "=>" in name else printable(name)

    return " => ".join(", ".join(map(item, rule[side])) for side in ("antecedents", "consequents"))


def print_rows(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The last column is text of any length, and the others are figures."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    for row in header, *rows:
        line = "  ".join([*map(str.rjust, row[:-1], widths), row[-1]])
        click.secho(line, bold=row is header or None)


def show(result: Result) -> None:
    query = result.rule_query
    overview = overview_of(result, query.top or _SHOWN_RULES)
    click.secho(headline(result), bold=True)
    if len(result.facts.sites) > 1 or result.facts.round_id:
        click.echo(_round_line(result))
    sites = site_texts(result.facts.sites) if result.facts.round_id else []
    for line in [*selection_sentences(result.facts), *(f"  {site}" for site in sites)]:
        click.echo(wording.printable(line))
    click.echo()
    if len(overview):
        click.echo(f"{overview.title} ({conditions(query)}):")
        _print_rules(result, overview)
    if overview.restriction:
        click.echo(overview.restriction)
    if overview.advice:
        click.echo(overview.advice)
    elif not query.top and (overview.restriction or len(overview) < overview.total):
        click.echo("For more: --top K, --rules rules.csv or --report report.html.")


def _round_line(result: Result) -> str:
    facts = result.facts
    parts = [f"Round {facts.round_id} on {printable(facts.dataset or '')}" if facts.round_id else "One round"]
    if asker := asker_of(facts):
        parts.append(f"asked by {wording.printable(asker)}")
    parts.append(f"protocol {facts.query.protocol}")
    if all(site.bytes_sent is not None for site in facts.sites):
        parts.append(f"{counted(sum(site.bytes_sent or 0 for site in facts.sites), 'byte')} between the sites")
    return ", ".join([*parts, f"{facts.seconds:.2f} s"])


def _figures(count: int, support: float, confidence: float, lift: float) -> list[str]:
    shares = ["-" if isnan(share) else percent(share) for share in (support, confidence)]
    return [f"{count:,}", *shares, "-" if isnan(lift) else f"{lift:,.2f}"]


def _print_rules(result: Result, overview: Overview) -> None:
    figures = "count", "support", "confidence", "lift"
    extra = [] if overview.sort in ("count", *SHOWN_MEASURES[:3]) else [overview.sort]
    rows, doubtful = [], False
    for rule in overview.rows:
        chance = rule["lift"] > 1 and rule["p_adjusted"] > SIGNIFICANCE
        doubtful |= chance
        notes = "".join(f"  [{printable(note)}]" for note in cautions(rule, result))
        cells = [*_figures(*(rule[name] for name in figures)), *(f"{rule[name]:.3g}" for name in extra)]
        rows.append([*cells, rule_text(rule) + " ?" * chance + notes])
        if result.site_counts:
            from peerd.results.by_site import at_site

            sites = sorted(result.site_counts.names, key=lambda site: -rule[at_site("count", site)])
            for site in sites[:_SHOWN_SITES]:
                own = _figures(*(rule[at_site(name, site)] for name in figures))
                rows.append([*own, *[""] * len(extra), f"    at {printable(site)}"])
    print_rows([*figures, *extra, "rule"], rows)
    if doubtful:
        click.echo(f"? could be chance: its p-value, corrected for the whole search, is above {SIGNIFICANCE}.")
    if result.site_counts and len(result.site_counts.names) > _SHOWN_SITES:
        click.echo(f"Under each rule are the {_SHOWN_SITES} sites with the highest counts. Files have every site.")
