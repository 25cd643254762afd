from pathlib import Path
from typing import Any

import click

from peerd.cli.confirming import confirm, yes_option
from peerd.cli.help import HeadedCommand, options_under
from peerd.cli.input_options import ingest_input_options
from peerd.cli.site_options import client_at, home_option
from peerd.cli.terminal import Terminal
from peerd.errors import InputError
from peerd.readers.values.times import read_time, read_window
from peerd.records.datasets import REPEATED_ID_RULES, IngestPlan, IngestReport
from peerd.wording import counted, plain_time

_repeats = options_under("Corrections and repeats")


@click.command(
    "ingest",
    cls=HeadedCommand,
    heading="Site and data set",
    examples=["peerd ingest --home north sales.csv --basket-column invoice --item-column product"],
)
@home_option
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@click.option("--dataset", metavar="NAME", default="default", show_default=True, help="The data set to add to.")
@click.option("--complete-until", metavar="T", help="No basket before this time is missing, as when a shop was closed.")
@_repeats(
    "--repeated-ids",
    type=click.Choice(REPEATED_ID_RULES),
    help="Whether an id that comes again with other contents corrects its basket or is another one. Remembered.",
)
@_repeats(
    "--replace", is_flag=True, help="Put these baskets in place of all that the data set holds, or of one period."
)
@_repeats("--since", metavar="T", help="The start of the period to replace.")
@_repeats("--until", metavar="T", help="The first time after it.")
@_repeats("--again", is_flag=True, help="Add every basket, even those that the data set seems to hold already.")
@_repeats(
    "--allow-mixed-grains", is_flag=True, help="Add items that seem of another kind, such as codes after categories."
)
@yes_option
@ingest_input_options
def command(
    folder: Path,
    inputs: tuple[str, ...],
    dataset: str,
    complete_until: str | None,
    repeated_ids: str | None,
    replace: bool,
    since: str | None,
    until: str | None,
    again: bool,
    allow_mixed_grains: bool,
    yes: bool,
    given: dict[str, Any],
) -> None:
    """Add baskets to a site's store: all of the inputs, or none.

    A basket that is there already counts once. The data set remembers how it was read, for later ingests.
    """
    from peerd.api.ingest import ingest
    from peerd.site.identity.addresses import check_name

    if not inputs and (replace or given or not (complete_until or repeated_ids)):
        raise InputError("name a file or a folder to ingest, or - for standard input")
    window = read_window(since, until)
    complete = None if complete_until is None else read_time(complete_until, "--complete-until")
    plan = IngestPlan(
        check_name(dataset, "--dataset"),
        replace,
        window.since,
        window.until,
        again,
        repeated_ids or "",
        complete,
        allow_mixed_grains=allow_mixed_grains,
    )

    def ask(report: IngestReport) -> None:
        hint = "" if window else " To replace one period only, pass --since and --until."
        confirm(
            f"This deletes {counted(report.deleted, 'basket')} that the input does not bring back, "
            f"of the {report.baskets:,} in {dataset!r}.{hint}",
            yes,
        )

    with Terminal() as terminal:
        report = ingest(client_at(folder), inputs, given, plan, terminal.reporter, None if yes else ask)
    if inputs:
        click.echo(_outcome(report), nl=False)
    click.echo(f"{dataset!r} now holds {report.baskets:,} (snapshot {report.snapshot}).")
    if report.earliest is not None:
        click.echo(f"The input's times run from {plain_time(report.earliest)} to {plain_time(report.latest)}.")
    if complete is not None:
        click.echo(f"It counts as complete until {plain_time(complete)}.")


def _outcome(report: IngestReport) -> str:
    notes = {
        "Left out {} that had been erased. ": report.erased,
        "Deleted {} that the input does not have. ": report.deleted,
        "Deleted {} that the input empties. ": report.emptied,
        "Dropped {} past keep_baskets_days. ": report.expired,
    }
    return (
        f"{counted(report.new + report.unchanged + report.replaced, 'basket')}: {report.new:,} new, "
        f"{report.unchanged:,} unchanged, {report.replaced:,} replaced. "
    ) + "".join(note.format(counted(count, "basket")) for note, count in notes.items() if count)
