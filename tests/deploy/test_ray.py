"""`--ray` on a cluster of two nodes. Ray only ever runs on hosts that have no route out."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from namespaces import Host
from real_mesh import PEERD, in_background, wait_until
from shipping import LEAST, SHOPS, baskets_of, itemsets_in, right_itemsets

import peerd

HEAD, WORKER = "192.0.2.1", "192.0.2.2"
ADDRESS = f"{HEAD}:6379"


class Cluster(ExitStack):
    """The driver runs on the head. `parts` has a file per shop, which the nodes can see and the driver cannot."""

    def __enter__(self):
        # Not under pytest's folder: the paths of Ray's sockets must be short.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ray")))
        self.parts = self.folder / "parts"
        self.parts.mkdir()
        for shop in SHOPS:
            pq.write_table(pa.table({"items": baskets_of(shop)}), self.parts / f"{shop}.parquet")
        self.files = sorted(self.parts.iterdir())
        self.nodes = {address: self.enter_context(Host()) for address in (HEAD, WORKER)}
        self.nodes[HEAD].cable(HEAD, self.nodes[WORKER], WORKER)
        return self

    def start(self, node, *options):
        assert "default" not in self.nodes[node].run("ip", "route").stdout
        (self.folder / node).mkdir()
        size = "--num-cpus=2", f"--object-store-memory={100 << 20}"
        command = sys.executable, "-m", "ray.scripts.scripts", "start", f"--node-ip-address={node}", *size
        env = {"TMPDIR": self.folder / node, "RAY_memory_monitor_refresh_ms": 0}
        self.nodes[node].run(*command, "--disable-usage-stats", *options, env=env)

    def driver(self, *command):
        blind = f'mount -t tmpfs none {self.parts} && exec "$@"'
        return [*self.nodes[HEAD].entry, "unshare", "--mount", "sh", "-c", blind, "-", *map(str, command)]

    def mine(self, *arguments, address=ADDRESS, **options):
        command = self.driver(*PEERD, "mine", "--ray", address, "--min-count", LEAST, *arguments)
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def homes(self, node=None):
        return list(self.folder.glob(f"{node or '192.*'}/peerd-*"))


@pytest.fixture(scope="module")
def cluster():
    if not find_spec("ray"):
        pytest.skip("Ray is not installed")
    with pytest.MonkeyPatch.context() as patch, Cluster() as cluster:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Ray takes a minute to give up on a silent node, unless told otherwise.
        for setting, value in ("period_ms", 500), ("timeout_ms", 2500):
            patch.setenv(f"RAY_health_check_{setting}", str(value))
        cluster.start(HEAD, "--head", "--include-dashboard=false", f"--temp-dir={cluster.folder / 'ray'}")
        # As on a real cluster. Older Rays note the node's address in this folder, where the driver reads it.
        cluster.nodes[WORKER].run("mount", "-t", "tmpfs", "none", cluster.folder / "ray")
        cluster.start(WORKER, f"--address={ADDRESS}")
        yield cluster


def stuck_files(cluster, tmp_path):
    """Pipes, so that each site waits in its read until the test writes to them."""
    pipes = [tmp_path / f"{shop}.csv" for shop in SHOPS]
    for pipe in pipes:
        os.mkfifo(pipe)
    wait_until(lambda: not cluster.homes())
    return pipes


def test_the_nodes_read_the_files_and_find_the_pooled_answer(cluster, tmp_path):
    outputs = "--itemsets", "found.jsonl", "--stats", "stats.json"
    done = cluster.mine(*cluster.files, *outputs, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert itemsets_in((tmp_path / "found.jsonl").read_text()) == right_itemsets()
    sizes = {site["name"]: site["baskets"] for site in json.loads((tmp_path / "stats.json").read_text())["sites"]}
    assert sizes == {shop: len(baskets_of(shop)) for shop in SHOPS}
    assert "west.parquet: 600 baskets" in done.stderr
    wait_until(lambda: not cluster.homes())


def test_python_keeps_its_own_ray_session_and_a_site_may_hold_several_files(cluster, tmp_path):
    twin = shutil.copy(cluster.files[0], cluster.parts / "twin.parquet")
    first, second, third = map(str, cluster.files)
    program = f"""
