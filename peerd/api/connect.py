"""Asks a running mesh, through one of its sites."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from peerd.api.reporter import Reporter
from peerd.api.request import Request
from peerd.errors import InputError
from peerd.mining.query import Query
from peerd.records.question import DEFAULT_DATASET
from peerd.records.rounds import read_round, round_name
from peerd.results.result import Result
from peerd.results.warning import warn
from peerd.site.config.home import Home
from peerd.site.identity.addresses import check_name
from peerd.site.rpc.control_client import Answered, Client


class Connection:
    """A client of the daemon of a site's folder, or of the site that an analyst's folder trusts."""

    def __init__(self, home: str | os.PathLike[str]) -> None:
        # The working folder may change while a connection lives.
        self._client = Client(Home(Path(home).expanduser().absolute()))
        self._name = self._client.home.card().name

    def __repr__(self) -> str:
        return f"<peerd connection as {self._name}, from {self._client.home.folder}>"

    def mine(
        self,
        dataset: str = DEFAULT_DATASET,
        *,
        without: str | Sequence[str] = (),
        reporter: Reporter | None = None,
        **keywords: Any,
    ) -> Result:
        """Asks every member but those in `without`. The keywords are `peerd.mine`'s for the query and its outputs."""
        return self.run(Request.of_call(keywords), dataset, without, reporter or Reporter())

    def run(self, request: Request, dataset: str, without: str | Sequence[str], reporter: Reporter) -> Result:
        """The pipeline that `mine` shares with `peerd mine --home`."""
        check_name(dataset, "--dataset")
        left_out = [check_name(name, "--without") for name in ([without] if isinstance(without, str) else without)]
        return request.run(partial(self._run_round, dataset, left_out), reporter)

    def _run_round(self, dataset: str, left_out: Sequence[str], query: Query, reporter: Reporter) -> Result:
        answered = self._client.mine(query, dataset, reporter.on_level, left_out)
        if len(sites := answered.outcome.sites) == 1 and not left_out:
            reporter.on_warning(
                f"{sites[0].name} trusts no other site, so it mined only its own baskets. `peerd trust` adds members."
            )
        return _result_of(answered)

    def results(self, round_id: str | None = None) -> Result:
        """The stored result of a round, or of the latest."""
        answered = self._client.result(0 if round_id is None else read_round(round_id))
        if later := answered.passed_over:
            state = "has failed" if later.failure else "is still running"
            warn(f"round {round_name(later.round)} {state}, so this is the earlier round {answered.outcome.round_id}")
        return _result_of(answered)


def connect(home: str | os.PathLike[str] | None = None) -> Connection:
    """Without a folder, the one in PEERD_HOME."""
    home = home or os.environ.get("PEERD_HOME")
    if not home:
        raise InputError("name a site's folder, or set PEERD_HOME")
    return Connection(home)


def _result_of(answered: Answered) -> Result:
    return Result.of_round(answered.outcome, answered.seconds, answered.labels)
