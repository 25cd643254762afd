"""Says what a result covers: which baskets, as which items, from which sites, and for whom."""

from collections.abc import Sequence

from peerd.protocols.core.outcome import SiteFigures
from peerd.results.stats import RoundFacts
from peerd.wording import counted, plain_time, shown

_NAMED_SITES = 8


def selection_sentences(facts: RoundFacts) -> list[str]:
    query = facts.query
    sentences = [f"Period: {query.window}."] if query.window else []
    if query.where:
        sentences.append(f"Only baskets where {query.where}.")
    if facts.rows_where:
        sentences.append(f"Only rows where {facts.rows_where}.")
    if facts.read_roll_up:
        sentences.append(f"Items rolled up to {shown(facts.read_roll_up)}.")
    if table := query.roll_up:
        sentences.append(f"Items rolled up to {shown(table.column)}, by a table of {counted(table.items, 'item')}.")
    return sentences


def asker_of(starter: str | None, analyst: str | None) -> str | None:
    return f"{analyst} at {starter}" if analyst else starter


def site_text(site: SiteFigures) -> str:
    latest = "" if site.latest is None else f", latest {plain_time(site.latest)}"
    return f"{site.name}: {counted(site.baskets or 0, 'basket')}{latest}{' (behind)' * site.behind}"


def site_texts(sites: Sequence[SiteFigures]) -> list[str]:
    """Of many sites, those whose data ends first. None under a protocol that hides the sites."""
    known = [site for site in sites if site.baskets is not None]
    if len(known) <= _NAMED_SITES:
        return list(map(site_text, known))
    known.sort(key=lambda site: (not site.behind, site.latest is None, site.latest))
    return [*map(site_text, known[:_NAMED_SITES]), f"and {counted(len(known) - _NAMED_SITES, 'more site')}"]


def behind_caution(facts: RoundFacts) -> str:
    """Empty if no site's data ends too early."""
    if not facts.any_behind:
        return ""
    late = [f"{site.name} (latest {plain_time(site.latest)})" for site in facts.sites if site.behind]
    return f"Behind, so that part of the period is missing: {', '.join(late) or 'some site, which is not named here'}."
