"""The `peerd` command: finds the subcommand, and turns failures into a short message and an exit status."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import cast

import click

from peerd import __version__
from peerd.errors import PeerdError


class LazyCommands(click.Group):
    """Imports only the command that runs, since start-up time is most of a small job."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(path.stem for path in Path(__file__).with_name("commands").glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        # What imports make lives until the end, so looking for garbage in it, now or at exit, is time lost.
        gc.disable()
        module = import_module(f"peerd.cli.commands.{cmd_name}")
        gc.freeze()
        gc.enable()
        return cast(click.Command, module.command)


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="peerd")
def peerd() -> None:
    """Find the frequent itemsets and association rules of baskets at one site or many, without pooling them."""


def run() -> None:
    # peerd does no linear algebra, and NumPy's BLAS would start a thread per core on import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)
    try:
        peerd(prog_name="peerd")
    except PeerdError as error:
        click.echo(f"peerd: {error}", err=True)
        sys.exit(error.exit_status)
    except MemoryError:
        sys.exit("peerd: out of memory. Raise the support, or set --max-len.")
    except OSError as error:
        sys.exit(f"peerd: {error}")
