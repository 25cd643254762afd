"""What a round is asked."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any, ClassVar, Self

from peerd.errors import InputError
from peerd.mining.query import Query
from peerd.mining.selection import OPTIONS_BESIDES_WINDOW
from peerd.mining.thresholds import Threshold, read_positive
from peerd.mining.window import Window

DEFAULT_DATASET = "default"

_THRESHOLD = re.compile(r"([0-9]{1,200})(?:/([0-9]{1,200}))?")
_LONGEST_ITEMSET = 2**32 - 1
_FLAGS = "finds_threshold", "picks_protocol", "only_if_all_answer"


@dataclass(frozen=True)
class Question:
    """A query as it travels and is stored. It may be invalid, since the audit log keeps refused rounds too."""

    typed_like: ClassVar[type] = Query

    options: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Query` that differ from their defaults. The threshold is text: "1/100" or "25"."""
    dataset: str = DEFAULT_DATASET
    without: Sequence[str] = ()
    rule_options: str = ""
    """As `RuleQuery.to_text` gives them. Sites only keep them."""
    finds_threshold: bool = False
    """Whether it is one of the rounds of a search for the threshold of --top."""
    picks_protocol: bool = False
    """Only on the way to the starter: no protocol was named, so that site chooses."""
    only_if_all_answer: bool = False
    """Likewise, from an asker who waits for a member, and should leave no failed round at the others each time."""

    @staticmethod
    def of(
        query: Query, dataset: str = DEFAULT_DATASET, without: Sequence[str] = (), rule_options: str = ""
    ) -> "Question":
        options = {one.name: value for one in fields(query) if (value := getattr(query, one.name)) != one.default}
        minimum = query.threshold.minimum
        options["threshold"] = (
            "{}/{}".format(*minimum.as_integer_ratio()) if isinstance(minimum, Fraction) else str(minimum)
        )
        if query.max_len:
            options["max_len"] = min(query.max_len, _LONGEST_ITEMSET)
        return Question(options, dataset, tuple(sorted(set(without))), rule_options)

    def query(self) -> Query:
        """Raises if it is invalid."""
        return Query(**{**self.options, "threshold": _read_threshold(self.options.get("threshold", ""))})

    def every_option(self) -> dict[str, Any]:
        """With the defaults, valid or not."""
        return {one.name: self.options.get(one.name, one.default) for one in fields(Query)} | {
            "threshold": self.options.get("threshold", "")
        }

    @property
    def protocol(self) -> str:
        return str(self.options.get("protocol", Query.protocol))

    @property
    def window(self) -> Window:
        return Window(self.options.get("since"), self.options.get("until"))

    @property
    def filters(self) -> list[str]:
        """The options besides the window with which it chooses baskets or renames items."""
        return [option for option in OPTIONS_BESIDES_WINDOW if option in self.options]

    def to_fields(self) -> dict[str, Any]:
        dataset = None if self.dataset == DEFAULT_DATASET else self.dataset
        flags = {name: True for name in _FLAGS if getattr(self, name)}
        return {**self.options, "dataset": dataset, "without": self.without, "rule_options": self.rule_options, **flags}

    @classmethod
    def from_fields(cls, values: Mapping[str, Any]) -> Self:
        options = dict(values)
        own = {name: options.pop(name) for name in ("dataset", "without", "rule_options", *_FLAGS) if name in options}
        return cls(options, **own)


def _read_threshold(text: str) -> Threshold:
    parts = _THRESHOLD.fullmatch(text)
    if not parts:
        raise InputError("the question has no valid threshold")
    if parts[2] is None:
        return Threshold(read_positive(int(parts[1]), "--min-count"))
    if not 0 < int(parts[1]) <= int(parts[2]):
        raise InputError(f"--min-support must be above 0 and at most 1, not {text}")
    return Threshold(Fraction(text))
