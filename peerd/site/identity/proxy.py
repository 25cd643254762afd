"""The HTTP proxy that the environment names for a connection: `https_proxy`, unless `no_proxy` lists the host."""

import base64
import ipaddress
import os
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

from peerd.errors import InputError
from peerd.site.identity.addresses import Address


@dataclass(frozen=True)
class Proxy:
    address: Address
    credentials: str = field(default="", repr=False)
    """For Basic authentication."""


def proxy_for(address: Address) -> Proxy | None:
    url = _variable("https_proxy")
    return _read(url) if url and not address.is_loopback and not _is_exempt(address) else None


def _variable(name: str) -> str:
    return os.environ.get(name, os.environ.get(name.upper(), "")).strip()


def _is_exempt(address: Address) -> bool:
    host = address.host.lower()
    for entry in _variable("no_proxy").lower().replace(",", " ").split():
        name = entry.removesuffix(f":{address.port}").lstrip("*.").strip("[]")
        if entry == "*" or host == name or host.endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False):
                return True
    return False


def _read(url: str) -> Proxy:
    """No error may quote the URL, which can hold a password."""
    user, _, place = url.removeprefix("http://").rpartition("@")
    place = place.removesuffix("/")
    if "://" not in user:
        with suppress(InputError):
            address = Address.read(place if ":" in place.rpartition("]")[2] else f"{place}:80", "")
            return Proxy(address, base64.b64encode(unquote_to_bytes(user)).decode())
    raise InputError("https_proxy must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT. Correct it, or unset it.")
