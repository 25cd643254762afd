from pathlib import Path

import click

from peerd.cli.help import HeadedCommand
from peerd.cli.input_options import ingest_input_options, read_input
from peerd.cli.site_options import client_at, home_option
from peerd.errors import InputError
from peerd.readers.options import ReadOptions
from peerd.wording import counted


@click.command(
    "ingest",
    cls=HeadedCommand,
    heading="Site and data set",
    examples=["peerd ingest --home north sales.csv --basket-column invoice --item-column product"],
)
@home_option
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("--dataset", metavar="NAME", default="default", show_default=True, help="The data set to add to.")
@click.option("--replace", is_flag=True, help="Put these baskets in place of all that the data set holds.")
@click.option("--again", is_flag=True, help="Add them even though the data set holds the same baskets already.")
@ingest_input_options
def command(
    folder: Path, inputs: tuple[str, ...], dataset: str, replace: bool, again: bool, read_options: ReadOptions
) -> None:
    """Add baskets to a site's store: all of the inputs, or none."""
    from peerd.readers.sources import describe, inputs_of
    from peerd.site.identity.addresses import check_name
    from peerd.site.rpc.control_channel import control_channel

    if read_options.site_column:
        raise InputError("an ingest fills one site, so it takes no --site-column. Pick this site's rows with --where.")
    check_name(dataset, "--dataset")
    client = client_at(folder)
    client.home.site_card()
    # Nobody should wait through a long read to hear that the daemon is down.
    with control_channel(client.home):
        pass
    sources = [(describe(source), read_input(source, read_options).baskets) for source in inputs_of(inputs)]
    stored = client.ingest(sources, dataset, replace=replace, again=again)
    added = sum(len(baskets) for _, baskets in sources)
    click.echo(
        f"Stored {counted(added, 'basket')}. {dataset!r} now holds {stored.baskets:,} (snapshot {stored.snapshot})."
    )
