"""Picks the build of a kernel that suits this CPU."""

import os
from importlib import import_module
from typing import Any, TypeVar, cast

from peerd.errors import InputError
from peerd.kernels.cpu import supported_tiers

Kernel = TypeVar("Kernel")

SUPPORTED = supported_tiers()


def tier() -> str:
    chosen = os.environ.get("PEERD_CPU") or SUPPORTED[-1]
    if chosen not in SUPPORTED:
        raise InputError(f"PEERD_CPU is {chosen!r}, but this machine runs only: {', '.join(SUPPORTED)}")
    return chosen


def tuned(kernel: Kernel) -> Kernel:
    """Given a function or class of a tiered module, the same one from this CPU's build."""
    chosen = tier()
    if chosen == "portable":
        return kernel
    portable = cast(Any, kernel)
    return cast(Kernel, getattr(import_module(f"{portable.__module__}_{chosen}"), portable.__name__))
