"""Asks a running mesh, through one of its sites."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from peerd.api.keywords import take
from peerd.api.reporter import Reporter
from peerd.api.request import Request
from peerd.api.waiting import Duration, Waiting
from peerd.errors import InputError
from peerd.files import expand_home
from peerd.mining.query import Query
from peerd.readers.options import ReadOptions
from peerd.records.question import DEFAULT_DATASET
from peerd.records.rounds import read_round, round_name
from peerd.results.item_names import ItemNames
from peerd.results.result import Result
from peerd.results.rules.query import RuleQuery
from peerd.results.warning import warn
from peerd.site.config.home import Home
from peerd.site.identity.addresses import check_name
from peerd.site.rpc.control_client import Client
from peerd.wire.products import pack_products
from peerd.wording import counted, flag, listed, printable

SELECTING_OPTIONS = "where", "products", "product_key", "product_label", "roll_up"
"""The options for reading that a question to a mesh may have too."""


class Connection:
    """A client of the daemon of a site's folder, or of the site that an analyst's folder trusts."""

    def __init__(self, home: str | os.PathLike[str]) -> None:
        # The working folder may change while a connection lives.
        self._client = Client(Home(expand_home(home).absolute()))
        self._name = self._client.home.card().name

    def __repr__(self) -> str:
        return f"<peerd connection as {self._name}, from {self._client.home.folder}>"

    def mine(
        self,
        dataset: str = DEFAULT_DATASET,
        *,
        without: str | Sequence[str] = (),
        wait: Duration | None = None,
        reporter: Reporter | None = None,
        **keywords: Any,
    ) -> Result:
        """Asks every member but those in `without`. It waits as long as `wait`, such as "2h", for approval or a member.

        The keywords are `peerd.mine`'s for the query and its outputs, with `where` and those for a product table.
        """
        selecting = take(ReadOptions, keywords, SELECTING_OPTIONS)
        return self.run(Request.of_call(keywords), selecting, dataset, without, wait, reporter or Reporter())

    def run(
        self,
        request: Request,
        selecting: ReadOptions,
        dataset: str,
        without: str | Sequence[str],
        wait: Duration | None,
        reporter: Reporter,
    ) -> Result:
        """The pipeline that `mine` shares with `peerd mine --home`."""
        check_name(dataset, "--dataset")
        left_out = [check_name(name, "--without") for name in ([without] if isinstance(without, str) else without)]
        request.outputs.files.check_apart_from(selecting.products)
        query, products, labels = _with_selection(request.query, selecting)
        rule_options = _without_labels(request.outputs.rule_query, labels).to_text()
        waiting = Waiting(wait, reporter.notice)
        ask = partial(self._client.mine, finds_threshold=request.finds_threshold, picks_protocol=request.picks_protocol)

        def run_round(query: Query, reporter: Reporter) -> Result:
            asked = query, dataset, reporter.on_level, left_out, rule_options, products
            answered = waiting.until_answered(lambda was_away: ask(*asked, only_if_all_answer=was_away))
            if len(sites := answered.outcome.sites) == 1 and not answered.outcome.left_out:
                reporter.on_warning(
                    f"{sites[0].name} trusts no other site, so it mined only its own baskets. "
                    "`peerd trust` adds members."
                )
            if joining := answered.record.joining:
                reporter.on_warning(
                    f"the round went on without {', '.join(joining)}: a newcomer takes part once all have admitted it "
                    "and it has made its first ingest"
                )
            if unlisted := answered.record.unlisted:
                reporter.on_warning(
                    f"the product table does not list {counted(len(unlisted), 'frequent item')}, "
                    f"left under their own names: {listed(unlisted, 3)}"
                )
            return Result.of_round(answered.outcome, answered.seconds, {**answered.labels, **labels})

        return replace(request, query=query).run(run_round, reporter)

    def results(self, round_id: str | None = None) -> Result:
        """The stored result of a round, or of the latest, with the rule options that it was asked with."""
        answered = self._client.result(0 if round_id is None else read_round(round_id))
        if later := answered.passed_over:
            state = "has failed" if later.failure else "is still running"
            warn(f"round {round_name(later.round)} {state}, so this is the earlier round {answered.outcome.round_id}")
        result = Result.of_round(answered.outcome, answered.seconds, answered.labels)
        try:
            result.rule_query = _usable(RuleQuery.from_text(answered.record.question.rule_options), result.items)
        except InputError as error:
            warn(printable(str(error)))
        return result


def connect(home: str | os.PathLike[str] | None = None) -> Connection:
    """Without a folder, the one in PEERD_HOME."""
    home = home or os.environ.get("PEERD_HOME")
    if not home:
        raise InputError("name a site's folder, or set PEERD_HOME")
    return Connection(home)


def _without_labels(rule_query: RuleQuery, labels: Mapping[str, str]) -> RuleQuery:
    """Names items as the sites do, since the labels of a product table are not kept with the round."""
    uses = Counter(labels.values())
    items = {label: item for item, label in labels.items() if uses[label] == 1}
    named = rule_query.named_items.items()
    return rule_query.changed({option: [items.get(name, name) for name in names] for option, names in named})


def _usable(kept: RuleQuery, items: ItemNames) -> RuleQuery:
    """An item that was mistyped, or has another label here, must not keep the result from being read."""
    for option, names in kept.named_items.items():
        if unknown := [name for name in names if name not in items]:
            warn(f"the round's {flag(option)} {listed(unknown)} is ignored, since no frequent item has that name here")
            kept = kept.changed({option: [name for name in names if name in items]})
    return kept


def _with_selection(query: Query, selecting: ReadOptions) -> tuple[Query, bytes, Mapping[str, str]]:
    """The query with its filter and roll-up, the roll-up's table as it travels, and labels, which stay here."""
    if selecting.where is not None:
        from peerd.readers.conditions import parse_condition

        query = replace(query, where=parse_condition(selecting.where))
    if selecting.products is None:
        return query, b"", {}
    from peerd.readers.items.lookups import read_labels, read_roll_up

    if selecting.roll_up is None:
        return query, b"", read_labels(selecting)
    roll_up = read_roll_up(selecting)
    return replace(query, roll_up=roll_up.summary), pack_products(roll_up), {}
