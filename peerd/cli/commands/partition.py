"""`peerd partition`"""

import re
import tempfile
from pathlib import Path

import click
import numpy as np

from peerd.api.inputs import read_source_blocks
from peerd.cli.help import HeadedCommand
from peerd.cli.input_options import input_options
from peerd.cli.terminal import Terminal
from peerd.errors import InputError
from peerd.files import check_not_an_input, writing
from peerd.kernels.budget import Budget, within
from peerd.memory import default_budget, limit_arenas, read_size, show_size
from peerd.mesh.basket_writer import in_blocks, write_dat, write_parquet
from peerd.mesh.partition import SPLITS, check_split, site_names
from peerd.mesh.split_baskets import Piece, SplitBaskets
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.counter import Counter
from peerd.mining.skew import Spread, spread, spread_of_counts
from peerd.mining.texts import Texts
from peerd.mining.thresholds import Threshold
from peerd.readers.options import ReadOptions
from peerd.wording import counted

_PART = re.compile(r"site-\d+\.(dat|parquet)")
_MAX_ITEM_COUNTS = 200_000_000
_BYTES_PER_SHUFFLED = 64


@click.command(
    "partition", cls=HeadedCommand, heading="Parts", examples=["peerd partition baskets.dat --sites 4 --out parts"]
)
@click.argument("source", metavar="INPUT")
@click.option("--sites", metavar="N", type=int, required=True, help="How many parts to make.")
@click.option(
    "--split", type=click.Choice(SPLITS), default="stratified", show_default=True, help="How to partition the baskets."
)
@click.option("--seed", metavar="K", type=int, default=0, help="The seed of the stratified split.")
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the parts.",
)
@click.option("--min-support", metavar="S", help="Measure skew over the itemsets this frequent. [default: all items]")
@click.option("--min-count", metavar="N", type=int, help="The minimum support as a number of baskets.")
@click.option("--memory", metavar="SIZE", help="Use at most this much, such as 2GB. [default: half of the machine's]")
@input_options
def command(
    source: str,
    sites: int,
    split: str,
    seed: int,
    out: Path,
    min_support: str | None,
    min_count: int | None,
    memory: str | None,
    read_options: ReadOptions,
) -> None:
    """Partition the baskets of INPUT into a file per site, and report their skew and workload balance."""
    threshold = None if min_support is None and min_count is None else Threshold.read(min_support, min_count)
    if read_options.site_column is not None:
        raise InputError("--site-column makes its own sites, and cannot go with --sites")
    check_split(sites, split, seed)
    budget = Budget(default_budget() if memory is None else read_size(memory))
    limit_arenas(budget.size)
    baskets = SplitBaskets()
    with Terminal() as terminal:
        read_source_blocks(source, read_options, baskets.add, budget.usable // 2, terminal.reporter)
    if not baskets.count:
        raise InputError("there are no baskets to partition")
    files = [out / f"{name}.{'dat' if baskets.fits_dat else 'parquet'}" for name in site_names(sites)]
    _check_folder(out, files, [source, read_options.products, read_options.aliases])
    parts = baskets.partition(sites, split, seed, max(budget.usable // _BYTES_PER_SHUFFLED, 1))
    evenness = _spread(parts, len(baskets.template.names), threshold, budget)
    _write(parts, baskets.template, files)
    for file, part in zip(files, parts, strict=True):
        click.echo(f"{file}  {counted(sum(piece.baskets for piece in part), 'basket')}")
    skew, balance = ("null" if value is None else f"{value:.4f}" for value in (evenness.skew, evenness.balance))
    click.echo(f"skew {skew}, balance {balance}, over {'all items' if threshold is None else 'the frequent itemsets'}")


def _check_folder(out: Path, files: list[Path], sources: list[object]) -> None:
    check_not_an_input("--out", files[0], sources)
    out.mkdir(parents=True, exist_ok=True)
    for file in sorted(out.iterdir()):
        if _PART.fullmatch(file.name):
            check_not_an_input("--out", file, sources)
            if file not in files:
                raise InputError(
                    f"{file} is left from another split, and would be mined with this one. Remove it first."
                )


def _spread(parts: list[list[Piece]], items: int, threshold: Threshold | None, budget: Budget) -> Spread:
    if threshold is not None:
        refusal = (
            f"the skew over these itemsets needs more than --memory {show_size(budget.size)}. "
            "Raise --min-support or --min-count, leave it out, or raise --memory."
        )
        with within(budget, refusal):
            return spread([Counter(part) for part in parts], threshold)
    if len(parts) * items > min(_MAX_ITEM_COUNTS, budget.usable // 8):
        return Spread()
    counts = np.zeros((len(parts), items), np.uint32)
    for site_counts, part in zip(counts, parts, strict=True):
        for piece in part:
            site_counts += piece.item_counts()[1]
    return spread_of_counts([counts])


def _write(parts: list[list[Piece]], template: Baskets, files: list[Path]) -> None:
    """Writes every part before renaming any into place, so that a failed write never mixes two splits."""
    names = Texts.of(template.names)
    with tempfile.TemporaryDirectory(prefix=".partition-", dir=files[0].parent) as staging:
        for file, part in zip(files, parts, strict=True):
            blocks = (block for piece in part for block in in_blocks(piece.read()))
            with writing(file), Path(staging, file.name).open("wb") as output:
                if file.suffix == ".dat":
                    write_dat(output, (block.rows for block in blocks), names)
                else:
                    write_parquet(output, blocks, names, template)
        for file in files:
            Path(staging, file.name).replace(file)
