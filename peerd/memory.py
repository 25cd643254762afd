"""Sizes of memory: what users write, what the machine allows, and what this process holds."""

import gc
import os
import re
import sys
from collections.abc import Iterator
from numbers import Integral
from pathlib import Path

from peerd.errors import InputError

# Python, NumPy and gRPC take about 70 MB before any basket is read, and one block of baskets must fit too.
MIN_BUDGET = 200 * 10**6

_M_ARENA_MAX = -8
_UNITS = {
    prefix + suffix: base**power
    for suffix, base in (("ib", 1024), ("b", 1000))
    for power, prefix in enumerate("kmgt", start=1)
}


def read_size(given: object) -> int:
    """The bytes in a memory budget such as "2GB" or "1.5GiB". An integer is a number of bytes."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        size, text = int(given), f"a size of {int(given):,} bytes"
    else:
        size, text = _parse_size(str(given)), str(given)
    if size < MIN_BUDGET:
        raise InputError(f"{text} is too little memory. The least that peerd can work in is {show_size(MIN_BUDGET)}.")
    return size


def _parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,15})?) ?([a-z]+)", text.strip().lower())
    if not match or match[2] not in _UNITS:
        raise InputError(f"{text!r} is not a size. Write a number and KB, MB, GB or TB (or KiB, MiB...), such as 2GB.")
    size: int = round(float(match[1]) * _UNITS[match[2]])
    return size


def show_size(size: int) -> str:
    """As `read_size` reads it, rounded."""
    return f"{size / 10**6:.0f}MB" if size < 10**9 else f"{round(size / 10**9, 2):g}GB"


def default_budget(root: Path = Path("/")) -> int:
    """Half of what the machine, or the strictest cgroup around this process, allows."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(min([machine, *_cgroup_limits(root)]) // 2, MIN_BUDGET)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """In a container the top of the mount is the process's own group, whatever path /proc gives."""
    for line in _text_of(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, file = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        path = Path(group.lstrip("/"))
        for folder in path, *path.parents:
            limit = _text_of(root / "sys/fs/cgroup" / mount / folder / file).strip()
            if limit.isdigit():
                yield int(limit)


def _text_of(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def resident_bytes() -> int:
    """0 where there is no /proc."""
    pages = _text_of(Path("/proc/self/statm")).split()
    return int(pages[1]) * os.sysconf("SC_PAGE_SIZE") if pages else 0


def release_memory() -> None:
    """Gives freed memory back to the system, which an idle daemon would otherwise sit on."""
    # A failed round's arrays hang from tracebacks, which only the cycle collector frees.
    gc.collect()
    trim_heap()


def trim_heap() -> None:
    """Both glibc and Arrow keep what each thread has freed until they are told otherwise."""
    if pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        pool().release_unused()
    _call_glibc("malloc_trim", 0)


def limit_arenas(budget: int) -> None:
    """Each of glibc's arenas but the first may keep 64 MB that no trimming frees. Call it before threads start."""
    if budget < 10**9:
        # Arrow's own allocator is faster, but keeps about 80 MB of what it has freed.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    _call_glibc("mallopt", _M_ARENA_MAX, min(1 + budget // 10**9, 64))


def _call_glibc(name: str, *arguments: int) -> None:
    """Other C libraries lack these calls, and do not need them."""
    import ctypes

    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)
