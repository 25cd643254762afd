"""Says what a result covers: which baskets, as which items, from which sites, and for whom."""

from collections.abc import Sequence

from peerd.mining.query import Query
from peerd.protocols.core.outcome import SiteFigures
from peerd.protocols.registry import protocol_named
from peerd.results.stats import RoundFacts
from peerd.wording import asker_text, counted, plain_time, shown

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
    return [*sentences, *filter(None, [floor_sentence(query)])]


def floor_sentence(query: Query) -> str:
    """Empty unless the round was private."""
    if floor := query.least_group:
        return (
            f"Made under a floor of {floor:,}: whichever site is left out, the others hold each itemset in at least "
            f"{counted(floor, 'basket')} (of distinct customers, where known). Any other is withheld, without a sign."
        )
    return "Made under no floor: every frequent itemset is here." * protocol_named(query.protocol).hides_sites


def asker_of(facts: RoundFacts) -> str | None:
    return facts.starter and asker_text(facts.starter, facts.analyst)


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
