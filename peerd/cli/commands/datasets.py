import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from peerd.cli.site_options import client_at, home_option, json_option
from peerd.cli.tables import print_json, print_table
from peerd.wording import moment, printable

if TYPE_CHECKING:
    from peerd.records.datasets import IngestRecord


@click.command("datasets")
@home_option
@json_option
def command(folder: Path, as_json: bool) -> None:
    """List a site's data sets and the ingests that they are made of."""
    from peerd.api.ingest import spelled

    entries: list[dict[str, Any]] = [
        {
            "name": one.name,
            "baskets": one.baskets,
            "snapshot": one.snapshot,
            "read_options": json.loads(one.read_options or "{}"),
            "repeated_ids": one.repeated_ids or None,
            "complete_until": moment(one.complete_until),
            "columns": list(one.columns),
            "ingests": list(map(_entry, one.ingests)),
        }
        for one in client_at(folder).datasets()
    ]
    if as_json:
        print_json(entries)
        return
    if not entries:
        click.echo("This site has no data set. `peerd ingest` makes one.")
    for entry in entries:
        click.echo(f"{entry['name']}: {entry['baskets']:,} baskets, snapshot {entry['snapshot']}")
        told = {name: entry[name] for name in ("repeated_ids", "complete_until") if entry[name]}
        if options := spelled(entry["read_options"] | told):
            click.echo(printable(f"  Ingested with {options}"))
        rows = (["-" if cell is None else cell for cell in ingest.values()] for ingest in entry["ingests"])
        print_table(["INGEST", "STORED", "BASKETS", "EARLIEST", "LATEST", "SOURCE"], rows, "  ")


def _entry(ingest: "IngestRecord") -> dict[str, Any]:
    return {
        "ingest": ingest.number,
        "stored": moment(ingest.stored),
        "baskets": ingest.baskets,
        "earliest": moment(ingest.earliest),
        "latest": moment(ingest.latest),
        "source": ingest.source,
    }
