"""Gives memory back after a failed round or a drop, which an idle daemon would otherwise sit on."""

import ctypes
import gc


def release_memory() -> None:
    # A failed round's arrays hang from tracebacks, which only the cycle collector frees.
    gc.collect()
    # glibc keeps what each thread has freed until it is told otherwise. Other C libraries lack the call.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
