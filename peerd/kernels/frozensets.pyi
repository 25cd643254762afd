import numpy as np
from numpy.typing import NDArray

from peerd.kernels.arrays import I32, Ids

def fill(offsets: I32, ids: Ids, names: list[str], sets: NDArray[np.object_]) -> None: ...
