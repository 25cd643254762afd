"""Prints what a daemon lists: tables for people, JSON for scripts."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from peerd.wire.v1.control_pb2 import RoundRecord


def moment(microseconds: int) -> str:
    try:
        return (datetime(1970, 1, 1) + timedelta(microseconds=microseconds)).isoformat("T", "seconds") + "Z"
    except OverflowError:
        return f"{microseconds} µs"


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Whole numbers go to the right. Cells may hold other sites' words, so they are made printable."""
    from peerd.wire.failures import printable

    body = [list(row) for row in rows]
    numeric = [any(isinstance(row[column], int) for row in body) for column in range(len(header))]
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row] for row in [header, *body]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        columns = zip(row, widths, numeric, strict=True)
        padded = [cell.rjust(width) if right else cell.ljust(width) for cell, width, right in columns]
        click.echo(indent + "  ".join(padded).rstrip())


def round_entry(record: "RoundRecord") -> dict[str, Any]:
    from peerd.wire.codec import dataset_of, protocol_of, round_name

    question = record.question
    return {
        "round": round_name(record.round),
        "started": moment(record.started),
        "seconds": round(record.seconds, 3),
        "state": record.State.Name(record.state).lower(),
        "failure": {"site": record.failure.site, "cause": record.failure.cause} if record.HasField("failure") else None,
        "starter": record.starter,
        "analyst": record.analyst or None,
        "sites": list(record.sites),
        "dataset": dataset_of(question),
        "snapshot": record.snapshot or None,
        "question": {
            "min_support" if "/" in question.threshold else "min_count": question.threshold,
            "protocol": protocol_of(question),
            "target": dict(enumerate(("all", "closed", "maximal"))).get(question.target),
            "max_len": question.max_len or None,
            "since": moment(question.since) if question.HasField("since") else None,
            "until": moment(question.until) if question.HasField("until") else None,
            "by_site": question.by_site,
            "without": list(question.without),
        },
    }


def asker(entry: dict[str, Any]) -> str:
    return f"{entry['analyst']} at {entry['starter']}" if entry["analyst"] else str(entry["starter"])


def asked(entry: dict[str, Any]) -> str:
    """The round's question as the options that ask it."""
    words = []
    for name, value in entry["question"].items():
        option = "--" + name.replace("_", "-")
        for one in value if isinstance(value, list) else [value]:
            if one and (name, one) != ("target", "all"):
                words.append(option if one is True else f"{option} {one}")
    return " ".join(words)
