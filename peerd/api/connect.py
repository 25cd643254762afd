"""Asks a running mesh, through one of its sites."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from peerd.api.query import Request
from peerd.mining.query import Query
from peerd.protocols.messages import Progress
from peerd.results.result import Result
from peerd.site.client import Answered, Client
from peerd.site.home import Home
from peerd.site.names import check_name
from peerd.wire.codec import DEFAULT_DATASET, read_round


class Connection:
    """Stands for the daemon of a site's folder, or for the site that an analyst's folder trusts."""

    def __init__(self, home: str | os.PathLike[str]) -> None:
        self._client = Client(Home(home))
        self._name = self._client.home.card().name

    def __repr__(self) -> str:
        return f"<peerd connection as {self._name}, from {self._client.home.folder}>"

    def mine(self, dataset: str = DEFAULT_DATASET, *, without: str | Sequence[str] = (), **keywords: Any) -> Result:
        """Asks every member but those in `without`. The keywords are `peerd.mine`'s for the question and its result."""
        return Request.read(keywords).fulfil(lambda query: self.ask(query, dataset, without=without))

    def ask(
        self,
        query: Query,
        dataset: str = DEFAULT_DATASET,
        on_progress: Callable[[Progress], None] | None = None,
        without: str | Sequence[str] = (),
    ) -> Result:
        check_name(dataset, "--dataset")
        left_out = [check_name(name, "--without") for name in ([without] if isinstance(without, str) else without)]
        return _result_of(self._client.mine(query, dataset, on_progress, left_out))

    def results(self, round_id: str | None = None) -> Result:
        """The stored result of a round, or of the latest."""
        return _result_of(self._client.result(0 if round_id is None else read_round(round_id)))


def connect(home: str | os.PathLike[str]) -> Connection:
    return Connection(home)


def _result_of(answered: Answered) -> Result:
    return Result.of_round(answered.outcome, answered.seconds, answered.labels)
