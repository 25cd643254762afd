"""Lets a group of options reach a command as one checked object."""

from collections.abc import Callable
from functools import wraps
from typing import Any

Command = Callable[..., None]


def option_group(
    parameter: str, build: Callable[[dict[str, Any]], object], *options: Callable[[Command], Command]
) -> Callable[[Command], Command]:
    """A decorator that adds `options`. `build` takes their values out of the keywords, and makes `parameter`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_group(*arguments: Any, **keywords: Any) -> None:
            keywords[parameter] = build(keywords)
            command(*arguments, **keywords)

        decorated: Command = with_group
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
