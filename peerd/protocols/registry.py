"""The protocols by name. Importing this loads none of them."""

from importlib import import_module
from types import ModuleType

from peerd.errors import InputError

PROTOCOLS = ("lean", "darci", "wbdm", "fdm", "fpm", "ddm", "cd", "private")


def check_protocol(name: str) -> str:
    if name not in PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}")
    return name


def load(name: str) -> ModuleType:
    """A module with `mine(participant, roster) -> Steps[Lattice]` and, if it opens a round its own way, `open_round(participant)`."""
    return import_module(f"peerd.protocols.{check_protocol(name)}")
