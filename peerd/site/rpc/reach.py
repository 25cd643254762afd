"""Who reaches whom, and the side at fault where somebody does not."""

import hashlib
from collections.abc import Iterable

NO_RELAY = (
    "no member has an address to relay for it. Give one an address with `peerd set --address HOST:PORT`, "
    "or add a relay, made with `peerd init --relay --address HOST:PORT`."
)


def preferred_relays(caller: str, target: str, relays: Iterable[str]) -> list[str]:
    """The caller itself comes first. The order of the rest differs from pair to pair, which spreads the load."""
    return sorted(
        relays, key=lambda relay: (relay != caller, hashlib.sha256(f"{caller}\n{target}\n{relay}".encode()).digest())
    )
