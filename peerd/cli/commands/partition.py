"""`peerd partition`"""

import re
import tempfile
from pathlib import Path

import click
import numpy as np

from peerd.cli.help import HeadedCommand
from peerd.cli.input_options import input_options, read_input
from peerd.errors import InputError
from peerd.files import check_not_an_input, writing
from peerd.kernels.arrays import I64
from peerd.mesh.basket_writer import fits_dat, in_blocks, write_dat, write_parquet
from peerd.mesh.partition import SPLITS, site_names, site_positions
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.counter import Counter
from peerd.mining.skew import Spread, spread, spread_of_counts
from peerd.mining.texts import Texts
from peerd.mining.thresholds import Threshold
from peerd.readers.options import ReadOptions
from peerd.wording import counted

_PART = re.compile(r"site-\d+\.(dat|parquet)")
_MAX_ITEM_COUNTS = 200_000_000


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
@input_options
def command(
    source: str,
    sites: int,
    split: str,
    seed: int,
    out: Path,
    min_support: str | None,
    min_count: int | None,
    read_options: ReadOptions,
) -> None:
    """Partition the baskets of INPUT into a file per site, and report their skew and workload balance."""
    threshold = None if min_support is None and min_count is None else Threshold.read(min_support, min_count)
    if read_options.site_column is not None:
        raise InputError("--site-column makes its own sites, and cannot go with --sites")
    baskets = read_input(source, read_options).baskets
    if not len(baskets):
        raise InputError("there are no baskets to partition")
    parts = list(site_positions(len(baskets), sites, split, seed))
    suffix = "dat" if fits_dat(baskets) else "parquet"
    files = [out / f"{name}.{suffix}" for name in site_names(sites)]
    _check_folder(out, files, [source, read_options.products, read_options.aliases])
    evenness = _spread(baskets, parts, threshold)
    _write(baskets, parts, files)
    for file, part in zip(files, parts, strict=True):
        click.echo(f"{file}  {counted(len(part), 'basket')}")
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


def _spread(baskets: Baskets, parts: list[I64], threshold: Threshold | None) -> Spread:
    if threshold is not None:
        return spread([Counter(baskets.take(part)) for part in parts], threshold)
    if len(parts) * len(baskets.names) > _MAX_ITEM_COUNTS:
        return Spread()
    return spread_of_counts([np.array([baskets.take(part).item_counts() for part in parts])])


def _write(baskets: Baskets, parts: list[I64], files: list[Path]) -> None:
    """Writes every part before renaming any into place, so that a failed write never mixes two splits."""
    names = Texts.of(baskets.names)
    with tempfile.TemporaryDirectory(prefix=".partition-", dir=files[0].parent) as staging:
        for file, part in zip(files, parts, strict=True):
            with writing(file), Path(staging, file.name).open("wb") as output:
                if file.suffix == ".dat":
                    write_dat(output, (block.rows for block in in_blocks(baskets, part)), names)
                else:
                    write_parquet(output, in_blocks(baskets, part), names, baskets)
        for file in files:
            Path(staging, file.name).replace(file)
