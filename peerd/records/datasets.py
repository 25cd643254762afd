"""Data sets: what is ingested, what is listed and what is dropped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    name: str = ""
    baskets: int = 0


@dataclass(frozen=True)
class IngestPlan:
    dataset: str = ""
    sources: Sequence[Source] = ()
    replace: bool = False
    again: bool = False


@dataclass(frozen=True)
class Vocabulary:
    names: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class IngestRecord:
    number: int = 0
    source: str = ""
    baskets: int = 0
    stored: int = 0
    earliest: int | None = None
    latest: int | None = None


@dataclass(frozen=True)
class DatasetRecord:
    name: str = ""
    snapshot: int = 0
    baskets: int = 0
    ingests: Sequence[IngestRecord] = ()


@dataclass(frozen=True)
class DropRequest:
    """At most one of the fields that default to None is set. With none, the file is only rewritten."""

    dataset: str = ""
    whole_dataset: bool | None = None
    ingest: int | None = None
    baskets_before: int | None = None
    round: int | None = None
    rounds_before: int | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Dropped:
    baskets: int = 0
    rounds: int = 0
