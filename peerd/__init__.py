"""Exact frequent itemsets and association rules of baskets that live at many sites."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from peerd.errors import Code, InputError, LimitError, PeerdError, RoundError

if TYPE_CHECKING:
    from peerd.api.connect import connect
    from peerd.api.mine import mine
    from peerd.api.reporter import Reporter
    from peerd.results.result import Result

__version__ = "0.1.0"
__all__ = ["Code", "InputError", "LimitError", "PeerdError", "Reporter", "Result", "RoundError", "connect", "mine"]

_MODULES = {
    "Reporter": "peerd.api.reporter",
    "Result": "peerd.results.result",
    "connect": "peerd.api.connect",
    "mine": "peerd.api.mine",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that a command pays only for the parts that it runs."""
    if name not in _MODULES:
        raise AttributeError(f"module 'peerd' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
