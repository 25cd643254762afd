"""The Compose mesh on the real engine. The tests share one mesh, and each leaves it whole."""

import json
import shutil
import time

import pytest
from containers import NO_OUTSIDE_DNS, inside, mine_in, unique_name, wait_until_serving
from real_mesh import in_background, wait_until
from shipping import SHOPS, TOP, right_itemsets, run

pytestmark = pytest.mark.timeout(1200)
PATIENCE = 6


class Mesh:
    def __init__(self, image, folder):
        self._override = folder / "override.json"
        self.project = unique_name()
        self.env = {
            "PEERD_IMAGE": image,
            "COMPOSE_PROJECT_NAME": self.project,
            "COMPOSE_FILE": f"{TOP / 'docker' / 'compose.yaml'}:{self._override}",
        }
        self._program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
        self.override()

    def override(self, **south):
        services = {site: {"dns": [NO_OUTSIDE_DNS], **(south if site == "south" else {})} for site in SHOPS}
        self._override.write_text(json.dumps({"services": services}))

    def compose(self, *arguments):
        return run(*self._program, *arguments, env=self.env).stdout.strip()

    def __getitem__(self, site):
        labels = f"com.docker.compose.project={self.project}", f"com.docker.compose.service={site}"
        return run("docker", "ps", "--all", "--quiet", *(f"--filter=label={one}" for one in labels)).stdout.strip()

    def held_round(self, patience):
        """The future of a round that south has joined, and is stuck in until `release`."""
        for site in SHOPS:
            inside(self[site], "peerd", "set", f"patience_seconds={patience}")
        inside(self["south"], "sh", "-c", "rm -f /site/held; printf hold > /site/rig")
        answer = in_background(mine_in, self["north"])
        wait_until(lambda: not inside(self["south"], "test", "-e", "/site/held", check=False).returncode)
        return answer

    def release(self):
        inside(self["south"], "rm", "/site/rig")

    def cut(self):
        run("docker", "network", "disconnect", f"{self.project}_default", self["south"])

    def reconnect(self):
        run("docker", "network", "connect", "--alias=south", f"{self.project}_default", self["south"])


@pytest.fixture(scope="module")
def demo(image, tmp_path_factory):
    mesh = Mesh(image, tmp_path_factory.mktemp("compose"))
    try:
        mesh.shown = run(TOP / "docker" / "demo.sh", env=mesh.env).stdout
        yield mesh
    finally:
        mesh.compose("down", "--volumes", "--timeout=0")


@pytest.fixture(scope="module")
def mesh(demo):
    """South's daemon is one that can be held in mid-round."""
    rig = TOP / "tests" / "rigged_daemon.py"
    demo.override(volumes=[f"{rig}:/rig.py:ro"], entrypoint=["python", "/rig.py"], command="serve --home /site")
    demo.compose("up", "--detach")
    wait_until_serving(demo["south"])
    return demo


def assert_blames_south(answer, seconds):
    error = str(answer.exception(seconds))
    assert "peerd: the round failed at site south: " in error, error


def test_one_command_brings_up_the_mesh_ingests_and_mines(demo):
    assert "charcoal" in demo.shown.rpartition("==")[2]
    assert mine_in(demo["west"]) == right_itemsets()


def test_the_demo_opens_a_volume_that_has_not_said_whom_it_shares_with(demo):
    inside(demo["west"], "sed", "-i", "/^sharing/d", "/site/settings.toml")
    assert "sharing=open" in inside(demo["north"], "peerd", "mine", "--min-support=3%", check=False).stderr
    run(TOP / "docker" / "demo.sh", env=demo.env)
    assert mine_in(demo["north"]) == right_itemsets()


