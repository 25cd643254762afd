"""Queries and messages as protobuf, and their exact sizes. Nothing here imports gRPC."""

import re
from collections.abc import Sequence
from fractions import Fraction

from peerd.errors import InputError
from peerd.mining.query import TARGETS, Query
from peerd.mining.thresholds import Threshold, read_positive
from peerd.protocols.core.messages import Message
from peerd.wire.chunks import chunks_of
from peerd.wire.v1.common_pb2 import Question
from peerd.wire.v1.peer_pb2 import Invitation

WIRE_VERSION = 1
DEFAULT_DATASET = "default"
DIGEST_BYTES = 8

_ANY_ROUND = 1
_THRESHOLD = re.compile(r"([0-9]{1,200})(?:/([0-9]{1,200}))?")


def question_of(query: Query, dataset: str = DEFAULT_DATASET, without: Sequence[str] = ()) -> Question:
    least = query.threshold.minimum
    return Question(
        threshold=f"{least.numerator}/{least.denominator}" if isinstance(least, Fraction) else str(least),
        protocol="" if query.protocol == Query.protocol else query.protocol,
        dataset="" if dataset == DEFAULT_DATASET else dataset,
        target=Question.Target.Value(query.target.upper()),
        max_len=min(query.max_len or 0, 2**32 - 1),
        since=query.since,
        until=query.until,
        by_site=query.by_site,
        without=sorted(set(without)),
    )


def query_of(question: Question) -> Query:
    spelled = _THRESHOLD.fullmatch(question.threshold)
    if not spelled or not 0 <= question.target < len(TARGETS):
        raise InputError("the question has no valid threshold or target")
    count, whole = int(spelled[1]), spelled[2] and int(spelled[2])
    if whole is not None and not 0 < count <= int(whole):
        raise InputError(f"--min-support must be above 0 and at most 1, not {question.threshold}")
    return Query(
        threshold=Threshold(Fraction(count, int(whole)) if whole else read_positive(count, "--min-count")),
        target=TARGETS[question.target],
        max_len=question.max_len or None,
        protocol=protocol_of(question),
        since=question.since if question.HasField("since") else None,
        until=question.until if question.HasField("until") else None,
        by_site=question.by_site,
    )


def dataset_of(question: Question) -> str:
    return question.dataset or DEFAULT_DATASET


def protocol_of(question: Question) -> str:
    return question.protocol or Query.protocol


def round_name(round_id: int) -> str:
    return f"{round_id:08x}"


def read_round(name: str) -> int:
    if not re.fullmatch(r"[0-9a-fA-F]{8}", name) or not int(name, 16):
        raise InputError(f"a round is named by eight hexadecimal digits, not {name!r}. `peerd rounds` lists them.")
    return int(name, 16)


def message_bytes(message: Message) -> int:
    """The serialised size of the request that carries one copy of the message. Its reply is empty."""
    return sum(chunk.ByteSize() for chunk in chunks_of(message.payload, _ANY_ROUND, message.step))


def start_bytes(query: Query, sites: Sequence[str], dataset: str = DEFAULT_DATASET) -> int:
    """The serialised size of one StartRound request. It holds a digest of `sites`, so they do not change it."""
    return Invitation(
        round=_ANY_ROUND,
        wire_version=WIRE_VERSION,
        members_digest=bytes(DIGEST_BYTES),
        question=question_of(query, dataset),
    ).ByteSize()
