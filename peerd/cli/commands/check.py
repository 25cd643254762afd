from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option
from peerd.errors import Code, PeerdError


@click.command("check")
@home_option
def command(folder: Path) -> None:
    """Check a site's settings, key, cards and statements, every checksum in its store, and the audit log's chain.

    The daemon may be running or not.
    """
    from peerd.site.membership.ledger import Ledger
    from peerd.site.store.check import damage_in, verified_audit_head

    home = home_at(folder)
    home.check()
    Ledger(home)
    if home.store_path.exists() and (damage := damage_in(home.store_path)):
        advice = "Restore a backup, or drop what is damaged and ingest it again."
        raise PeerdError("\n  ".join([f"{home.store_path} is damaged. {advice}", *damage]), code=Code.STORE_DAMAGED)
    entries, last = verified_audit_head(home.store_path) if home.store_path.exists() else (0, b"")
    click.echo(f"Found nothing wrong in {home.folder}")
    if entries:
        click.echo(f"The audit log's chain is whole. Its last entry, {entries}, has the hash {last.hex()}")
