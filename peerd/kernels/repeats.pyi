from enum import IntEnum
from typing import cast

import numpy as np
from numpy.typing import NDArray

from peerd.kernels.arrays import I64, U64

class Side(IntEnum):
    STORED = cast(int, ...)
    OUTGOING = cast(int, ...)
    INCOMING = cast(int, ...)

class Trait(IntEnum):
    HAS_TIME = cast(int, ...)
    HAS_ID = cast(int, ...)
    PER_SOURCE = cast(int, ...)

class Mark(IntEnum):
    SKIPPED = cast(int, ...)
    SAME = cast(int, ...)
    CHANGED = cast(int, ...)
    MATCHED = cast(int, ...)
    REMOVED = cast(int, ...)
    CONFLICT = cast(int, ...)
    LOOKALIKE = cast(int, ...)
    LOOKALIKE_WITH_ID = cast(int, ...)
    SPLIT = cast(int, ...)

class Rule(IntEnum):
    REFUSE = cast(int, ...)
    REPLACE = cast(int, ...)
    KEEP = cast(int, ...)

def match_ids(table: U64, order: I64, rule: int) -> NDArray[np.uint16]: ...
def match_lookalikes(table: U64, order: I64) -> NDArray[np.uint16]: ...
