"""`peerd mine`"""

import os
from functools import partial

import click
from click.core import ParameterSource

from peerd.api.keywords import take
from peerd.api.mine import mine_inputs, within_memory
from peerd.api.partitioning import Partitioning
from peerd.api.request import Request
from peerd.cli.help import HeadedCommand, options_under
from peerd.cli.input_options import input_options
from peerd.cli.option_groups import option_group
from peerd.cli.output_options import OUTPUT_OPTIONS
from peerd.cli.query_options import QUERY_OPTIONS
from peerd.cli.terminal import Terminal
from peerd.errors import InputError
from peerd.mesh.partition import SPLITS
from peerd.readers.options import ReadOptions
from peerd.wording import flag

_resource = options_under("Resources")
_site = options_under("Throw-away sites")
_mesh = options_under("A running mesh")

request_options = option_group(
    "request",
    Request.take,
    *QUERY_OPTIONS,
    *OUTPUT_OPTIONS,
    _resource("--threads", metavar="N", type=int, help="How many threads to use. [default: every core]"),
)
partitioning_options = option_group(
    "partitioning",
    partial(take, Partitioning),
    _site("--sites", metavar="N", type=int, help="Partition the baskets among N throw-away daemons."),
    _site("--split", type=click.Choice(SPLITS), help="How to partition them. [default: stratified]"),
    _site("--seed", metavar="K", type=int, default=0, help="The seed of the stratified split."),
)


@click.command(
    "mine",
    cls=HeadedCommand,
    examples=[
        "peerd mine baskets.dat --top 10",
        "peerd mine sales.csv --basket-column invoice --item-column product --min-support 1% --rules rules.csv",
        "peerd mine --home north --min-support 1% --target closed --itemsets closed.csv",
    ],
)
@click.argument("inputs", nargs=-1)
@request_options
@_resource("--memory", metavar="SIZE", help="Use at most this much, such as 2GB. Baskets beyond it go to disk.")
@input_options
@partitioning_options
@_mesh("--home", metavar="DIR", help="Ask the mesh of this site, in place of files. [env: PEERD_HOME]")
@_mesh("--dataset", metavar="NAME", default="default", help="The mesh's data set to mine.")
@_mesh("--without", metavar="NAME", multiple=True, help="Mine without this member of the mesh.")
@_mesh("--wait", metavar="TIME", help="Wait this long, such as 2h, for approval or for a member that is away.")
@_site("--ray", metavar="ADDRESS", help="Read and mine the files on this Ray cluster: HOST:PORT, or auto.")
def command(
    inputs: tuple[str, ...],
    request: Request,
    read_options: ReadOptions,
    partitioning: Partitioning,
    home: str | None,
    dataset: str,
    without: tuple[str, ...],
    wait: str | None,
    ray: str | None,
    memory: str | None,
) -> None:
    """Find frequent itemsets and rules, in files or on a running mesh.

    One file is mined in this process. Several files, --sites or --site-column make throw-away sites.
    """
    if not inputs:
        _refuse(["memory"], "is for input files. A site has a setting instead: `peerd set memory=SIZE`")
    with Terminal() as terminal, within_memory(memory, whole_process=True):
        if inputs:
            _refuse(["home", "dataset", "without", "wait"], "is for a running mesh, and cannot go with input files")
            result = mine_inputs(list(inputs), request, read_options, partitioning, ray, terminal.reporter)
        else:
            home = home or os.environ.get("PEERD_HOME")
            if not home:
                raise InputError("name a file to mine, or a site's folder with --home")
            from peerd.api.connect import SELECTING_OPTIONS, connect

            reading = [name for name in vars(read_options) if name not in SELECTING_OPTIONS]
            _refuse([*reading, *vars(partitioning), "ray"], "is for input files, and cannot go with --home")
            result = connect(home).run(request, read_options, dataset, without, wait, terminal.reporter)
        with request.memory_advice():
            terminal.show(result, request.outputs)


def _refuse(options: list[str], why: str) -> None:
    for name in options:
        if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise InputError(f"{flag(name)} {why}")
