import sys
from pathlib import Path

import click

from peerd.cli.site_options import home_at, home_option, valid_days_option
from peerd.errors import InputError

_OPEN = "For sites of one owner, or that may see each other's baskets. Answers are exact"
_PRIVATE = "For all others. Only what several sites hold is released, and overlapping rounds need approval"


@click.command("init")
@home_option
@click.option("--name", required=True, help="What the others call this site.")
@click.option("--address", metavar="HOST:PORT", help="Where the others reach it. Without one it only dials out.")
@click.option("--listen", metavar="HOST:PORT", help="Where it listens. [default: the address]")
@click.option("--open", "is_open", is_flag=True, help=f"{_OPEN}.")
@click.option("--private", is_flag=True, help=f"{_PRIVATE}.")
@click.option("--relay", is_flag=True, help="Make a relay, which carries the sites' connections and has no data.")
@click.option("--analyst", is_flag=True, help="Make a card that mines and reads results through one site, not a site.")
@click.option("--set", "assignments", metavar="KEY=VALUE", multiple=True, help="A setting, as for `peerd set`.")
@valid_days_option
def command(
    folder: Path,
    name: str,
    address: str | None,
    listen: str | None,
    is_open: bool,
    private: bool,
    relay: bool,
    analyst: bool,
    assignments: tuple[str, ...],
    valid_days: int,
) -> None:
    """Make a site's folder: its key, settings and public card."""
    from peerd.site.config.settings import read_assignment
    from peerd.site.identity.addresses import Address, check_name
    from peerd.site.identity.cards import CardRole

    if analyst and (address or listen or relay or is_open or private or assignments):
        raise InputError("an analyst runs no daemon, so --analyst takes no address, --open, --private or settings")
    if relay and not address:
        raise InputError("give --address HOST:PORT, where the sites will reach this relay")
    given = dict(map(read_assignment, assignments))
    if listen:
        given["listen"] = str(Address.read(listen, "--listen"))
    home, name = home_at(folder), check_name(name, "--name")
    public = Address.read_public(address, "--address") if address else None
    if not analyst:
        given["sharing"] = _sharing(*["open"] * is_open, *["private"] * private, given.get("sharing"))
    role = CardRole.ANALYST if analyst else CardRole.RELAY if relay else CardRole.SITE
    card = home.create(name, public, given, valid_days, role)
    click.echo(f"Made {card}")
    whom = "the operator of the site to ask" if analyst else "the other sites' operators"
    if address:
        click.echo("Add members with `peerd invite NAME`, or exchange cards by hand:")
    click.echo(f"Give {home.card_path} to {whom}, and admit theirs with `peerd trust`.")


def _sharing(*given: object) -> object:
    """No default is both exact and safe, so there is none."""
    chosen, kinds = {str(one) for one in given if one}, f"\n  --open     {_OPEN}.\n  --private  {_PRIVATE}."
    if not chosen and sys.stdin.isatty():
        click.echo(f"Whom does this site share with?{kinds}", err=True)
        return click.prompt("Choose", type=click.Choice(["open", "private"]), err=True)
    if len(chosen) != 1:
        raise InputError(f"say whom this site shares with, by one of:{kinds}")
    return chosen.pop()
