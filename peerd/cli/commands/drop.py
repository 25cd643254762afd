import csv
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerd.cli.confirming import confirm, yes_option
from peerd.cli.site_options import client_at, home_option
from peerd.errors import InputError
from peerd.records.datasets import Dropped, DropRequest
from peerd.wording import counted

if TYPE_CHECKING:
    from peerd.site.rpc.control_client import Client


@click.command("drop")
@home_option
@click.option(
    "--dataset",
    metavar="NAME",
    help="Alone, the whole data set. Otherwise the one meant. [default: default; for --customer, all]",
)
@click.option(
    "--ingest", metavar="N", type=click.IntRange(1, 2**63 - 1), help="One ingest, as `peerd datasets` numbers it."
)
@click.option("--before", metavar="T", help="The baskets whose time is before this.")
@click.option(
    "--basket", metavar="ID", multiple=True, help="Erase this basket, also from later ingests. A composite id is A,B."
)
@click.option("--since", metavar="T", help="With --basket, where ids repeat: only from this time on.")
@click.option("--until", metavar="T", help="And only before this time.")
@click.option("--customer", metavar="ID", multiple=True, help="Erase this customer's baskets, also from later ingests.")
@click.option("--round", "round_id", metavar="ROUND", help="One round and its result. The audit log keeps its entry.")
@click.option("--rounds-before", metavar="T", help="The rounds that started before this.")
@click.option("--scrub", is_flag=True, help="Drop nothing, and only rewrite the SQLite file to its least size.")
@yes_option
def command(
    folder: Path,
    dataset: str | None,
    ingest: int | None,
    before: str | None,
    basket: tuple[str, ...],
    since: str | None,
    until: str | None,
    customer: tuple[str, ...],
    round_id: str | None,
    rounds_before: str | None,
    scrub: bool,
    yes: bool,
) -> None:
    """Delete baskets or rounds from a site for good. The audit log notes that you did."""
    from peerd.mining.naming import clean
    from peerd.readers.values.times import read_time, read_window
    from peerd.records.question import DEFAULT_DATASET
    from peerd.records.rounds import read_round
    from peerd.site.identity.addresses import check_name

    of_baskets = [ingest is not None, before is not None, bool(basket), bool(customer)]
    whole = dataset is not None and not any(of_baskets)
    if sum([*of_baskets, whole, scrub, round_id is not None, rounds_before is not None]) != 1:
        raise InputError(
            "say what to drop with one of --dataset, --ingest, --before, --basket, --customer, --round and "
            "--rounds-before"
        )
    if (window := read_window(since, until)) and not basket:
        raise InputError(
            "--since and --until go with --basket. To empty a period, ingest an empty file with --replace."
        )
    client = client_at(folder)
    name = check_name(dataset, "--dataset") if dataset is not None else "" if customer else DEFAULT_DATASET
    request = DropRequest(
        dataset=name,
        whole_dataset=whole or None,
        ingest=ingest,
        baskets_before=None if before is None else read_time(before, "--before"),
        round=None if round_id is None else read_round(round_id),
        rounds_before=None if rounds_before is None else read_time(rounds_before, "--rounds-before"),
        basket_ids=_stored_ids(client, name, basket) if basket else (),
        customers=list(map(clean, customer)),
        since=window.since,
        until=window.until,
    )
    if scrub:
        client.drop(request)
        click.echo("Rewrote the store's file.")
        return
    if not yes:
        confirm(f"This deletes {_amount(request, client.drop(replace(request, dry_run=True)))} for good.", yes)
    _report(request, client.drop(request))


def _stored_ids(client: "Client", dataset: str, typed: tuple[str, ...]) -> list[str]:
    from peerd.api.ingest import remembered_options
    from peerd.mining.baskets import ID_SEPARATOR
    from peerd.mining.naming import clean

    columns = remembered_options(client.dataset(dataset)).get("basket_column", ())
    ids = list(csv.reader(typed)) if len(columns) > 1 else [[text] for text in typed]
    if len(columns) > 1 and any(len(parts) != len(columns) for parts in ids):
        raise InputError(f"a basket of {dataset!r} has an id of {len(columns)} parts: write it as {','.join(columns)}")
    return [ID_SEPARATOR.join(map(clean, parts)) for parts in ids]


def _of_rounds(request: DropRequest) -> bool:
    return request.round is not None or request.rounds_before is not None


def _amount(request: DropRequest, dropped: Dropped) -> str:
    if _of_rounds(request):
        return counted(dropped.rounds, "round")
    return f"{counted(dropped.baskets, 'basket')} of {repr(request.dataset) if request.dataset else 'all data sets'}"


def _report(request: DropRequest, dropped: Dropped) -> None:
    click.echo(f"Dropped {_amount(request, dropped)}.")
    if request.basket_ids or request.customers:
        click.echo(
            f"Later ingests leave out {'all baskets of such a customer' if request.customers else 'what was erased'}."
        )
    if dropped.unsearched:
        option = "--customer-column" if request.customers else "--basket-column"
        click.echo(
            f"warning: {counted(dropped.unsearched, 'basket')} stored without {option} could not be searched", err=True
        )
    if dropped.in_use:
        click.echo("A round, a check or a backup still reads some of it. Those bytes go within a minute of its end.")
    if not _of_rounds(request):
        if dropped.emptied:
            click.echo("Nothing is left of that data set, so rounds on it fail here until the next ingest.")
        click.echo("Stored results keep their frequent items and totals until their rounds are dropped.")
