"""The table of protocols: where each one's code is, what it needs and what it reveals. Importing this loads none."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from peerd.errors import InputError
from peerd.mining.query import Query


@dataclass(frozen=True)
class Protocol:
    name: str
    """Also its module's, in this package."""
    hides_sites: bool = False
    """No member learns another's size or own counts, so all sites work to the global threshold."""
    reveals_every_count: bool = False
    """Every item's name and every candidate's count leave each site, so a site's policy must allow it by name."""
    fewest_sites: int = 1
    needs_stratified_split: bool = False
    """Baskets that are dealt to sites for it must be dealt by stratified sampling."""
    all_to_all: bool = True
    """Each site calls every other, so the messages grow with the square of the sites."""

    def load(self) -> ModuleType:
        """It has `mine(participant, roster) -> Steps[Lattice]`, and `open_round` if it opens a round its own way."""
        return import_module(f"{__package__}.{self.name}")


REGISTRY = (
    Protocol("lean", all_to_all=False),
    Protocol("darci"),
    Protocol("wbdm", needs_stratified_split=True),
    Protocol("fdm"),
    Protocol("fpm", reveals_every_count=True),
    Protocol("ddm"),
    Protocol("cd", reveals_every_count=True),
    Protocol("private", hides_sites=True, fewest_sites=3),
)
PROTOCOLS = tuple(protocol.name for protocol in REGISTRY)


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}")
    return REGISTRY[PROTOCOLS.index(name)]


def protocol_for(query: Query) -> Protocol:
    """Refuses a query that its protocol cannot answer."""
    protocol = protocol_named(query.protocol)
    if query.by_site and protocol.hides_sites:
        raise InputError(f"--by-site shows each site's own counts, which --protocol {protocol.name} exists to hide")
    return protocol
