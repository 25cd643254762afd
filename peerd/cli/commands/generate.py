"""`peerd generate`"""

import sys
from pathlib import Path
from typing import Any

import click

from peerd.errors import InputError
from peerd.files import whole_file
from peerd.mesh.basket_writer import write_dat, write_parquet
from peerd.mining.baskets import Baskets
from peerd.mining.rows import Rows
from peerd.mining.texts import Texts
from peerd.readers.quest import Quest
from peerd.wording import counted


@click.command("generate", context_settings={"show_default": True})
@click.argument("name")
@click.option("--items", type=int, default=Quest.items, help="How many different items there are.")
@click.option("--patterns", type=int, default=Quest.patterns, help="How many patterns the baskets are made from.")
@click.option("--correlation", default=Quest.correlation, help="The mean share of a pattern taken from the one before.")
@click.option("--corruption", default=Quest.corruption, help="The mean chance that a pattern loses one more item.")
@click.option("--seed", type=int, default=Quest.seed, help="The same seed gives the same baskets.")
@click.option("--out", metavar="FILE", required=True, help="A .dat, .txt or .parquet file, or - for standard output.")
def command(name: str, out: str, **settings: Any) -> None:
    """Make synthetic baskets with the Quest generator.

    NAME is like T10I4D100K: baskets of 10 items on average, made from patterns of 4, and 100,000 of them.
    """
    quest, suffix = Quest.named(name, **settings), Path(out).suffix.lower()
    names = quest.names
    if out == "-":
        write_dat(sys.stdout.buffer, quest.blocks(), Texts.of(names))
        return
    if suffix not in (".dat", ".txt", ".parquet"):
        raise InputError(f"--out must end in .dat, .txt or .parquet, not {out!r}")
    with whole_file(Path(out)) as file:
        if suffix == ".parquet":
            blocks = (Baskets(rows, names) for rows in quest.blocks())
            write_parquet(file, blocks, Texts.of(names), Baskets(Rows.of([]), names))
        else:
            write_dat(file, quest.blocks(), Texts.of(names))
    click.echo(f"{out}: {counted(quest.size, 'basket')}", err=True)
