from pathlib import Path

import click

from peerd.cli.site_options import client_at, home_option, json_option
from peerd.cli.tables import asked, covered, print_json, print_table, round_entry


@click.command("rounds")
@home_option
@json_option
def command(folder: Path, as_json: bool) -> None:
    """List the rounds that a site was asked into, oldest first."""
    from peerd.records.rounds import UNAPPROVED

    records = client_at(folder).rounds()
    entries = list(map(round_entry, records))
    if as_json:
        print_json(entries)
        return
    print_table(
        ["ROUND", "STARTED", "STATE", "ASKED BY", "DATA SET", "QUESTION", "SITES"],
        (
            [
                one["round"],
                one["started"],
                "not approved" if record.failure and record.failure.code in UNAPPROVED else one["state"],
                record.asker,
                one["dataset"],
                asked(one["question"]),
                "; ".join(covered(record)),
            ]
            for one, record in zip(entries, records, strict=True)
        ),
    )
