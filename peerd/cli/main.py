"""The `peerd` command: finds the subcommand, and turns failures into a short message and an exit status."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import cast

import click

from peerd import __version__
from peerd.cli.help import HeadedCommand
from peerd.cli.process import handle_failed_writes, open_closed_streams, stop_on_signals
from peerd.errors import PeerdError

COMMANDS = {
    "Mine": ("mine", "results", "diff"),
    "Set up a site": ("init", "invite", "join", "trust", "untrust", "set", "serve"),
    "Manage a site's data": ("ingest", "datasets", "drop"),
    "Decide on what others ask": ("pending", "approve", "reject"),
    "Monitor a site": ("status", "health", "rounds", "audit"),
    "Maintain a site": ("check", "backup", "rekey"),
    "Study the protocols": ("generate", "partition", "compare"),
}
"""Each is a module of `peerd.cli.commands`, under its heading in `--help`."""


class LazyCommands(HeadedCommand, click.Group):
    """Imports only the command that runs, since start-up time is most of a small job."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in COMMANDS.values() for name in names]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for heading, names in COMMANDS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), one.get_short_help_str(200)) for name, one in commands if one])
        super().format_options(ctx, formatter)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        # Imported objects live until exit, so the garbage collector need never scan them.
        gc.disable()
        module = import_module(f"peerd.cli.commands.{cmd_name}")
        gc.freeze()
        gc.enable()
        return cast(click.Command, module.command)


@click.group(
    cls=LazyCommands,
    examples=["peerd generate T10I4D10K --out baskets.dat", "peerd mine baskets.dat --top 10", "peerd mine --help"],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="peerd")
def peerd() -> None:
    """Find the frequent itemsets and association rules of baskets at one site or many, without pooling them."""


def run() -> None:
    # peerd does no linear algebra, and NumPy's BLAS would start a thread per core on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    open_closed_streams()
    handle_failed_writes()
    stop_on_signals()
    atexit.register(gc.freeze)
    try:
        try:
            peerd(prog_name="peerd")
        finally:
            # At exit it would be too late to report a failure.
            with suppress(BrokenPipeError):
                sys.stdout.flush()
    except PeerdError as error:
        click.echo(f"peerd: {error}", err=True)
        sys.exit(error.exit_status)
    except MemoryError as error:
        advice = getattr(error, "__notes__", ["Free some, or raise this process's memory limit."])
        sys.exit(f"peerd: out of memory. {advice[0]}")
    except OSError as error:
        where = "" if error.filename is None else f"{error.filename}: "
        sys.exit(f"peerd: {where}{error.strerror or error}")
