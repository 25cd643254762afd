"""`peerd mine`"""

import os
from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

from peerd.api.query import take
from peerd.api.sites import MOST_DAEMONS, Dealing, mine_sites
from peerd.cli.input_options import input_options, read_inputs
from peerd.cli.option_groups import option_group
from peerd.cli.output_options import Outputs, output_options
from peerd.cli.query_options import query_options
from peerd.cli.round_progress import round_progress
from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.mining.query import Query
from peerd.readers.options import ReadOptions
from peerd.results.result import Result

dealing_options = option_group(
    "dealing",
    partial(take, Dealing),
    click.option("--sites", metavar="N", type=int, help="Deal the baskets to N throw-away daemons."),
    click.option("--split", type=click.Choice(["stratified", "contiguous"]), help="How. [default: stratified]"),
    click.option("--seed", metavar="K", type=int, default=0, help="The seed of the stratified split."),
)


@click.command("mine")
@click.argument("inputs", nargs=-1)
@query_options
@output_options
@input_options
@dealing_options
@click.option("--home", metavar="DIR", help="Ask the mesh of this site, in place of files. [env: PEERD_HOME]")
@click.option("--dataset", metavar="NAME", default="default", help="The mesh's data set to mine.")
@click.option("--without", metavar="NAME", multiple=True, help="Mine without this member of the mesh.")
@click.option("--threads", metavar="N", type=int, help="[default: every core]")
def command(
    inputs: tuple[str, ...],
    query: Query,
    outputs: Outputs,
    read_options: ReadOptions,
    dealing: Dealing,
    home: str | None,
    dataset: str,
    without: tuple[str, ...],
    threads: int | None,
) -> None:
    """Find frequent itemsets and rules, in files or on a running mesh.

    One file is mined in this process. Several files, --sites or --site-column make throw-away sites.
    """
    with using_threads(threads):
        if inputs:
            _refuse(["home", "dataset", "without"], "is for a running mesh, and cannot go with input files")
            for source in inputs:
                outputs.files.check_apart_from(source)
            result = _mine_files(inputs, query, read_options, dealing)
        else:
            home = home or os.environ.get("PEERD_HOME")
            if not home:
                raise InputError("name a file to mine, or a site's folder with --home")
            _refuse([*vars(read_options), *vars(dealing)], "is for input files, and cannot go with --home")
            from peerd.api.connect import connect

            with round_progress() as on_progress:
                result = connect(Path(home)).ask(query, dataset, on_progress, without)
        outputs.deliver(result)


def _refuse(options: list[str], why: str) -> None:
    for name in options:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise InputError(f"--{name.replace('_', '-')} {why}")


def _mine_files(inputs: tuple[str, ...], query: Query, read_options: ReadOptions, dealing: Dealing) -> Result:
    dealing.check(query, read_options.site_column)
    sites = dealing.apply(read_inputs(inputs, read_options))
    if len(sites) > MOST_DAEMONS:
        click.echo(f"{len(sites):,} sites are too many for a daemon each: they run in this process.", err=True)
    with round_progress() as on_progress:
        return mine_sites(sites, query, on_progress)
