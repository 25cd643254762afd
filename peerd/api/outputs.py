"""What happens to a result: its warnings, its rule options and its files."""

from dataclasses import dataclass
from typing import Any

from peerd.api.keywords import take
from peerd.api.reporter import Reporter
from peerd.readers.items.spelling import name_warnings
from peerd.results.coverage import behind_caution
from peerd.results.output.files import OutputFiles
from peerd.results.result import Result
from peerd.results.rules.query import RuleQuery
from peerd.wording import printable


@dataclass(frozen=True)
class Outputs:
    rule_query: RuleQuery
    files: OutputFiles
    returns_result: bool = False
    """Whether the caller goes on to use the result, as Python does. The command only shows or saves it."""

    @staticmethod
    def take(keywords: dict[str, Any], returns_result: bool = False) -> "Outputs":
        return Outputs(take(RuleQuery, keywords), take(OutputFiles, keywords), returns_result)

    def write(self, result: Result, reporter: Reporter) -> None:
        result.rule_query = self.rule_query
        _report_round(result, reporter)
        result.checked_query({})
        if self.returns_result and self.files.itemsets is None:
            result.kept()
        if self.hides_rules and self.rule_query.narrowing:
            reporter.on_warning(f"{self.rule_query.narrowing[0]} narrows rules, and no output shows any")
        rules = self.files.write(result)
        if self.files.paths and reporter.on_notice and (rules == 0 or not result.names):
            from peerd.results.overview import overview_of

            reporter.notice(overview_of(result, 1).advice)

    @property
    def hides_rules(self) -> bool:
        files = self.files
        return not self.returns_result and bool(files.paths) and files.rules is None and files.report is None


def _report_round(result: Result, reporter: Reporter) -> None:
    facts = result.facts
    if facts.left_out:
        reporter.notice(f"Mined without: {', '.join(facts.left_out)}")
    if behind := behind_caution(facts):
        reporter.on_warning(printable(behind))
    # A running mesh's baskets were not read here, so only the frequent items' spellings can be checked.
    if facts.round_id is not None and len(facts.sites) > 1:
        for warning in name_warnings(result.items.own):
            reporter.on_warning(warning)
    if facts.query.by_site and result.site_counts is None:
        reporter.on_warning("the per-site figures of this round are only at the site that started it")
