"""Turns keyword arguments, which are the command's options, into a checked request."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from inspect import signature
from typing import Any, TypeVar

from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.mining.query import Query, Target
from peerd.mining.thresholds import Share, Threshold, read_positive
from peerd.protocols.registry import protocol_for
from peerd.readers.items.spelling import name_warnings
from peerd.readers.options import ReadOptions
from peerd.readers.values.times import read_time
from peerd.results.output.files import OutputFiles
from peerd.results.result import Result
from peerd.results.rules.query import RuleQuery, unknown_option
from peerd.results.warning import warn

Options = TypeVar("Options")
Ask = Callable[[Query], Result]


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
    query = Query(
        Threshold.read(min_support, min_count),
        target,
        max_len,
        protocol,
        None if since is None else read_time(since, "--since"),
        None if until is None else read_time(until, "--until"),
        bool(by_site),
    )
    protocol_for(query)
    return query


@cache
def _parameters(build: Callable[..., object]) -> tuple[str, ...]:
    return tuple(signature(build).parameters)


def take(build: Callable[..., Options], keywords: dict[str, Any]) -> Options:
    """Calls `build` with the keywords that it has parameters for, and removes them."""
    return build(**{name: keywords.pop(name) for name in _parameters(build) if name in keywords})


def warn_of_mesh(result: Result) -> None:
    """What to know about a running mesh's answer, whose baskets nobody here has seen."""
    facts = result.facts
    if facts.round_id is not None and len(facts.sites) > 1:
        for warning in name_warnings(result.items.own):
            warn(warning)
    if facts.query.by_site and result.site_counts is None:
        warn("the per-site figures of this round are only at the site that started it")


@dataclass(frozen=True)
class Request:
    """A query, and what to do with its result."""

    query: Query
    rule_query: RuleQuery
    files: OutputFiles
    threads: int | None = None
    finds_threshold: bool = False
    """Whether `top` decides the threshold, in place of the one in `query`."""

    def __post_init__(self) -> None:
        if self.query.by_site and str(self.files.rules).lower().endswith(".txt"):
            raise InputError(".txt has no room for --by-site's figures: save the rules as .csv, .jsonl or .parquet")

    @staticmethod
    def read(keywords: dict[str, Any]) -> "Request":
        """Refuses keywords that are not a request's."""
        known = [name for part in (build_query, RuleQuery, OutputFiles) for name in _parameters(part)]
        if unknown := [name for name in keywords if name not in (*known, "threads")]:
            reading = _parameters(ReadOptions)
            if unknown[0] in reading:
                raise InputError(f"{unknown[0]} is for reading files: a mesh's sites pass it to `peerd ingest`")
            raise unknown_option(unknown, [*known, *reading, "threads", "sites"])
        return Request.take(keywords)

    @staticmethod
    def take(keywords: dict[str, Any]) -> "Request":
        """Removes a request's keywords, and leaves the others."""
        rule_query = take(RuleQuery, keywords)
        finds_threshold = keywords.get("min_support") is None and keywords.get("min_count") is None
        if finds_threshold:
            if rule_query.top is None:
                raise InputError(
                    "give --min-support (such as 1%) or --min-count (a number of baskets), "
                    "or --top K for the K most frequent rules"
                )
            if keywords.get("max_len") == 1:
                raise InputError("--top finds rules, and a rule has at least two items: raise --max-len")
            keywords["min_support"] = 1
            rule_query = replace(rule_query, sort=rule_query.sort or "support")
        threads = keywords.pop("threads", None)
        threads = None if threads is None else read_positive(threads, "--threads")
        return Request(take(build_query, keywords), rule_query, take(OutputFiles, keywords), threads, finds_threshold)

    def answer(self, ask: Ask, try_out: Ask | None = None) -> Result:
        """`try_out`, if given, is a cheaper way to the same answers, for the search for a threshold."""
        query = self.query
        with using_threads(self.threads):
            if self.finds_threshold and self.rule_query.top:
                from peerd.api.top import find_threshold

                threshold = find_threshold(try_out or ask, query, self.rule_query, self.rule_query.top)
                query = replace(query, threshold=threshold)
            result = ask(query)
        result.rule_query, result.threads = self.rule_query, self.threads
        return result

    def fulfil(self, ask: Ask, try_out: Ask | None = None) -> Result:
        """The result ends up in the files or, if none takes the itemsets, in memory."""
        result = self.answer(ask, try_out)
        warn_of_mesh(result)
        result.checked_query({})
        if self.files.itemsets is None:
            result.kept()
        self.files.write(result)
        return result
