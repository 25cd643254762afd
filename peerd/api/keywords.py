"""Sorts keyword arguments, which are the command's options, into the objects that check them."""

from collections.abc import Callable, Iterable
from functools import cache
from inspect import signature
from typing import Any, TypeVar

Options = TypeVar("Options")


@cache
def parameters_of(build: Callable[..., object]) -> tuple[str, ...]:
    return tuple(signature(build).parameters)


def take(build: Callable[..., Options], keywords: dict[str, Any], names: Iterable[str] | None = None) -> Options:
    """Calls `build` with the keywords in `names`, by default its parameters, and removes them."""
    return build(**{name: keywords.pop(name) for name in names or parameters_of(build) if name in keywords})
