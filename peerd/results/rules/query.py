"""Which rules to make of a result's itemsets, and in what order."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

from peerd.errors import InputError
from peerd.mining.thresholds import Share, float_as_fraction, read_flag, read_positive, read_share
from peerd.results.item_names import read_items
from peerd.results.rules.measures import MEASURES
from peerd.wording import flag

Items = str | Iterable[object]

SORTS = ("count", *MEASURES)
ITEM_OPTIONS = tuple(verb + side for verb in ("require", "exclude") for side in ("", "_antecedent", "_consequent"))

_RATIO = re.compile(r"\d{1,18}(/\d{1,18})?|\d{0,18}\.\d{1,18}")


def unknown_option(names: Iterable[str], known: Iterable[str]) -> InputError:
    from difflib import get_close_matches

    name = next(iter(names))
    near = get_close_matches(name, list(known), 1)
    return InputError(f"there is no option {name}{f'. Did you mean {near[0]}?' if near else ''}")


@dataclass(frozen=True)
class RuleQuery:
    """docs/results.md describes each field."""

    min_confidence: Share = "0.5"
    max_consequent: int | None = None
    measures: Sequence[str] = MEASURES
    min_lift: Share | None = None
    max_p: Share | None = None
    require: Items = ()
    require_antecedent: Items = ()
    require_consequent: Items = ()
    exclude: Items = ()
    exclude_antecedent: Items = ()
    exclude_consequent: Items = ()
    non_redundant: bool = False
    sort: str | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        _ = self.confidence, self.lift, self.significance
        object.__setattr__(self, "non_redundant", read_flag(self.non_redundant, "non_redundant"))
        for field in "max_consequent", "top":
            if getattr(self, field) is not None:
                object.__setattr__(self, field, read_positive(getattr(self, field), flag(field)))
        measures = self.measures.split(",") if isinstance(self.measures, str) else self.measures
        object.__setattr__(self, "measures", read_items(measures))
        for name in self.measures:
            if name not in MEASURES:
                raise InputError(f"there is no measure {name!r}. Choose from: {', '.join(MEASURES)}")
        if self.sort not in (None, *SORTS):
            raise InputError(f"cannot sort by {self.sort!r}. Choose from: {', '.join(SORTS)}")
        for field in ITEM_OPTIONS:
            if not isinstance(given := getattr(self, field), tuple) or given:
                object.__setattr__(self, field, read_items(given))

    def changed(self, options: Mapping[str, Any]) -> "RuleQuery":
        known = [field.name for field in fields(self)]
        if unknown := [name for name in options if name not in known]:
            raise unknown_option(unknown, known)
        return replace(self, **options) if options else self

    def to_text(self) -> str:
        """The options that differ from their defaults, as a round keeps them: JSON, or empty if there are none."""
        options = {one.name: value for one in fields(self) if (value := getattr(self, one.name)) != one.default}
        if self.confidence == RuleQuery().confidence:
            options.pop("min_confidence", None)
        text = json.dumps(options, separators=(",", ":"), default=lambda share: str(float_as_fraction(share) or share))
        return text if options else ""

    @staticmethod
    def from_text(text: str) -> "RuleQuery":
        try:
            return RuleQuery().changed(json.loads(text or "{}"))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"the round's rule options cannot be used: {error}") from None

    @property
    def confidence(self) -> Fraction:
        return read_share(self.min_confidence, "--min-confidence", zero_allowed=True)

    @property
    def lift(self) -> Fraction | None:
        if self.min_lift is None:
            return None
        fraction = float_as_fraction(self.min_lift)
        text = str(self.min_lift if fraction is None else fraction).strip()
        if not _RATIO.fullmatch(text) or re.search("/0+$", text) or Fraction(text).numerator >= 2**64:
            raise InputError(f"--min-lift must look like 2, 1.5 or 3/2, with at most 18 digits, not {self.min_lift!r}")
        return Fraction(text)

    @property
    def significance(self) -> Fraction | None:
        return None if self.max_p is None else read_share(self.max_p, "--max-p")

    @property
    def named_items(self) -> dict[str, tuple[str, ...]]:
        """The options that name items, of those that are set."""
        return {field: getattr(self, field) for field in ITEM_OPTIONS if getattr(self, field)}

    @property
    def as_options(self) -> str:
        """Those that differ from their defaults, as the command takes them."""
        import shlex

        words = []
        for name, value in json.loads(self.to_text() or "{}").items():
            values = [",".join(value)] if name == "measures" else value if isinstance(value, list) else [value]
            words += [flag(name) if one is True else f"{flag(name)} {shlex.quote(str(one))}" for one in values]
        return " ".join(words)

    @property
    def narrowing(self) -> list[str]:
        """The filters that are set, besides confidence and length, written as options."""
        bounds = [(field, getattr(self, field)) for field in ("min_lift", "max_p")]
        return [
            *(f"{flag(field)} {bound}" for field, bound in bounds if bound is not None),
            *(f"{flag(field)} {item!r}" for field, items in self.named_items.items() for item in items),
            *["--non-redundant"] * self.non_redundant,
        ]