import peerd, ray
ray.init({ADDRESS!r})
result = peerd.mine({[first, second, str(twin), third]}, ray="auto", sites=2, min_count={LEAST}, itemsets="found.jsonl")
assert ray.is_initialized() and [site["baskets"] for site in result.stats["sites"]] == [2400, 1500]
"""
    subprocess.run(cluster.driver(sys.executable, "-c", program), cwd=tmp_path, check=True)
    assert itemsets_in((tmp_path / "found.jsonl").read_text()) == right_itemsets([*SHOPS, "north"])


@pytest.mark.parametrize("by_name", [False, True], ids=["folder", "files"])
def test_baskets_in_pieces_are_brought_together(cluster, tmp_path, by_name):
    baskets = [basket for shop in SHOPS for basket in baskets_of(shop)]
    rows = [{"id": b, "item": item, "shelf": len(item) % 3} for b, basket in enumerate(baskets) for item in basket]
    folder = cluster.parts / f"long-{by_name}"
    pq.write_to_dataset(pa.Table.from_pylist(rows), folder, partition_cols=["shelf"])
    inputs = sorted(folder.glob("*/*.parquet")) if by_name else [folder]
    options = "--basket-column", "id", "--item-column", "item", "--itemsets", "found.jsonl", "--stats", "stats.json"
    done = cluster.mine(*inputs, *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert itemsets_in((tmp_path / "found.jsonl").read_text()) == right_itemsets()
    sizes = [site["baskets"] for site in json.loads((tmp_path / "stats.json").read_text())["sites"]]
    assert len(sizes) == 3 and sum(sizes) == len(baskets) and min(sizes) > len(baskets) / 4


def test_a_file_that_a_node_lacks_is_named(cluster):
    done = cluster.mine(cluster.files[0], cluster.parts / "absent.parquet")
    assert done.returncode == 2 and "on the Ray node at 192.0.2." in done.stderr and "absent.parquet" in done.stderr


@pytest.mark.parametrize(
    ("address", "env"), [(f"{HEAD}:1", {}), (ADDRESS, {"RAY_AUTH_TOKEN": "mistyped"})], ids=["port", "ray_token"]
)
def test_a_cluster_that_cannot_be_joined_is_a_short_message(cluster, address, env):
    done = cluster.mine(*cluster.files, address=address, env={**os.environ, **env})
    assert done.returncode == 1 and "cannot join a Ray cluster" in done.stderr


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ([["a"], ["b"]], {}, "must be files"),
        (["a.csv", "b.csv"], {"sites": 3}, "needs a file"),
        (["a.csv", "b.csv"], {"sites": 2, "split": "stratified"}, "whole files"),
        ("a.csv", {"site_column": "shop"}, "whole files"),
    ],
)
def test_what_would_pass_through_the_driver_is_refused(data, options, words, monkeypatch):
    monkeypatch.setitem(sys.modules, "peerd.mesh.ray_cluster", None)
    with pytest.raises(peerd.InputError, match=words):
        peerd.mine(data, ray="auto", min_count=1, **options)


def test_both_nodes_get_sites_and_they_go_when_the_driver_is_killed(cluster, tmp_path):
    arguments = "mine", "--ray", ADDRESS, "--min-count", LEAST, *stuck_files(cluster, tmp_path)
    with subprocess.Popen(cluster.driver(*PEERD, *arguments)) as entry:
        try:
            wait_until(lambda: len(list(cluster.folder.glob("192.*/peerd-*/trusted.toml"))) == len(SHOPS))
            assert cluster.homes(HEAD) and cluster.homes(WORKER)
        finally:
            os.kill(int(Path(f"/proc/{entry.pid}/task/{entry.pid}/children").read_text()), signal.SIGKILL)
    wait_until(lambda: not cluster.homes())


def test_the_loss_of_a_node_fails_the_command_by_site_and_the_rest_can_mine_again(cluster, tmp_path):
    answer = in_background(cluster.mine, *stuck_files(cluster, tmp_path))
    wait_until(lambda: len(list(cluster.folder.glob("192.*/peerd-*/trusted.toml"))) == len(SHOPS))
    lost = [shop for shop in SHOPS for home in cluster.homes(WORKER) if f'"{shop}"' in (home / "card.toml").read_text()]
    cluster.nodes[WORKER].power_off()
    done = answer.result(200)
    assert done.returncode == 1 and any(f"failed at site {shop}: " in done.stderr for shop in lost), done.stderr
    wait_until(lambda: not cluster.homes(HEAD))
    until_noticed = f"""
import ray, time
ray.init({ADDRESS!r})
while all(node["Alive"] for node in ray.nodes()):
    time.sleep(0.2)
"""
    subprocess.run(cluster.driver(sys.executable, "-c", until_noticed), check=True)
    assert cluster.mine(*cluster.files, "--itemsets", tmp_path / "found.jsonl").returncode == 0
    assert itemsets_in((tmp_path / "found.jsonl").read_text()) == right_itemsets()
