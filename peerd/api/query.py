"""Builds a `Query` from options as users spell them."""

from dataclasses import fields
from typing import Any

from peerd.mining.query import Query
from peerd.mining.thresholds import Share, Threshold, read_flag, read_positive
from peerd.protocols.registry import PRIVATE_PROTOCOL, protocol_for
from peerd.readers.values.times import read_window

_BUILT_APART = "threshold", "where", "roll_up"
QUERY_KEYWORDS = ("min_support", "min_count", *(one.name for one in fields(Query) if one.name not in _BUILT_APART))

_FLAGS = tuple(field.name for field in fields(Query) if isinstance(field.default, bool))


def build_query(*, min_support: Share | None = None, min_count: int | None = None, **options: Any) -> Query:
    """`options` are the other fields of `Query`. A time may be text, a date or a datetime."""
    threshold = Threshold.read(min_support, min_count)
    window = read_window(options.get("since"), options.get("until"))
    options |= {"since": window.since, "until": window.until}
    options |= {name: read_flag(options[name], name) for name in _FLAGS if name in options}
    floor = options.get("least_group")
    options["least_group"] = 0 if floor is None else read_positive(floor, "--least-group")
    if options.get("protocol") is None:
        options["protocol"] = PRIVATE_PROTOCOL if options["least_group"] else Query.protocol
    query = Query(threshold, **options)
    protocol_for(query)
    return query
