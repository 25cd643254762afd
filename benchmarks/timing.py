"""Times a call in a process of its own, under a cap on time and memory, and says why if it gives no answer."""

import ctypes
import gc
import multiprocessing
import os
import re
import signal
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from contenders import Contender, Inputs, Totals

MAX_SECONDS = 30
"""For one call."""
MAX_GIGABYTES = 8
"""For the process and its children, above what it starts with."""
# A short call is repeated more, since one run of it is mostly noise, and a long one less.
_MIN_TOTAL_SECONDS = 0.2
_MAX_TOTAL_SECONDS = 8


@dataclass(frozen=True)
class Timing:
    runs: list[float]
    """Seconds, in order."""
    megabytes: float
    totals: Totals

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)


@dataclass(frozen=True)
class Failure:
    kind: str
    """What a table shows in place of a time: "crashed", "refused", "over 30 s", "out of memory" and so on."""
    detail: str = ""


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [pid, *(member for child in children for member in family(int(child)))]


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """0 for a process that has ended."""
    with suppress(OSError):
        if found := re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def repeat(call: Callable[[], Any], totals_of: Callable[[Any], Totals], runs: int, max_seconds: float) -> Timing:
    """Only for work that `isolated` runs: SIGALRM ends the process if a call takes too long."""
    # Memory that was freed earlier would otherwise be reused unseen.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, seconds = megabytes(os.getpid()), []
    while sum(seconds) < (_MAX_TOTAL_SECONDS if len(seconds) < runs else _MIN_TOTAL_SECONDS):
        signal.setitimer(signal.ITIMER_REAL, max_seconds)
        started = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - started)
        signal.setitimer(signal.ITIMER_REAL, 0)
        if len(seconds) == 1:
            peak, totals = megabytes(os.getpid(), "VmHWM") - before, totals_of(answer)
        del answer
    return Timing(seconds, peak, totals)


def _child(work: Callable[[float], Timing | Failure], max_seconds: float, errors: int, pipe: Connection) -> None:
    gc.disable()
    os.dup2(errors, 2)
    try:
        pipe.send(work(max_seconds))
    except MemoryError as error:
        pipe.send(Failure("out of memory", str(error)))
    except BaseException as error:  # A Rust panic is not an Exception.
        pipe.send(Failure("crashed", f"{type(error).__name__}: {error}"))


def _failure_of(exit_code: int, errors: str, max_seconds: float) -> Failure:
    if exit_code == -signal.SIGALRM:
        return Failure(f"over {max_seconds:.3g} s")
    # Rust and C++ abort when an allocation fails.
    if found := re.search(r"memory allocation of \d+ bytes failed|std::bad_alloc", errors):
        return Failure("out of memory", found[0])
    ending = signal.Signals(-exit_code).name if exit_code < 0 else f"exit status {exit_code}"
    return Failure("crashed", " ".join([ending, *errors.strip().splitlines()[-1:]]))


def isolated(work: Callable[[float], Timing | Failure], max_seconds: float = MAX_SECONDS) -> Timing | Failure:
    """Runs `work(max_seconds)` in a fork. If that starts processes, the peak memory is that of them all."""
    # The answer may not fit in the pipe's buffer, so it is read as soon as it comes.
    reader, writer = multiprocessing.Pipe(duplex=False)
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        child = multiprocessing.get_context("fork").Process(
            target=_child, args=(work, max_seconds, errors.fileno(), writer)
        )
        child.start()
        before, peak, members, outcome = megabytes(child.pid), 0.0, set(), None
        while outcome is None and (child.is_alive() or reader.poll()):
            members.update(living := family(child.pid))
            peak = max(peak, sum(map(megabytes, living)) - before)
            if reader.poll(0.05):
                outcome = reader.recv()
            elif peak > MAX_GIGABYTES * 1024:
                child.kill()
                outcome = Failure("out of memory", f"over {MAX_GIGABYTES} GB")
        child.join()
        # Throw-away daemons end when their parent does, and must not slow the next measurement.
        while any(map(megabytes, members)):
            time.sleep(0.05)
        errors.seek(0)
        outcome = outcome or _failure_of(child.exitcode, errors.read(), max_seconds)
    return replace(outcome, megabytes=peak) if isinstance(outcome, Timing) and len(members) > 1 else outcome


def _call(contender: Contender, data: object, runs: int, max_seconds: float) -> Timing:
    return repeat(contender.prepare(data), contender.totals, runs, max_seconds)


def timed(contender: Contender, inputs: Inputs, runs: int, max_seconds: float = MAX_SECONDS) -> Timing | Failure:
    return isolated(partial(_call, contender, getattr(inputs, contender.form), runs), max_seconds)
