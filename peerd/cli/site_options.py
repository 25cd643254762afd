"""What the commands of a site's folder share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerd.site.limits import VALID_DAYS

if TYPE_CHECKING:
    from peerd.site.config.home import Home
    from peerd.site.rpc.control_client import Client

home_option = click.option(
    "--home",
    "folder",
    metavar="DIR",
    type=Path,
    envvar="PEERD_HOME",
    show_envvar=True,
    required=True,
    help="The site's folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
valid_days_option = click.option(
    "--valid-days",
    metavar="N",
    type=click.IntRange(1, 36500),
    default=VALID_DAYS,
    show_default=True,
    help="How long the certificate lasts.",
)


# `peerd --help` imports every command, and should not pay for gRPC and NumPy.
def home_at(folder: Path) -> "Home":
    from peerd.site.config.home import Home

    return Home(folder)


def client_at(folder: Path) -> "Client":
    from peerd.site.rpc.control_client import Client

    return Client(home_at(folder))


@contextmanager
def changing_members(home: "Home") -> Iterator[bool]:
    """Gives whether the others learn of a change by themselves, as in a mesh that was formed by invitation."""
    from peerd.site.config.lock import served_at
    from peerd.site.membership.changes import catch_up
    from peerd.site.membership.ledger import Ledger

    catch_up(home)
    before = Ledger(home)
    yield bool(before.mesh)
    record_config(home)
    after = Ledger(home)
    has_spoken = after.history.heads(after.own) != before.history.heads(before.own)
    if has_spoken and not catch_up(home) and after.others and not served_at(home.folder):
        click.echo("No member could be reached. They will hear of it once this site's daemon runs.", err=True)


def record_config(home: "Home") -> None:
    """A folder that has never been served has no audit log yet: that begins with what the daemon finds."""
    if home.store_path.exists():
        from peerd.site.store.config_audit import record_config_now

        record_config_now(home)
