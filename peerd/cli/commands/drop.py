from dataclasses import replace
from pathlib import Path

import click

from peerd.cli.confirming import confirm, yes_option
from peerd.cli.site_options import client_at, home_option
from peerd.errors import InputError


@click.command("drop")
@home_option
@click.option(
    "--dataset", metavar="NAME", help="Alone, the whole data set. Otherwise the one meant. [default: default]"
)
@click.option(
    "--ingest", metavar="N", type=click.IntRange(1, 2**63 - 1), help="One ingest, as `peerd datasets` numbers it."
)
@click.option("--before", metavar="T", help="The baskets whose time is before this.")
@click.option("--round", "round_id", metavar="ROUND", help="One round: its result and its entry in the audit log.")
@click.option("--rounds-before", metavar="T", help="The rounds that started before this.")
@click.option("--scrub", is_flag=True, help="Drop nothing, and only rewrite the file.")
@yes_option
def command(
    folder: Path,
    dataset: str | None,
    ingest: int | None,
    before: str | None,
    round_id: str | None,
    rounds_before: str | None,
    scrub: bool,
    yes: bool,
) -> None:
    """Delete baskets or rounds from a site, leaving no trace of them in its file."""
    from peerd.readers.values.times import read_time
    from peerd.records.datasets import DropRequest
    from peerd.records.question import DEFAULT_DATASET
    from peerd.records.rounds import read_round
    from peerd.site.identity.addresses import check_name
    from peerd.wording import counted

    whole = dataset is not None and ingest is None and before is None
    if whole + scrub + sum(option is not None for option in (ingest, before, round_id, rounds_before)) != 1:
        raise InputError("say what to drop with one of --dataset, --ingest, --before, --round and --rounds-before")
    request = DropRequest(
        dataset=DEFAULT_DATASET if dataset is None else check_name(dataset, "--dataset"),
        whole_dataset=whole or None,
        ingest=ingest,
        baskets_before=None if before is None else read_time(before, "--before"),
        round=None if round_id is None else read_round(round_id),
        rounds_before=None if rounds_before is None else read_time(rounds_before, "--rounds-before"),
    )
    client = client_at(folder)
    of_rounds = round_id is not None or rounds_before is not None

    def count(*, dry_run: bool) -> str:
        dropped = client.drop(replace(request, dry_run=dry_run))
        if of_rounds:
            return counted(dropped.rounds, "round")
        return f"{counted(dropped.baskets, 'basket')} of {request.dataset!r}"

    if scrub:
        client.drop(request)
        click.echo("Rewrote the store's file.")
        return
    if not yes:
        confirm(f"This deletes {count(dry_run=True)} for good.", yes)
    click.echo(f"Dropped {count(dry_run=False)}.")
    if not of_rounds:
        if not whole and all(kept.name != request.dataset for kept in client.datasets()):
            click.echo("Nothing is left of that data set, so rounds on it fail here until the next ingest.")
        click.echo("Stored results keep their frequent items and totals until their rounds are dropped.")
