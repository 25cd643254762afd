"""Warnings that point at the user's own line, however deep in peerd they arise."""

import sys
import warnings
from types import FrameType


def warn(message: str) -> None:
    caller: FrameType | None = sys._getframe()
    level = 1
    while caller and caller.f_globals.get("__name__", "").startswith("peerd."):
        caller, level = caller.f_back, level + 1
    warnings.warn(message, stacklevel=level)
