"""A result as a notebook shows it."""

from html import escape

from peerd.errors import LimitError
from peerd.results.base import ResultBase
from peerd.results.coverage import behind_caution, selection_sentences
from peerd.results.overview import cautions, conditions, headline, overview_of
from peerd.wording import percent

_SHOWN_RULES = 10


def _row(tag: str, texts: list[str], numbers: list[str]) -> str:
    cells = [f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in texts]
    return f"<tr>{''.join(cells)}{''.join(f'<{tag}>{number}</{tag}>' for number in numbers)}</tr>"


def notebook_html(result: ResultBase) -> str:
    try:
        overview = overview_of(result, _SHOWN_RULES)
    except LimitError as error:
        return f"<p>{escape(repr(result))}</p><p>No rules to show: {escape(str(error))}</p>"
    notes = [f"Mined without: {', '.join(result.facts.left_out)}."] if result.facts.left_out else []
    notes += [*selection_sentences(result.facts), behind_caution(result.facts)]
    notes += [overview.advice or f"{overview.title} ({conditions(result.rule_query)}).", overview.restriction]
    flags = ["flags"] if result.site_counts else []
    rows = [_row("th", ["antecedents", "consequents", *flags], ["count", "support", "confidence", "lift"])]
    for rule in overview.rows:
        texts = [", ".join(rule["antecedents"]), ", ".join(rule["consequents"])]
        texts += ["; ".join(cautions(rule, result))] * len(flags)
        figures = [f"{rule['count']:,}", percent(rule["support"]), percent(rule["confidence"]), f"{rule['lift']:.2f}"]
        rows.append(_row("td", texts, figures))
    table = f"<table>{''.join(rows)}</table>" if len(overview) else ""
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline(result))}</b></p>'
        f"<p>{escape(' '.join(filter(None, notes)))}</p>{table}</div>"
    )
