"""`peerd mine`"""

import os
from functools import partial

import click
from click.core import ParameterSource

from peerd.api.keywords import take
from peerd.api.mine import mine_inputs
from peerd.api.partitioning import Partitioning
from peerd.api.request import Request
from peerd.cli.input_options import input_options
from peerd.cli.option_groups import option_group
from peerd.cli.output_options import OUTPUT_OPTIONS
from peerd.cli.query_options import QUERY_OPTIONS
from peerd.cli.terminal import Terminal
from peerd.errors import InputError
from peerd.readers.options import ReadOptions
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
    with Terminal() as terminal:
        if inputs:
            _refuse(["home", "dataset", "without"], "is for a running mesh, and cannot go with input files")
            result = mine_inputs(list(inputs), request, read_options, partitioning, ray, terminal.reporter)
        else:
            home = home or os.environ.get("PEERD_HOME")
            if not home:
                raise InputError("name a file to mine, or a site's folder with --home")
            _refuse([*vars(read_options), *vars(partitioning), "ray"], "is for input files, and cannot go with --home")
            from peerd.api.connect import connect

            result = connect(home).run(request, dataset, without, terminal.reporter)
        with request.memory_advice():
            terminal.show(result, request.outputs)


def _refuse(options: list[str], why: str) -> None:
    for name in options:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise InputError(f"{flag(name)} {why}")
