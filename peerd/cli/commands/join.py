import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from peerd.cli.confirming import confirm, yes_option
from peerd.cli.site_options import home_at, home_option, valid_days_option
from peerd.errors import InputError

if TYPE_CHECKING:
    from peerd.site.membership.joining import Prospect


@click.command("join")
@home_option
@click.argument("token")
@click.option("--address", metavar="HOST:PORT", help="Where the others reach this site. Without one it only dials out.")
@click.option("--listen", metavar="HOST:PORT", help="Where it listens. [default: the address]")
@click.option("--open", "is_open", is_flag=True, help="Join only if the mesh is open.")
@click.option("--private", is_flag=True, help="Join only if the mesh is private.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="A setting, as for `peerd set`.")
@valid_days_option
@yes_option
def command(
    folder: Path,
    token: str,
    address: str | None,
    listen: str | None,
    is_open: bool,
    private: bool,
    assignments: tuple[str, ...],
    valid_days: int,
    yes: bool,
) -> None:
    """Make a site's folder from a token, as a member of the inviter's mesh.

    It shows the members and the kind of sharing, and asks. A TOKEN of - is read from standard input.
    """
    from peerd.site.config.settings import read_assignment
    from peerd.site.identity.addresses import Address
    from peerd.site.identity.cards import CardRole
    from peerd.site.membership.joining import join

    def ask(prospect: "Prospect") -> None:
        click.echo(prospect)
        confirm("Joining trusts these members, and uses the token up.", yes)

    if is_open and private:
        raise InputError("give --open or --private, not both")
    given = dict(map(read_assignment, assignments))
    if is_open or private:
        given["sharing"] = "open" if is_open else "private"
    public = Address.read_public(address, "--address") if address else None
    local = Address.read(listen, "--listen") if listen else None
    text = token if token != "-" else sys.stdin.readline() if sys.stdin.isatty() else sys.stdin.read()
    card = join(home_at(folder), text, ask, public, local, given, valid_days)
    click.echo(f"Made {card}")
    if card.role is CardRole.ANALYST:
        click.echo("`peerd mine --home` with this folder now asks the mesh.")
    elif card.role is CardRole.RELAY:
        click.echo("Start it with `peerd serve`.")
    else:
        click.echo("Start it with `peerd serve`. It takes part once all have admitted it and it has made an ingest.")
