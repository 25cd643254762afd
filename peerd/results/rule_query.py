"""Which rules to make of a result's itemsets."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from peerd.errors import InputError
from peerd.mining.thresholds import Share, read_positive, read_share
from peerd.results.columns import MEASURES


@dataclass(frozen=True)
class RuleQuery:
    min_confidence: Share = "0.5"
    max_consequent: int | None = None
    measures: Sequence[str] = MEASURES

    def __post_init__(self) -> None:
        _ = self.confidence
        if self.max_consequent is not None:
            read_positive(self.max_consequent, "--max-consequent")
        for name in self.measures:
            if name not in MEASURES:
                raise InputError(f"there is no measure {name!r}. Choose from: {', '.join(MEASURES)}")

    @property
    def confidence(self) -> Fraction:
        return read_share(self.min_confidence, "--min-confidence", zero_allowed=True)
