"""What members, and those who are invited, tell each other about who is in the mesh."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class News:
    mesh: str = ""
    have: Sequence[str] = ()
    statements: Sequence[str] = ()
    trusts: Sequence[bytes] = ()
    """The fingerprints under which the sender admits the receiver."""
    pass_on: bool = False


@dataclass(frozen=True)
class Application:
    address: str = ""
    certificate: str = ""
    token_proof: str = ""
    key_proof: str = ""
    have: Sequence[str] = ()


@dataclass(frozen=True)
class Offer:
    statements: Sequence[str] = ()
    sharing: str = ""
    members: Sequence[str] = ()
    """For an analyst, who gets no statements."""
