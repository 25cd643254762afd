from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option, valid_days_option
from peerd.errors import InputError


@click.command("init")
@home_option
@click.option("--name", required=True, help="What the others call this site.")
@click.option("--address", metavar="HOST:PORT", help="Where the others reach it.")
@click.option("--listen", metavar="HOST:PORT", help="Where it listens. [default: the address]")
@click.option("--private", is_flag=True, help="Allow only the private protocol, which hides the site's own counts.")
@click.option("--analyst", is_flag=True, help="Make a card that mines and reads results through one site, not a site.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="A setting, as for `peerd set`.")
@valid_days_option
def command(
    folder: Path,
    name: str,
    address: str | None,
    listen: str | None,
    private: bool,
    analyst: bool,
    assignments: tuple[str, ...],
    valid_days: int,
) -> None:
    """Make a site's folder: its key, settings and public card."""
    from peerd.protocols.registry import REGISTRY
    from peerd.site.config.settings import read_assignment
    from peerd.site.identity.addresses import Address, check_name

    if analyst and (address or listen or private or assignments):
        raise InputError("an analyst runs no daemon, so --analyst takes no address and no settings")
    if not analyst and not address:
        raise InputError("give --address HOST:PORT, where the other sites will reach this one")
    given = dict(map(read_assignment, assignments))
    if listen:
        given["listen"] = str(Address.read(listen, "--listen"))
    if private:
        given["policy.protocols"] = [protocol.name for protocol in REGISTRY if protocol.hides_sites]
    home = home_at(folder)
    public = Address.read_public(address, "--address") if address else None
    card = home.create(check_name(name, "--name"), public, given, valid_days)
    click.echo(f"Made {card}")
    whom = "the operator of the site to ask" if analyst else "the other sites' operators"
    click.echo(f"Give {home.card_path} to {whom}, and admit theirs with `peerd trust`.")
