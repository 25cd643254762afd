"""Data sets: what is ingested, what is listed and what is dropped. datasets.proto explains the fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

REPEATED_ID_RULES = ("replace", "keep")


@dataclass(frozen=True)
class Grain:
    """What a data set's items are: the values of this column of the input or, if rolled up, of the product table."""

    column: str = ""
    rolled_up: bool = False

    def __str__(self) -> str:
        return f"rolled up to {self.column!r}" if self.rolled_up else f"from the column {self.column!r}"


@dataclass(frozen=True)
class IngestPlan:
    dataset: str = ""
    replace: bool = False
    since: int | None = None
    until: int | None = None
    again: bool = False
    repeated_ids: str = ""
    complete_until: int | None = None
    read_options: str | None = None
    grain: Grain | None = None
    allow_mixed_grains: bool = False


@dataclass(frozen=True)
class IngestStep:
    plan: IngestPlan | None = None
    source: str | None = None
    block: Mapping[str, bytes] = field(default_factory=dict)
    commit: int | None = None
    emptied: bytes | None = None


@dataclass(frozen=True)
class IngestReport:
    stored: bool = False
    new: int = 0
    unchanged: int = 0
    replaced: int = 0
    erased: int = 0
    deleted: int = 0
    expired: int = 0
    baskets: int = 0
    snapshot: int = 0
    emptied: int = 0
    earliest: int | None = None
    latest: int | None = None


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
    read_options: str = ""
    repeated_ids: str = ""
    complete_until: int | None = None
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class DropRequest:
    dataset: str = ""
    whole_dataset: bool | None = None
    ingest: int | None = None
    baskets_before: int | None = None
    round: int | None = None
    rounds_before: int | None = None
    dry_run: bool = False
    basket_ids: Sequence[str] = ()
    customers: Sequence[str] = ()
    since: int | None = None
    until: int | None = None


@dataclass(frozen=True)
class Dropped:
    baskets: int = 0
    rounds: int = 0
    unsearched: int = 0
    in_use: bool = False
    emptied: bool = False
