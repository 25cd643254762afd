"""What a site agrees to. Each refusal names the setting behind it and the way out."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from enum import StrEnum

from peerd.errors import Code, PeerdError
from peerd.protocols.registry import PRIVATE_PROTOCOL, protocol_named
from peerd.records.question import Question
from peerd.records.rounds import Asker
from peerd.wording import counted

EVERY = "*"


class Sharing(StrEnum):
    UNSET = ""
    OPEN = "open"
    PRIVATE = "private"


CHOICE_NEEDED = (
    "its operator has not yet chosen whom it shares with, so it joins no round with others. They run `peerd set "
    "sharing=private`, or `peerd set sharing=open` if every member may see all of its baskets."
)


def _listed(names: Sequence[str] | frozenset[str]) -> str:
    """As `peerd set` reads a list."""
    plain = all(name.isidentifier() for name in names)
    return ",".join(sorted(names)) if plain else json.dumps(sorted(names), ensure_ascii=False)


@dataclass(frozen=True)
class Policy:
    sharing: Sharing
    datasets: frozenset[str]
    askers: frozenset[str]
    approve_every_round: bool
    rounds_per_day: int
    longest_itemset: int
    least_threshold: int
    least_group: int
    protocols: frozenset[str]
    per_site_figures: bool
    allow_without: bool
    read_all_results: frozenset[str]

    @property
    def is_private(self) -> bool:
        return self.sharing is Sharing.PRIVATE

    def offers(self, dataset: str) -> bool:
        return not self.datasets.isdisjoint([EVERY, dataset])

    def shows_all_results_to(self, analyst: str) -> bool:
        return not self.read_all_results.isdisjoint([EVERY, analyst])

    def check_sharing(self, starter: str, starter_is_private: bool) -> None:
        """For a round with other sites. An open one's counts can be had elsewhere, and subtracted."""
        if self.sharing is Sharing.UNSET:
            raise PeerdError(CHOICE_NEEDED, code=Code.POLICY)
        if self.is_private != starter_is_private:
            kinds = f"it is private and {starter} is not" if self.is_private else f"{starter} is private and it is not"
            raise PeerdError(
                f"{kinds}, and a round with a private site has only private members. "
                "Run `peerd set sharing=private` at the open one.",
                code=Code.POLICY,
            )

    def check_asker(self, asker: Asker) -> None:
        spelled = f"{asker.analyst}@{asker.site}" if asker.analyst else asker.site
        if self.askers.isdisjoint([EVERY, spelled, *[f"{EVERY}@{asker.site}"] * bool(asker.analyst)]):
            raise self._refusal(f"takes no question from {spelled}", "", "askers", _listed(self.askers | {spelled}))

    def check_rounds_today(self, asker: Asker, rounds: int) -> None:
        if rounds >= self.rounds_per_day:
            cause = f"allows each asker {counted(self.rounds_per_day, 'round')} in 24 hours, and {asker} has none left"
            raise self._refusal(cause, "Ask again later", "rounds_per_day", rounds + 1)

    def check_question(self, question: Question) -> None:
        dataset = question.dataset
        if not self.offers(dataset):
            cause, wider = f"does not offer the data set {dataset!r}", _listed(self.datasets | {dataset})
            raise self._refusal(cause, "Mine another with --dataset", "datasets", wider)
        (_check_private if self.is_private else self._check_open)(question)
        if self.longest_itemset:
            self._check_length(question)

    def _check_open(self, question: Question) -> None:
        if (protocol := question.protocol) not in self.protocols:
            allowed = ", ".join(sorted(self.protocols))
            way_out = allowed and f"Choose one that it allows with --protocol ({allowed})"
            wider = _listed(self.protocols | {protocol})
            raise self._refusal(f"does not allow the protocol {protocol}", way_out, "protocols", wider)
        if question.options.get("by_site") and not self.per_site_figures:
            raise self._refusal("gives no per-site figures", "Leave out --by-site", "per_site_figures", "true")
        if question.without and not self.allow_without:
            cause = "refuses a round that leaves a member out"
            raise self._refusal(cause, "Mine with every member", "allow_without", "true")

    def _check_length(self, question: Question) -> None:
        query, longest = question.query(), self.longest_itemset
        cause = f"lets a round count itemsets of at most {counted(longest, 'item')}"
        if not protocol_named(query.protocol).keeps_to_max_len:
            cause += f", and {query.protocol} sends longer ones"
            raise self._refusal(cause, "Leave out --protocol", "longest_itemset", 0)
        if query.last_level is None or query.last_level > longest:
            way_out = f"Pass --max-len {longest}"
            if query.target != "all":
                cause += f", and telling {query.target} itemsets takes one item more than they have"
                way_out = f"Pass --max-len {longest - 1}" if longest > 1 else f"{way_out} and --target all"
            raise self._refusal(cause, way_out, "longest_itemset", query.last_level or 0)

    def check_threshold(self, min_count: int, baskets: int | None) -> None:
        """`min_count` is this site's own, among its `baskets`. If those are None it is the whole round's."""
        if min_count >= self.least_threshold:
            return
        way_out = f"Ask for --min-count {self.least_threshold} or more"
        if baskets is not None:
            percent = Context(2, ROUND_CEILING).divide(100 * self.least_threshold, baskets)
            way_out = f"Raise the support to {percent:f}%" if baskets >= self.least_threshold else ""
        cause = (
            f"needs an itemset to be in {self.least_threshold:,} baskets before it counts as frequent there, "
            f"and this round asks for {min_count:,}"
        )
        raise self._refusal(cause, way_out, "least_threshold", min_count, Code.THRESHOLD_TOO_LOW)

    def _refusal(self, cause: str, way_out: str, setting: str, looser: object, code: Code = Code.POLICY) -> PeerdError:
        """A private site never offers a looser setting as a way out."""
        if self.is_private:
            return PeerdError(f"its policy.{setting} {cause}.{way_out and f' {way_out}.'}", code=code)
        command = shlex.join(["peerd", "set", f"policy.{setting}={looser}"])
        have = f"{way_out}, or have" if way_out else "Have"
        return PeerdError(f"its policy {cause}. {have} its operator run `{command}`.", code=code)


def _check_private(question: Question) -> None:
    if question.protocol != PRIVATE_PROTOCOL:
        raise PeerdError(
            f"it is private, and {question.protocol} would show its own counts. Leave out --protocol.", code=Code.POLICY
        )
    if question.without:
        raise PeerdError(
            "it is private, and refuses --without, since subtracting two rounds would show the counts of the member "
            "that is left out. Mine with every member.",
            code=Code.POLICY,
        )
