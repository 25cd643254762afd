"""Feeds inputs to a site's daemon, read as the data set was read before unless the options say otherwise."""

import json
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from peerd.api.reporter import Reporter
from peerd.errors import InputError
from peerd.files import expand_home
from peerd.mining.naming import column_key
from peerd.readers.options import ReadOptions
from peerd.readers.read import read_blocks
from peerd.readers.sources import describe, inputs_of, is_url
from peerd.records.datasets import DatasetRecord, Grain, IngestPlan, IngestReport
from peerd.site.rpc.control_client import Client
from peerd.site.rpc.ingest_stream import IngestStream
from peerd.wording import flag

# Whoever names one of these describes the input afresh. Any other option changes the remembered description.
_DESCRIBING = {"layout", "basket_column", "item_column"}
_TABLES = "products", "aliases"


def ingest(
    client: Client,
    inputs: Sequence[str],
    given: Mapping[str, Any],
    plan: IngestPlan,
    reporter: Reporter,
    confirm: Callable[[IngestReport], None] | None,
) -> IngestReport:
    """`given` has the reading options that the user set. `confirm` is as for `IngestStream.commit`."""
    if given.get("site_column"):
        raise InputError("an ingest fills one site, so it takes no --site-column. Pick this site's rows with --where.")
    client.home.site_card()
    given = {name: "" if value == ("",) else value for name, value in given.items()}
    record = client.dataset(plan.dataset)
    stored = remembered_options(record)
    inherited = {} if given.keys() & _DESCRIBING else {name: stored[name] for name in stored if name not in given}
    options = ReadOptions(
        **inherited,
        **{name: value for name, value in given.items() if value != ""},
        keep_ids=True,
        ids_restart=(plan.repeated_ids or record.repeated_ids) == "keep",
    )
    if inputs:
        plan = replace(plan, read_options=_to_remember(given, inherited, stored), grain=_grain_of(options))
        if inherited:
            reporter.notice(f"Reading as before: {spelled(inherited)}")
    with client.ingesting(plan) as stream:
        for source in inputs_of(inputs):
            _send(stream, source, options, inherited, reporter, client.home.settings().memory)
        return stream.commit(confirm)


def remembered_options(record: DatasetRecord) -> dict[str, Any]:
    return dict(json.loads(record.read_options or "{}"))


def spelled(options: Mapping[str, Any]) -> str:
    """As a command line."""
    words: list[str] = []
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            words += [
                word for one in (value if isinstance(value, list) else [value]) for word in (flag(name), str(one))
            ]
    return shlex.join(words)


def _send(
    stream: IngestStream,
    source: Any,
    options: ReadOptions,
    inherited: Mapping[str, Any],
    reporter: Reporter,
    memory: int,
) -> None:
    name = describe(source)
    stream.begin(name)
    on_progress: Any = reporter.on_read_progress and partial(reporter.on_read_progress, name)
    try:
        summary = read_blocks(source, options, stream.add, memory, on_progress, on_emptied=stream.add_emptied)
    except InputError as error:
        if not inherited:
            raise
        raise InputError(
            f"{error}\nIt was read as the data set was before. To read it another way, give all of its options, "
            "with --layout or --item-column among them."
        ) from None
    reporter.read(summary)
    if "where" in inherited and not summary.baskets and any(summary.skipped.values()):
        raise InputError(
            f"the remembered --where {inherited['where']!r} leaves nothing of {name}. Nothing was stored. "
            "Pass --where '' to do without it from now on, or pass it again if that is meant."
        )


def _to_remember(given: Mapping[str, Any], inherited: Mapping[str, Any], stored: Mapping[str, Any]) -> str:
    options = {**inherited, **given}
    if options.get("where") and stored and not given.keys() & _DESCRIBING:
        # A filter for one late file must not go on to cut every later night's.
        options["where"] = stored.get("where", "")
    for name in _TABLES:
        if options.get(name) and not is_url(options[name]):
            options[name] = str(expand_home(options[name]).absolute())
        elif options.get(name):
            raise InputError(f"{flag(name)} must be a file for an ingest, which remembers it")
    return json.dumps({name: value for name, value in options.items() if value != ""})


def _grain_of(options: ReadOptions) -> Grain | None:
    column = options.item_column if options.roll_up is None else options.roll_up
    return None if column is None else Grain(column_key(str(column)), options.roll_up is not None)
