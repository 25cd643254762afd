"""A checked request to mine, and the steps that it takes wherever the baskets are."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from peerd.api.keywords import parameters_of, take
from peerd.api.memory_advice import SMALLER_ANSWER, memory_advice
from peerd.api.outputs import Outputs
from peerd.api.query import QUERY_KEYWORDS, build_query
from peerd.api.reporter import Reporter
from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.mining.query import Query
from peerd.mining.thresholds import read_positive
from peerd.readers.options import ReadOptions
from peerd.results.output.files import OutputFiles
from peerd.results.result import Result
from peerd.results.rules.query import RuleQuery, unknown_option

RunQuery = Callable[[Query, Reporter], Result]


@dataclass(frozen=True)
class Request:
    query: Query
    outputs: Outputs
    threads: int | None = None
    finds_threshold: bool = False
    """Whether `top` decides the threshold, in place of the one in `query`."""
    read_options: ReadOptions | None = None
    """How its files are read, for the result to say what it covers."""
    picks_protocol: bool = False
    """Whether none was named, so that a running mesh takes its own."""

    def __post_init__(self) -> None:
        if self.query.by_site and str(self.outputs.files.rules).lower().endswith(".txt"):
            raise InputError(".txt has no room for --by-site's figures: save the rules as .csv, .jsonl or .parquet")

    @staticmethod
    def of_call(keywords: dict[str, Any]) -> "Request":
        """The request of a Python call. Any other keyword is refused."""
        known = [*QUERY_KEYWORDS, *parameters_of(RuleQuery), *parameters_of(OutputFiles), "threads"]
        if unknown := [name for name in keywords if name not in known]:
            reading = parameters_of(ReadOptions)
            if unknown[0] in reading:
                raise InputError(f"{unknown[0]} is for reading files: a mesh's sites pass it to `peerd ingest`")
            raise unknown_option(unknown, [*known, *reading, "sites", "memory", "reporter"])
        return Request.take(keywords, returns_result=True)

    @staticmethod
    def take(keywords: dict[str, Any], returns_result: bool = False) -> "Request":
        """Removes a request's keywords, and leaves the others."""
        finds_threshold = keywords.get("min_support") is None and keywords.get("min_count") is None
        if finds_threshold:
            if keywords.get("top") is None:
                raise InputError(
                    "give --min-support (such as 1%) or --min-count (a number of baskets), "
                    "or --top K for the K most frequent rules"
                )
            if keywords.get("max_len") == 1:
                raise InputError("--top finds rules, and a rule has at least two items: raise --max-len")
            keywords.update(min_support=1, sort=keywords.get("sort") or "support")
        threads = keywords.pop("threads", None)
        threads = None if threads is None else read_positive(threads, "--threads")
        picks_protocol = keywords.get("protocol") is None
        query = take(build_query, keywords, QUERY_KEYWORDS)
        return Request(query, Outputs.take(keywords, returns_result), threads, finds_threshold, None, picks_protocol)

    def run(self, run_query: RunQuery, reporter: Reporter, run_trial: RunQuery | None = None) -> Result:
        """Finds the threshold if none was given, runs the query and writes the outputs.

        `run_trial` is a cheaper way to the same answers, for the threshold search.
        """
        query, rule_query = self.query, self.outputs.rule_query
        with using_threads(self.threads), self.memory_advice():
            if self.finds_threshold and rule_query.top:
                from peerd.api.top import find_threshold

                # Pooled baskets have no floor.
                trial, quiet = (not query.least_group and run_trial) or run_query, reporter.progress_only()
                threshold = find_threshold(
                    lambda lower: trial(lower, quiet), query, rule_query, rule_query.top, reporter.on_warning
                )
                query = replace(query, threshold=threshold)
            result = run_query(query, reporter)
            result.threads = self.threads
            if read := self.read_options:
                roll_up = None if read.roll_up is None else str(read.roll_up)
                result.facts = replace(result.facts, rows_where=read.where, read_roll_up=roll_up)
            self.outputs.write(result, reporter)
        return result

    def memory_advice(self) -> AbstractContextManager[None]:
        return memory_advice("Pass a lower --top or --max-len." if self.finds_threshold else SMALLER_ANSWER)
