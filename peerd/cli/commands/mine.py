"""`peerd mine`"""

import os
from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

from peerd.api.local_mining import MOST_DAEMONS, Partitioning, mine_sites, pooled
from peerd.api.query import Request, take
from peerd.cli.input_options import input_options, read_inputs, show_reading
from peerd.cli.option_groups import option_group
from peerd.cli.output_options import OUTPUT_OPTIONS, Outputs, warnings_on_stderr
from peerd.cli.query_options import QUERY_OPTIONS
from peerd.cli.round_progress import round_progress
from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.readers.options import ReadOptions
from peerd.readers.sources import sources_of
from peerd.results.result import Result
from peerd.wording import flag

request_options = option_group(
    "request",
    Request.take,
    *QUERY_OPTIONS,
    *OUTPUT_OPTIONS,
    click.option("--threads", metavar="N", type=int, help="[default: every core]"),
)
partitioning_options = option_group(
    "partitioning",
    partial(take, Partitioning),
    click.option("--sites", metavar="N", type=int, help="Deal the baskets to N throw-away daemons."),
    click.option("--split", type=click.Choice(["stratified", "contiguous"]), help="How. [default: stratified]"),
    click.option("--seed", metavar="K", type=int, default=0, help="The seed of the stratified split."),
)


@click.command("mine")
@click.argument("inputs", nargs=-1)
@request_options
@input_options
@partitioning_options
@click.option("--home", metavar="DIR", help="Ask the mesh of this site, in place of files. [env: PEERD_HOME]")
@click.option("--dataset", metavar="NAME", default="default", help="The mesh's data set to mine.")
@click.option("--without", metavar="NAME", multiple=True, help="Mine without this member of the mesh.")
@click.option("--ray", metavar="ADDRESS", help="Read and mine the files on this Ray cluster: HOST:PORT, or auto.")
def command(
    inputs: tuple[str, ...],
    request: Request,
    read_options: ReadOptions,
    partitioning: Partitioning,
    home: str | None,
    dataset: str,
    without: tuple[str, ...],
    ray: str | None,
) -> None:
    """Find frequent itemsets and rules, in files or on a running mesh.

    One file is mined in this process. Several files, --sites or --site-column make throw-away sites.
    """
    with using_threads(request.threads), warnings_on_stderr():
        if inputs:
            _refuse(["home", "dataset", "without"], "is for a running mesh, and cannot go with input files")
            request.files.check_apart_from(*inputs, read_options.products, read_options.aliases)
            partitioning.check(request.query, read_options.site_column)
            if ray is None:
                result = _mine_files(inputs, request, read_options, partitioning)
            else:
                result = _mine_on_ray(ray, inputs, request, read_options, partitioning)
        else:
            home = home or os.environ.get("PEERD_HOME")
            if not home:
                raise InputError("name a file to mine, or a site's folder with --home")
            _refuse([*vars(read_options), *vars(partitioning), "ray"], "is for input files, and cannot go with --home")
            from peerd.api.connect import connect

            mesh = connect(Path(home))
            with round_progress() as on_progress:
                result = request.answer(lambda query: mesh.ask(query, dataset, on_progress, without))
        Outputs(request.rule_query, request.files).deliver(result)


def _refuse(options: list[str], why: str) -> None:
    for name in options:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise InputError(f"{flag(name)} {why}")


def _mine_files(
    inputs: tuple[str, ...], request: Request, read_options: ReadOptions, partitioning: Partitioning
) -> Result:
    sites = partitioning.apply(read_inputs(inputs, read_options))
    if len(sites) > MOST_DAEMONS:
        click.echo(f"{len(sites):,} sites are too many for a daemon each: they run in this process.", err=True)
    with round_progress() as on_progress:
        return request.answer(lambda query: mine_sites(sites, query, on_progress), pooled(sites))


def _mine_on_ray(
    address: str, inputs: tuple[str, ...], request: Request, read_options: ReadOptions, partitioning: Partitioning
) -> Result:
    from peerd.api.ray_mining import mine_with_ray

    with round_progress() as on_progress:
        ask = partial(
            mine_with_ray, address, sources_of(list(inputs)), read_options, partitioning, on_progress=on_progress
        )
        return request.answer(partial(ask, on_account=show_reading), partial(ask, on_account=lambda _: None))
