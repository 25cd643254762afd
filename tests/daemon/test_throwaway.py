"""Throw-away daemons give the pooled answer, and are gone afterwards."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import brute
import pytest
from answers import itemsets_of
from meshes import pooled
from real_mesh import query, shops, wait_until

from peerd.errors import InputError
from peerd.mesh.local import mine_on_daemons
from peerd.results.result import Result

HOLDING = """
import time
from peerd.mesh.local import throwaway_mesh
with throwaway_mesh("ab"):
    time.sleep(100)
"""


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


def children_of(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_any_names_and_no_policy(scratch):
    lists = shops(["Côte d'Ivoire", "--help", 'a/"b"\n'], 10)
    lists["caf\udce9\0"] = lists["--help"]
    outcome = mine_on_daemons({name: brute.as_baskets(one) for name, one in lists.items()}, query(1, protocol="cd"))
    assert itemsets_of(Result.of_round(outcome, 0)) == brute.itemsets(pooled(lists), 1)
    assert [site.name for site in outcome.sites] == sorted(lists)
    assert not list(scratch.iterdir())


def test_a_failed_round_leaves_nothing(scratch):
    with pytest.raises(InputError, match="--time-column"):
        mine_on_daemons({name: brute.as_baskets(one) for name, one in shops("ab").items()}, query(5, since=0))
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("serving", [False, True], ids=["starting", "serving"])
def test_daemons_and_folders_go_with_the_command(scratch, how, serving):
    with subprocess.Popen(
        [sys.executable, "-c", HOLDING], stderr=subprocess.DEVNULL, start_new_session=True
    ) as command:
        wait_until(lambda: len(children_of(command.pid)) == 2)
        daemons = children_of(command.pid)
        if serving:
            wait_until(lambda: len(list(scratch.glob("*/trusted.toml"))) == 2)
        time.sleep(0.05)
        os.killpg(command.pid, how)
    wait_until(lambda: not any(map(is_alive, daemons)))
    assert not list(scratch.iterdir())
