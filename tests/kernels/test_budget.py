"""Sizes of memory, and work that is kept within one."""

import time

import numpy as np
import pytest

from peerd.errors import Code, InputError, PeerdError
from peerd.kernels.allocator import array_bytes
from peerd.kernels.budget import Budget, within
from peerd.kernels.parallel import checkpoint, map_tasks, using_threads
from peerd.memory import MIN_BUDGET, default_budget, read_size, release_memory, resident_bytes

MB = 10**6


@pytest.mark.parametrize(("text", "size"), [("2GB", 2000 * MB), (" 1.5 gib", 3 << 29), ("300000KB", 300 * MB)])
def test_sizes(text, size):
    assert read_size(text) == size


@pytest.mark.parametrize("text", ["", "2", "2G", "-2GB", "1e9KB", "٢GB", "1MB"])
def test_bad_sizes(text):
    with pytest.raises(InputError):
        read_size(text)


@pytest.mark.parametrize(
    ("groups", "files", "budget"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 800 * MB}, 400 * MB),
        ("0::/", {"memory.max": 900 * MB}, 450 * MB),
        ("4:memory:/docker/id\n1:cpu:/\n0::/", {"memory/memory.limit_in_bytes": 700 * MB}, 350 * MB),
        ("0::/", {"memory.max": 100 * MB}, MIN_BUDGET),
    ],
)
def test_the_default_is_half_of_the_strictest_cgroup(tmp_path, groups, files, budget):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{name}": files[name] for name in files}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert default_budget(tmp_path) == budget


@pytest.fixture
def budget():
    """With about 200 MB to spare."""
    release_memory()
    return Budget(int((resident_bytes() + 200 * MB) / 0.92))


@pytest.mark.parametrize("allocate", [np.empty, np.zeros, lambda size, kind: np.zeros(1, kind).resize(size)])
def test_an_array_that_does_not_fit_is_refused_on_any_thread(budget, allocate):
    with pytest.raises(PeerdError, match="too much") as failure, within(budget, "too much"), using_threads(2):
        map_tasks(lambda _: allocate(300 * MB, np.uint8), range(2))
    assert failure.value.code == Code.OUT_OF_MEMORY
    assert len(np.empty(300 * MB, np.uint8))


def test_arrays_count_before_they_are_written_and_until_they_are_freed(budget):
    before, arrays = array_bytes(), []
    with pytest.raises(PeerdError), within(budget, ""):
        for _ in range(10):
            arrays.append(np.empty(30 * MB, np.uint8))
    assert 4 <= len(arrays) <= 6
    arrays.clear()
    assert array_bytes() == before


def test_a_checkpoint_notices_other_memory(budget):
    with pytest.raises(PeerdError), within(budget, ""):
        held = b"x" * 250 * MB
        time.sleep(0.01)
        checkpoint()
    assert held


def test_what_is_kept_for_speed_gives_way(budget):
    class Cached:
        def let_go(self):
            self.array = None

    with within(budget, ""):
        cached = Cached()
        cached.array = np.ones(50 * MB, np.uint8)
        assert budget.loaded.claim(cached, 50 * MB) and not budget.loaded.claim(Cached(), 50 * MB)
        assert np.ones(115 * MB, np.uint8).all()
    assert cached.array is None
