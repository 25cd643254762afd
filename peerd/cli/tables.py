"""Prints what a daemon lists: tables for people, JSON for scripts."""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from peerd.wording import flag, moment, printable

if TYPE_CHECKING:
    from peerd.records.question import Question
    from peerd.records.rounds import RoundRecord


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Whole numbers go to the right. Cells may hold other sites' words, so they are made printable."""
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
    from peerd.records.rounds import round_name

    failure = record.failure
    return {
        "round": round_name(record.round),
        "started": moment(record.started),
        "seconds": round(record.seconds, 3),
        "state": record.state.value,
        "failure": failure and {"site": failure.site, "cause": failure.cause, "code": failure.code.value},
        "starter": record.starter,
        "analyst": record.analyst or None,
        "sites": list(record.sites),
        "coverage": [
            {"site": name, "baskets": one.baskets, "latest": moment(one.latest), "behind": one.behind}
            for name, one in zip(record.sites, record.coverage, strict=False)
        ],
        "any_behind": record.any_behind,
        "dataset": record.question.dataset,
        "snapshot": record.snapshot or None,
        "least_group": record.least_group or None,
        "question": question_entry(record.question),
    }


def question_entry(question: "Question") -> dict[str, Any]:
    options = question.every_option()
    threshold = options.pop("threshold")
    return {
        "min_support" if "/" in threshold else "min_count": threshold,
        "protocol": options.pop("protocol"),
        **options,
        **{end: moment(options[end]) for end in ("since", "until")},
        "where": options["where"] and str(options["where"]),
        "roll_up": options["roll_up"] and asdict(options["roll_up"]),
        "without": list(question.without),
    }


def covered(record: "RoundRecord") -> list[str]:
    """What each site brought to the round, as far as that may be told."""
    from peerd.protocols.core.outcome import SiteFigures
    from peerd.results.coverage import site_texts

    sites = [SiteFigures(name, **vars(one)) for name, one in zip(record.sites, record.coverage, strict=False)]
    unnamed = record.any_behind and not any(site.behind for site in sites)
    floor = [f"under a floor of {record.least_group:,}"] if record.least_group else []
    return site_texts(sites) + floor + ["some site was behind"] * unnamed


def asked(question: dict[str, Any]) -> str:
    """A `question_entry` as the options that ask it."""
    words = []
    for name, value in question.items():
        option = flag(name)
        if value and name == "where":
            value = '"' + value + '"' if not set(value) & set('"$`\\!') else shlex.quote(value)
        if value and name == "roll_up":
            value = f"{shlex.quote(value['column'])} ({value['items']:,} items, digest {value['digest']})"
        for one in value if isinstance(value, list) else [value]:
            if one and (name, one) != ("target", "all"):
                words.append(option if one is True else f"{option} {one}")
    return " ".join(words)
