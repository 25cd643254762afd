"""What a site agrees to. Each refusal names the setting behind it and the way out."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context

from peerd.errors import Code, PeerdError
from peerd.mining.selection import OPTIONS_BESIDES_WINDOW
from peerd.protocols.registry import REGISTRY, protocol_named
from peerd.records.question import Question
from peerd.wording import flag

HIDING = tuple(protocol.name for protocol in REGISTRY if protocol.hides_sites)
"""The protocols that hide a site's own counts."""


class RefusalError(PeerdError):
    def __init__(self, cause: str, way_out: str, assignment: str, code: Code = Code.POLICY) -> None:
        command = shlex.join(["peerd", "set", f"policy.{assignment}"])
        super().__init__(
            f"its policy {cause}. {way_out}{', or have' if way_out else 'Have'} its operator run `{command}`.",
            code=code,
        )


def _listed(names: Sequence[str] | frozenset[str]) -> str:
    """As `peerd set` reads a list."""
    plain = all(name.isidentifier() for name in names)
    return ",".join(sorted(names)) if plain else json.dumps(sorted(names), ensure_ascii=False)


@dataclass(frozen=True)
class Policy:
    datasets: frozenset[str] | None
    """None offers all."""
    protocols: frozenset[str]
    least_threshold: int
    per_site_figures: bool
    allow_without: bool
    least_change: int

    @property
    def hides_sizes(self) -> bool:
        return self.protocols.issubset(HIDING)

    def offers(self, dataset: str) -> bool:
        return self.datasets is None or dataset in self.datasets

    def check_question(self, question: Question) -> None:
        dataset, protocol = question.dataset, question.protocol
        if not self.offers(dataset):
            raise RefusalError(
                f"does not offer the data set {dataset!r}",
                "Mine another with --dataset",
                f"datasets={_listed([*(self.datasets or ()), dataset])}",
            )
        if protocol not in self.protocols:
            why = ", which sends every item name and count" if protocol_named(protocol).reveals_every_count else ""
            raise RefusalError(
                f"does not allow the protocol {protocol}{why}",
                f"Choose one that it allows with --protocol ({', '.join(sorted(self.protocols))})"
                if self.protocols
                else "",
                f"protocols={_listed(self.protocols | {protocol})}",
            )
        if question.options.get("by_site") and not self.per_site_figures:
            raise RefusalError("gives no per-site figures", "Leave out --by-site", "per_site_figures=true")
        for option in OPTIONS_BESIDES_WINDOW:
            if option in question.options:
                self._check_selection(flag(option))
        if question.without and not self.allow_without:
            raise RefusalError(
                "refuses a round that leaves a member out, since subtracting two rounds would show its counts",
                "Mine with every member",
                "allow_without=true",
            )

    def _check_selection(self, option: str) -> None:
        cause = f"refuses {option} in a question, since subtracting such rounds would show single baskets"
        if self.hides_sizes:
            raise PeerdError(f"it is a private site, and {cause}. Leave out {option}.", code=Code.POLICY)
        if self.least_change:
            raise RefusalError(cause, f"Leave out {option}", "least_change=0")

    def check_threshold(self, min_count: int, baskets: int | None) -> None:
        """`min_count` is this site's own, among its `baskets`. If those are None it is the whole round's."""
        if min_count >= self.least_threshold:
            return
        way_out = f"Ask for --min-count {self.least_threshold} or more"
        if baskets is not None:
            percent = Context(2, ROUND_CEILING).divide(100 * self.least_threshold, baskets)
            way_out = f"Raise the support to {percent:f}%" if baskets >= self.least_threshold else ""
        raise RefusalError(
            f"needs an itemset to be in {self.least_threshold:,} baskets before it counts as frequent there, "
            f"and this round asks for {min_count:,}",
            way_out,
            f"least_threshold={min_count}",
            Code.THRESHOLD_TOO_LOW,
        )

    def check_window(self, baskets: int) -> None:
        """For a time window that holds only some of the site's baskets.

        An empty one would leave the site out. It is refused in the same words, or the asker could tell the two apart.
        """
        if baskets < self.least_change:
            raise RefusalError(
                f"refuses a time window that holds fewer than {self.least_change} of its baskets, since subtracting "
                "the results would show its counts",
                "Widen the time window",
                "least_change=0",
            )

    def check_change(self, changed: int) -> None:
        """`changed` baskets tell this round's apart from an earlier round's."""
        if 0 < changed < self.least_change:
            raise RefusalError(
                f"refuses a round whose baskets there differ from an earlier round's by fewer than "
                f"{self.least_change}, since subtracting the results would show those baskets",
                "Widen the time window or wait for more baskets",
                "least_change=0",
            )
