"""Answers questions about whole columns when a table is processed in chunks of rows.

Each chunk reports its own value, and gets the answer over all chunks seen so far. If a later chunk changes an answer,
the pass is repeated, so that in the last pass every chunk gets the answers that the whole table gives.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

Value = TypeVar("Value")
Combine = Callable[[Iterable[Any]], Any]


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


def _last(values: Iterable[Any]) -> Any:
    return _first(reversed(list(values)))


class Findings:
    def __init__(self) -> None:
        self._values: defaultdict[Hashable, dict[int, Any]] = defaultdict(dict)
        self._answers: set[tuple[Hashable, Combine, Any]] = set()
        self._chunk = 0
        self.questions = 0
        """How many questions the current chunk has asked."""

    def start_chunk(self, chunk: int) -> None:
        self._chunk, self.questions = chunk, 0
        if chunk == 0:
            self._answers.clear()
        for values in self._values.values():
            values.pop(chunk, None)

    def is_settled(self) -> bool:
        """Whether every answer given in this pass still holds."""
        return all(combine(self.reported(key)) == answer for key, combine, answer in self._answers)

    def report(self, key: Hashable, value: object) -> None:
        self._values[key][self._chunk] = value

    def reported(self, key: Hashable) -> list[Any]:
        """The chunks' values, in order. They are complete only after the last pass."""
        return [value for _, value in sorted(self._values[key].items())]

    def any(self, key: Hashable, value: object) -> bool:
        return bool(self._ask(key, bool(value), any))

    def total(self, key: Hashable, value: int) -> int:
        return int(self._ask(key, value, sum))

    def first(self, key: Hashable, value: Value | None) -> Value | None:
        """The first value that is not None."""
        found: Value | None = self._ask(key, value, _first)
        return found

    def last(self, key: Hashable, value: Value | None) -> Value | None:
        found: Value | None = self._ask(key, value, _last)
        return found

    def _ask(self, key: Hashable, value: object, combine: Combine) -> Any:
        self.report(key, value)
        answer = combine(self.reported(key))
        self._answers.add((key, combine, answer))
        self.questions += 1
        return answer
