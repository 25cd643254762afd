import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerd.cli.site_options import home_at, home_option

if TYPE_CHECKING:
    from peerd.site.config.home import Home


@click.command("serve")
@home_option
def command(folder: Path) -> None:
    """Run a site's daemon in the foreground, until SIGTERM or Ctrl-C.

    If the folder is no site yet and PEERD_TOKEN or PEERD_TOKEN_FILE is set, it first joins that mesh without asking.
    PEERD_ADDRESS and PEERD_LISTEN are as the options of `peerd join`, and PEERD_SHARING insists on a kind of mesh.
    """
    from peerd.site.daemon import serve

    home = home_at(folder)
    if not home.card_path.exists():
        _join_from_environment(home)
    serve(home)


def _join_from_environment(home: "Home") -> None:
    from peerd.site.identity.addresses import Address
    from peerd.site.membership.joining import join

    token, file, address, listen, sharing = (
        os.environ.get(f"PEERD_{name}") for name in ("TOKEN", "TOKEN_FILE", "ADDRESS", "LISTEN", "SHARING")
    )
    if not (token := Path(file).read_text("utf-8-sig", "replace") if file else token):
        return
    public = Address.read_public(address, "PEERD_ADDRESS") if address else None
    # In a container the address is the host's, not its own.
    local = Address.read(listen, "PEERD_LISTEN") if listen else public and Address("0.0.0.0", public.port)
    card = join(home, token, click.echo, public, local, {"sharing": sharing} if sharing else {})
    click.echo(f"Made {card}")
