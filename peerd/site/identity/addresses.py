"""What names and addresses may look like."""

import ipaddress
import re
from dataclasses import dataclass

from peerd.errors import InputError
from peerd.site.limits import MAX_NAME_CHARACTERS

_ADDRESS = re.compile(r"(?:\[(?P<six>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]{1,253})):(?P<port>[0-9]{1,5})", re.ASCII)
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def check_name(name: object, what: str) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_CHARACTERS or not name.isprintable():
        raise InputError(f"{what} must be 1 to {MAX_NAME_CHARACTERS} printable characters, not {name!r:.200}")
    if name != name.strip():
        raise InputError(f"{what} must not begin or end with a blank, as {name!r} does")
    return name


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @staticmethod
    def read(text: object, what: str) -> "Address":
        parts = _ADDRESS.fullmatch(text) if isinstance(text, str) else None
        if not parts or int(parts["port"]) > 65535:
            raise InputError(f"{what} must be HOST:PORT, such as north.example.org:7400, not {text!r:.200}")
        return Address(parts["six"] or parts["host"], int(parts["port"]))

    @staticmethod
    def read_public(text: object, what: str) -> "Address":
        address = Address.read(text, what)
        if address.host in _LOOPBACK_FOR or not address.port:
            raise InputError(f"{what} is what the others dial, which cannot be {address}. That belongs in --listen.")
        return address

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def from_here(self) -> "Address":
        """Where this machine reaches a server that listens on this address."""
        return Address(_LOOPBACK_FOR.get(self.host, self.host), self.port)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @property
    def target(self) -> str:
        """For gRPC. The scheme is parts out, or a host called "unix" would name a socket file."""
        try:
            return f"ipv{ipaddress.ip_address(self.host).version}:{self}"
        except ValueError:
            return f"dns:///{self}"


ANY_LOOPBACK_PORT = Address("127.0.0.1", 0)
