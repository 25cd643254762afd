"""`peerd compare`"""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from peerd.api.compare import Comparison, compare, per_site
from peerd.api.compare_chart import check_chart_path, save_chart
from peerd.api.inputs import read_sites
from peerd.api.memory_advice import SMALLER_ANSWER, memory_advice
from peerd.api.partitioning import Partitioning
from peerd.cli.help import HeadedCommand, options_under
from peerd.cli.input_options import input_options
from peerd.cli.query_options import least_group_option, max_len_option, query_option, target_option, threshold_options
from peerd.cli.tables import print_table
from peerd.cli.terminal import Terminal
from peerd.errors import InputError, PeerdError
from peerd.files import check_not_an_input, whole_file
from peerd.mesh.network import Network
from peerd.mesh.partition import SPLITS
from peerd.mining.query import Query, Target
from peerd.mining.thresholds import Threshold
from peerd.protocols.registry import PROTOCOLS, REGISTRY, protocol_named
from peerd.readers.options import ReadOptions
from peerd.readers.sources import inputs_of, sources_of
from peerd.results.output.files import OutputFiles
from peerd.wording import counted

_DEFAULT_SITES = 4

_site = options_under("Sites")
_network = options_under("Simulated network")
_output = options_under("Output files")


@click.command(
    "compare",
    cls=HeadedCommand,
    examples=["peerd compare baskets.dat --min-support 1% --sites 8 --protocols lean,fdm"],
    context_settings={"show_default": True},
)
@click.argument("inputs", nargs=-1)
@threshold_options
@target_option
@max_len_option
@least_group_option
@query_option("--protocols", metavar="A,B,...", help=f"The protocols to run. [default: {','.join(PROTOCOLS)}]")
@_site("--sites", metavar="N", type=int, help=f"Partition the baskets among N sites. [for one input: {_DEFAULT_SITES}]")
@_site("--split", type=click.Choice(SPLITS), help="How to partition them. [default: stratified]")
@_site("--seed", metavar="K", type=int, default=0, help="The seed of the split and of the network's jitter and loss.")
@_network("--latency", metavar="MS", default=50.0, help="A link's delay, one way.")
@_network("--bandwidth", metavar="MBIT", default=10.0, help="Each site's link, in Mbit/s.")
@_network("--jitter", metavar="MS", default=0.0, help="The largest random delay added to a message.")
@_network("--loss", metavar="P", default=0.0, help="The probability that a call is lost and retried.")
@_output("--stats", metavar="FILE.json", type=Path, help="Save every protocol's figures, site by site.")
@_output("--chart", metavar="FILE", type=Path, help="Save a chart as .png, .svg or .pdf.")
@input_options
def command(
    inputs: tuple[str, ...],
    threshold: Threshold,
    target: Target,
    max_len: int | None,
    least_group: int | None,
    protocols: str | None,
    sites: int | None,
    split: str | None,
    seed: int,
    latency: float,
    bandwidth: float,
    jitter: float,
    loss: float,
    stats: Path | None,
    chart: Path | None,
    read_options: ReadOptions,
) -> None:
    """Measure the protocols side by side, on a simulated network.

    Each input, or each value of --site-column, is a site. A single input is partitioned.
    """
    if not inputs:
        raise InputError("name a file to read, or - for standard input")
    query = Query(threshold, target, max_len, least_group=least_group or 0)
    network = Network(latency / 1000, bandwidth * 1e6, jitter / 1000, loss)
    if sites is None and len(inputs_of(inputs)) == 1 and read_options.site_column is None:
        sites = _DEFAULT_SITES
    partitioning = Partitioning(sites, split, seed)
    names = _read_protocols(protocols, split)
    for name in names:
        partitioning.check(Query(threshold, protocol=name), read_options.site_column)
    _check_outputs(stats, chart, [*inputs, read_options.products, read_options.aliases])

    with Terminal() as terminal:
        baskets = partitioning.apply(read_sites(sources_of(list(inputs)), read_options, terminal.reporter))
    with memory_advice(SMALLER_ANSWER):
        comparison = compare(baskets, query, names, network, seed, _show_start if sys.stderr.isatty() else None)
    _print(comparison, network)
    if stats:
        with whole_file(stats) as file:
            file.write(f"{json.dumps(comparison.stats, indent=2)}\n".encode())
    if chart:
        save_chart(comparison, chart)
    if protocols and comparison.refusals:
        raise PeerdError(f"{' and '.join(comparison.refusals)} did not finish")


def _read_protocols(given: str | None, split: str | None) -> list[str]:
    if given is None:
        return [one.name for one in REGISTRY if not (one.needs_stratified_split and split == "contiguous")]
    return [protocol_named(name.strip().lower()).name for name in given.split(",")]


def _check_outputs(stats: Path | None, chart: Path | None, inputs: Sequence[object]) -> None:
    if chart:
        check_chart_path(chart)
        check_not_an_input("--chart", chart, inputs)
    if stats and chart and stats.resolve() == chart.resolve():
        raise InputError("two outputs name the same file: give each its own")
    OutputFiles(stats=stats).check_apart_from(*inputs)


def _show_start(protocol: str) -> None:
    click.echo(f"Running {protocol}", err=True)


def _found(run: Mapping[str, Any]) -> str:
    return f"{counted(run['itemsets'], 'itemset')} in at least {counted(run['min_count'], 'basket')}"


def _print(comparison: Comparison, network: Network) -> None:
    first, spread = comparison.stats[0], comparison.spread
    click.echo(f"{counted(first['baskets'], 'basket')} at {counted(len(first['sites']), 'site')}", nl=False)
    if spread.skew is None:
        click.echo(": no skew or balance to give.")
    else:
        click.echo(f": skew {spread.skew:.3f}, balance {spread.balance:.3f}.")
    click.echo(f"Links of {network.latency_seconds * 1000:g} ms and {network.bits_per_second / 1e6:g} Mbit/s.\n")
    print_table(
        ["protocol", "bytes/site", "busiest site", "messages/site", "counts/site", "round trips", "modelled ms"],
        [
            [
                run["protocol"],
                round(per_site(run, "bytes_sent")),
                max(site["bytes_sent"] for site in run["sites"]),
                round(per_site(run, "messages_sent")),
                round(per_site(run, "counts_sent")),
                int(run["round_trips"] + 0.5),
                round(1000 * run["modelled_seconds"]),
            ]
            for run in comparison.stats
        ],
    )
    click.echo()
    if exact := [run for run in comparison.stats if not run["least_group"]]:
        click.echo(f"All {len(exact)} answers agree: {_found(exact[0])}." if len(exact) > 1 else f"{_found(exact[0])}.")
    for run in (run for run in comparison.stats if run["least_group"]):
        click.echo(f"Under a floor of {run['least_group']:,}, {run['protocol']} gives {_found(run)}.")
    for protocol, error in comparison.refusals.items():
        click.echo(f"{protocol} did not finish: {error}", err=True)
