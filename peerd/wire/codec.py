"""Requests as protobuf: their exact sizes, and a reading that misses no field. Nothing here imports gRPC."""

from collections.abc import Sequence

from google.protobuf.message import Message as Protobuf

from peerd import __version__
from peerd.errors import Code, PeerdError
from peerd.mining.query import Query
from peerd.packing.messages import Record, from_message, to_message
from peerd.protocols.core.messages import Message
from peerd.protocols.registry import PROTOCOLS
from peerd.records.question import Question
from peerd.records.rounds import Invitation
from peerd.wire.chunks import chunks_of
from peerd.wire.v1 import peer_pb2
from peerd.wording import shown

WIRE_VERSION = 2
VERSIONED_SERVICE = f"peerd.wire.{WIRE_VERSION}"
"""A name that only a daemon of this wire version knows in a health check."""

_ANY_ROUND = 1


def check_wire_version(version: int, starter: str) -> None:
    if version != WIRE_VERSION:
        raise PeerdError(
            f"it speaks wire version {WIRE_VERSION}, and {starter} speaks {version}. "
            "Run the same release of peerd at every site.",
            code=Code.VERSION_DIFFERS,
        )


def read_request(request: Protobuf, kind: type[Record]) -> Record:
    """Refuses fields that this release does not know: without them it would do something else than was asked."""
    size = request.ByteSize()
    request.DiscardUnknownFields()
    if request.ByteSize() != size:
        raise _too_old("all of the request's options")
    return from_message(request, kind)


def check_protocol_is_known(question: Question) -> None:
    """The asker's own release has accepted the name, so an unknown one is no typing mistake."""
    if question.protocol not in PROTOCOLS:
        raise _too_old(f"the protocol {shown(question.protocol)}")


def _too_old(unknown: str) -> PeerdError:
    return PeerdError(
        f"it runs peerd {__version__}, which does not know {unknown}. Upgrade it, and restart its daemon.",
        code=Code.VERSION_DIFFERS,
    )


def message_bytes(message: Message) -> int:
    """The serialised size of the request that carries one copy of the message. Its reply is empty."""
    return sum(chunk.ByteSize() for chunk in chunks_of(message.payload, _ANY_ROUND, message.step))


def invitation_bytes(invitation: Invitation) -> int:
    return to_message(invitation, peer_pb2.Invitation).ByteSize()


def start_bytes(query: Query, sites: Sequence[str]) -> int:
    """The serialised size of one StartRound request. It holds a digest of `sites`, so they do not change it."""
    return invitation_bytes(Invitation(_ANY_ROUND, WIRE_VERSION, question=Question.of(query)))