def test_one_docker_run_with_a_token_in_a_file_makes_a_member_and_a_restart_keeps_it(demo, image, tmp_path):
    token, name = tmp_path / "token", unique_name()
    token.write_text(inside(demo["west"], "peerd", "invite", "east").stdout)
    token.chmod(0o644)
    start = (
        "docker",
        "run",
        f"--network={demo.project}_default",
        f"--dns={NO_OUTSIDE_DNS}",
        "--read-only",
        "--tmpfs=/tmp",
    )
    joining = f"--volume={token}:/token:ro", "--env=PEERD_TOKEN_FILE=/token"
    assert "is open, not private" in run(*start, "--rm", *joining, "-ePEERD_SHARING=private", image, check=False).stderr
    try:
        run(*start, "--detach", f"--name={name}", *joining, image)
        wait_until_serving(name)
        inside(name, "peerd", "ingest", "--input-format=csv", "-", input="")
        run("docker", "restart", name)
        wait_until_serving(name)
        assert "at 4 sites" in inside(name, "peerd", "mine", "--min-support=3%", "--wait=1m").stdout
        assert "dials out" in inside(demo["south"], "peerd", "trust").stdout
    finally:
        inside(demo["north"], "peerd", "untrust", "east")
        run("docker", "rm", "--force", "--volumes", name, check=False)


def test_a_site_is_confined_and_healthy_and_keeps_its_key(demo):
    [network] = json.loads(run("docker", "network", "inspect", f"{demo.project}_default").stdout)
    assert network["Internal"]
    keys = {site: inside(demo[site], "cat", "/site/key.pem").stdout.splitlines()[2] for site in SHOPS}
    for site in SHOPS:
        [container] = json.loads(run("docker", "inspect", demo[site]).stdout)
        assert [mount["Name"] for mount in container["Mounts"]] == [f"{demo.project}_{site}"]
        for owner, key in keys.items():
            holders = inside(demo[site], "grep", "-rlF", "-e", key, "/site", "/tmp", check=False).stdout.split()
            assert holders == (["/site/key.pem"] if owner == site else [])
            assert key not in demo.shown
    assert inside(demo["north"], "id", "-u").stdout == "10001\n"
    wait_until(
        lambda: "healthy" in run("docker", "inspect", "-f{{.State.Health.Status}}", demo["north"]).stdout.split()
    )


def test_keys_baskets_and_results_are_intact_after_down_and_up(demo):
    before = {site: demo[site] for site in SHOPS}
    rounds = inside(demo["south"], "peerd", "rounds", "--json").stdout
    assert json.loads(rounds)
    demo.compose("down")
    demo.compose("up", "--detach")
    assert not set(before.values()) & {demo[site] for site in SHOPS}
    wait_until_serving(*(demo[site] for site in SHOPS))
    assert inside(demo["south"], "peerd", "rounds", "--json").stdout == rounds
    assert "charcoal" in inside(demo["south"], "peerd", "results").stdout
    assert mine_in(demo["north"]) == right_itemsets()


def test_a_container_killed_in_mid_round_fails_it_by_name(mesh):
    answer = mesh.held_round(PATIENCE)
    run("docker", "kill", mesh["south"])
    assert_blames_south(answer, 60)
    assert mine_in(mesh["north"], "--without=south") == right_itemsets(["north", "west"])
    run("docker", "start", mesh["south"])
    mesh.release()
    wait_until_serving(mesh["south"])
    assert mine_in(mesh["north"]) == right_itemsets()


def test_a_short_cut_from_the_network_is_ridden_out(mesh):
    answer = mesh.held_round(60)
    mesh.cut()
    mesh.release()
    time.sleep(2)
    assert not answer.done()
    mesh.reconnect()
    assert answer.result(120) == right_itemsets()


def test_a_long_cut_fails_the_round_by_name_and_the_site_can_come_back(mesh):
    answer = mesh.held_round(PATIENCE)
    mesh.cut()
    mesh.release()
    assert_blames_south(answer, 60)
    mesh.reconnect()
    for site in SHOPS:
        inside(mesh[site], "peerd", "set", "patience_seconds=60")
    assert mine_in(mesh["south"]) == mine_in(mesh["north"]) == right_itemsets()
