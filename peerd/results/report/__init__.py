"""The report: one HTML file that works offline."""

from base64 import b64encode
from hashlib import sha256
from importlib.util import find_spec
from math import isnan
from pathlib import Path
from typing import Any

from peerd import __version__
from peerd.errors import InputError
from peerd.files import check_writable, whole_file
from peerd.protocols.registry import protocol_named
from peerd.results.base import ResultBase
from peerd.results.by_site import LIFT_WITHIN, ONE_SITE, REVERSES, at_site
from peerd.results.coverage import asker_of, behind_caution, selection_sentences
from peerd.results.overview import Overview, cautions, conditions, headline, overview_of
from peerd.results.rules.measures import SIGNIFICANCE
from peerd.wording import percent, plain_time

_FOLDER = Path(__file__).parent
_SCRIPTS = ("common.js", "table.js", "scatter.js", "graph.js", "sites.js", "page.js")
_MAX_RULES = 5_000
_MAX_SITE_FIGURES = 200_000
_WORK = 50_000_000


def check_report_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page: end the name {path} in .html")
    if not (find_spec("plotly") and find_spec("jinja2")):
        raise InputError("the report needs Plotly and Jinja2: pip install 'peerd[report]'")
    check_writable(path)


def write_report(result: ResultBase, path: Path) -> None:
    check_report_path(path)
    from importlib.resources import files

    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    facts = result.facts
    sites = result.site_counts.names if result.site_counts else []
    overview = overview_of(result, min(_MAX_RULES, max(100, _MAX_SITE_FIGURES // max(len(sites), 1))), _WORK)
    scripts = [
        (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "\n".join((_FOLDER / name).read_text("utf-8") for name in _SCRIPTS),
    ]
    templates = Environment(loader=FileSystemLoader(_FOLDER), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {
        "number": lambda value: "–" if value is None else f"{value:,}",
        "percent": percent,
        "time": plain_time,
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = templates.get_template("page.html").render(
        facts=facts,
        selection=selection_sentences(facts),
        asker=asker_of(facts),
        behind=behind_caution(facts),
        headline=headline(result),
        itemsets=len(result),
        conditions=conditions(result.rule_query),
        overview=overview,
        by_site=bool(sites),
        could_be_by_site=not (facts.query.by_site or protocol_named(facts.query.protocol).hides_sites),
        top=result.rule_query.top,
        flagged={flag: sum(rule[flag] for rule in overview.rows) for flag in (REVERSES, ONE_SITE) if sites},
        significance=SIGNIFICANCE,
        data=_data(result, overview, sites),
        scripts=scripts,
        script_hashes=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
        version=__version__,
    )
    with whole_file(path) as file:
        file.write(page.encode())


def _data(result: ResultBase, overview: Overview, sites: list[str]) -> dict[str, Any]:
    """Each name stands once, and a rule's sides are positions among the names."""
    ids: dict[str, int] = {}

    def entry(rule: dict[str, Any]) -> dict[str, Any]:
        sides = {
            side: [ids.setdefault(name, len(ids)) for name in rule[side]] for side in ("antecedents", "consequents")
        }
        figures = {name: rule[name] for name in ("count", "support", "confidence", "lift", "p_adjusted")}
        if not sites:
            return {**sides, **figures}
        at_sites = [[_short(rule[at_site(name, site)]) for name in ("count", "confidence", "lift")] for site in sites]
        return {**sides, **figures, "cautions": cautions(rule, result), "within": rule[LIFT_WITHIN], "sites": at_sites}

    rules = list(map(entry, overview.rows))
    own = [{"name": site.name, "baskets": site.baskets} for site in result.facts.sites] if sites else []
    return {"names": list(ids), "rules": rules, "sites": own, "sort": overview.sort, "significance": SIGNIFICANCE}


def _short(value: float) -> float | None:
    return None if isnan(value) else round(value, 4)
