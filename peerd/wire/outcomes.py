"""A round's outcome as it travels."""

from peerd.packing.outcomes import pack_outcome, unpack_outcome
from peerd.protocols.core.outcome import Outcome
from peerd.wire.v1.control_pb2 import OutcomeHead


def outcome_to_wire(outcome: Outcome) -> bytes:
    return pack_outcome(outcome, OutcomeHead)


def outcome_from_wire(packed: bytes) -> Outcome:
    return unpack_outcome(packed, OutcomeHead)
