"""Turns keyword arguments, which are the command's options, into a checked request."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from inspect import signature
from typing import Any, TypeVar

from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.mining.query import Query, Target
from peerd.mining.thresholds import Share, Threshold
from peerd.protocols.registry import check_protocol
from peerd.readers.times import read_time
from peerd.results.outputs import OutputFiles
from peerd.results.result import Result
from peerd.results.rule_query import RuleQuery

Options = TypeVar("Options")


def build_query(
    *,
    min_support: Share | None = None,
    min_count: int | None = None,
    target: Target = "all",
    max_len: int | None = None,
    protocol: str = Query.protocol,
    since: str | date | None = None,
    until: str | date | None = None,
    by_site: bool = False,
) -> Query:
    return Query(
        Threshold.read(min_support, min_count),
        target,
        max_len,
        check_protocol(protocol),
        None if since is None else read_time(since, "--since"),
        None if until is None else read_time(until, "--until"),
        by_site,
    )


def take(build: Callable[..., Options], keywords: dict[str, Any]) -> Options:
    """Calls `build` with the keywords that it has parameters for, and removes them."""
    return build(**{name: keywords.pop(name) for name in signature(build).parameters if name in keywords})


@dataclass(frozen=True)
class Request:
    """A query, and what to do with its result."""

    query: Query
    rule_query: RuleQuery
    files: OutputFiles
    threads: int | None = None

    @staticmethod
    def read(keywords: dict[str, Any]) -> "Request":
        parts = take(build_query, keywords), take(RuleQuery, keywords), take(OutputFiles, keywords)
        request = Request(*parts, keywords.pop("threads", None))
        if keywords:
            raise InputError(f"there is no option {', '.join(keywords)}")
        return request

    def fulfil(self, ask: Callable[[Query], Result]) -> Result:
        """The result ends up in the files or, if none takes the itemsets, in memory."""
        with using_threads(self.threads):
            result = ask(self.query)
            result.rule_query = self.rule_query
            if self.files.itemsets is None:
                result.answer.keep()
            self.files.write(result)
        return result
