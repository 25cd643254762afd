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
    keeps_to_max_len: bool = True
    """No count of a longer itemset than the query needs leaves a site."""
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
    Protocol("darci", keeps_to_max_len=False),
    Protocol("wbdm", needs_stratified_split=True),
    Protocol("fdm"),
    Protocol("fpm"),
    Protocol("ddm"),
    Protocol("cd"),
    Protocol("private", hides_sites=True, fewest_sites=3),
)
PROTOCOLS = tuple(protocol.name for protocol in REGISTRY)
PRIVATE_PROTOCOL = next(protocol.name for protocol in REGISTRY if protocol.hides_sites)
"""The one that a private mesh uses."""


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}")
    return REGISTRY[PROTOCOLS.index(name)]


def protocol_for(query: Query) -> Protocol:
    """Refuses a query that its protocol cannot answer."""
    protocol = protocol_named(query.protocol)
    if query.by_site and protocol.hides_sites:
        raise InputError("--by-site shows each site's own counts, which a private round hides. Leave it out.")
    if query.least_group and not protocol.hides_sites:
        raise InputError(f"--least-group is the floor of a private round, and {protocol.name} has none")
    return protocol
