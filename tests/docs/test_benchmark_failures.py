"""A benchmark says why a contender gave no answer, so that one that crashed is never shown as a slow one."""

import subprocess
import sys
from pathlib import Path

import pytest

# In a fresh process, since the benchmarks fork and this one may have started gRPC.
SCRIPT = """
import os, signal, time, timing
timing.MAX_GIGABYTES = 0.1
outcome = timing.isolated(lambda cap: timing.repeat(lambda: {call}, lambda _: (0, 0), 1, cap), {seconds})
print(getattr(outcome, "kind", "answered"))
"""


@pytest.mark.parametrize(
    ("call", "seconds", "shown"),
    [
        ("time.sleep(0.01)", 60, "answered"),
        ("time.sleep(60)", 0.1, "over 0.1 s"),
        ("1 / 0", 60, "crashed"),
        ("os.kill(os.getpid(), signal.SIGTERM)", 60, "crashed"),
        ("bytearray(1 << 60)", 60, "out of memory"),
        ("(b'x' * (200 << 20), time.sleep(60))", 60, "out of memory"),
    ],
)
def test_each_way_to_fail_has_its_own_entry(call, seconds, shown):
    command = [sys.executable, "-c", SCRIPT.format(call=call, seconds=seconds)]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2] / "benchmarks", text=True).strip() == shown
