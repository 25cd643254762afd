"""A mesh set up and watched by commands alone."""

import json
import socket
import urllib.request

import brute
import pytest
from click.testing import CliRunner
from meshes import pooled
from real_mesh import RealMesh, RealSite, free_port, peerd, shops

from peerd.cli.commands.set import command as set_command
from peerd.errors import InputError
from peerd.mesh.partition import deal
from peerd.readers.read import read
from peerd.site.config.home import Home
from peerd.site.config.settings import read_assignment, read_settings
from peerd.site.identity.addresses import Address

SHOPS = shops(["north", "south"])


def test_from_init_to_results(tmp_path):
    mesh = RealMesh(tmp_path / "unused", SHOPS)
    for name, site in mesh.items():
        site.home = Home(tmp_path / name)
        assert site.run("init", "--name", name, "--address", f"localhost:{site.address.port}", "--open").returncode == 0
        assert site.home.key_path.stat().st_mode & 0o777 == 0o600
        (tmp_path / f"{name}.dat").write_text(
            "".join(" ".join(basket).replace("'s ", "_") + "\n" for basket in SHOPS[name])
        )
    north, south = mesh.values()
    assert "holds a key already" in north.run("init", "--name", "x", "--address", "localhost:1", "--open").stderr
    try:
        north.start()
        for site in mesh.values():
            assert site.run("trust", *tmp_path.glob("*/card.toml")).stdout.count("fingerprint") == 1

        status = north.run("status")
        assert (status.returncode, "NO ANSWER" in status.stdout, "south: it is not running" in status.stderr) == (
            1,
            True,
            True,
        )
        south.start()
        assert "no result yet" in south.run("results").stderr
        assert north.run("ingest", tmp_path / "north.dat", tmp_path / "absent.dat").returncode == 2
        for name, site in mesh.items():
            assert "now holds 120" in site.run("ingest", tmp_path / f"{name}.dat").stdout
        status = north.run("status", "--json")
        assert status.returncode == 0
        assert [site["datasets"][0]["baskets"] for site in json.loads(status.stdout)["sites"]] == [120, 120]

        assert north.run("mine", "--min-support", "10%", "--itemsets", tmp_path / "north.jsonl").returncode == 0
        assert south.run("results", "--itemsets", tmp_path / "south.jsonl").returncode == 0
        rows = (tmp_path / "north.jsonl").read_text()
        assert rows == (tmp_path / "south.jsonl").read_text()
        written = {frozenset(row["items"]): row["count"] for row in map(json.loads, rows.splitlines())}
        assert written == brute.itemsets(pooled(SHOPS), 24)

        (entry,) = json.loads(south.run("audit", "--rounds", "--json").stdout)
        assert (entry["starter"], entry["state"], entry["question"]["min_support"]) == ("north", "done", "1/10")
        assert {sent["to"] for sent in entry["sent"]} == {"north"}
        assert entry["round"] in south.run("rounds").stdout
        assert [site.stop() for site in mesh.values()] == [0, 0]
    finally:
        mesh.kill()
    events = [line["event"] for line in south.log() if line["event"] != "audit"]
    assert events == ["serving", "ingested", "round started", "round done", "stopped"]
    assert "bread" not in south.log_path.read_text()


def test_three_daemons_write_the_itemsets_and_rules_of_the_pooled_file(shared_data, tmp_path):
    def written(*arguments):
        files = [tmp_path / "itemsets.csv", tmp_path / "rules.csv"]
        assert peerd(*arguments, "--itemsets", files[0], "--rules", files[1]).returncode == 0
        return [sorted(file.read_text().splitlines()) for file in files]

    retail = shared_data / "retail.dat"
    right = written("mine", retail, "--min-count", 88)
    assert [len(rows) - 1 for rows in right] == [7712, 6299]
    with RealMesh(tmp_path, "abc") as mesh:
        mesh.ingest(dict(zip(mesh, deal(read(retail).baskets, 3, "contiguous").values(), strict=True)))
        assert written("mine", "--home", mesh["b"].home.folder, "--min-count", 88, "--protocol", "darci") == right
        assert written("results", "--home", mesh["c"].home.folder) == right


def test_metrics_are_served_only_when_configured(tmp_path):
    mesh, port = RealMesh(tmp_path, SHOPS), free_port()
    mesh["north"].home.change_settings({"metrics": f"127.0.0.1:{port}"})
    with mesh:
        mesh.ingest(SHOPS)
        sent = mesh["north"].mine(24).outcome.sites[0].bytes_sent
        mesh["north"].client.status()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        lines = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
        assert "Restart the daemon" in mesh["north"].run("set", "listen=127.0.0.1:1").stdout
        assert mesh["north"].run("health").returncode == 0
        assert "running in" in mesh["north"].run("serve").stderr
    assert 'peerd_rounds_total{outcome="done"} 1.0' in lines
    assert "peerd_members 2.0" in lines
    assert sum(float(line.split()[1]) for line in lines if line.startswith("peerd_sent_bytes_total")) == sent
    assert mesh["south"].home.settings().metrics is None


def test_serve_reports_every_mistake_at_once(tmp_path):
    site = RealSite(tmp_path / "a", "a")
    site.home.key_path.chmod(0o644)
    site.home.trusted_path.write_text("card = 3")
    site.home.settings_path.write_text(
        'listen = "nowhere"\npatience = 3\n[policy]\nprotocols = ["lean", "fast"]\nleast_threshold = "5"'
    )
    served = site.run("serve")
    assert served.returncode == 2
    for words in [
        "6 mistakes",
        "chmod 600",
        "trusted.toml",
        "HOST:PORT",
        "did you mean patience_seconds",
        "'fast'",
        "'5'",
    ]:
        assert words in served.stderr


def test_a_port_in_use_is_a_short_message(tmp_path):
    site = RealSite(tmp_path / "a", "a")
    with socket.create_server((site.address.host, site.address.port)):
        served = site.run("serve")
    assert (served.returncode, served.stderr.count("\n"), "already in use" in served.stderr) == (1, 1, True)


def test_an_address_that_this_machine_lacks_is_not_called_a_port_in_use(tmp_path):
    Home(tmp_path).create("a", Address("192.0.2.1", 7400))
    assert "`peerd set listen=0.0.0.0:7400`" in peerd("serve", "--home", tmp_path).stderr


@pytest.mark.parametrize(
    ("listen", "moved"), [("old:1", "new:2"), ("0.0.0.0:1", "0.0.0.0:2"), ("0.0.0.0:7400", "0.0.0.0:7400")]
)
def test_listen_follows_a_new_address_as_far_as_it_matched_the_old(tmp_path, listen, moved):
    home = Home(tmp_path)
    home.create("a", Address("old", 1), {"listen": listen})
    assert CliRunner().invoke(set_command, ["--home", tmp_path, "--address", "new:2"]).exit_code == 0
    assert (str(home.card().address), str(home.settings().listen)) == ("new:2", moved)


@pytest.mark.parametrize("name", ["settings.toml", "card.toml", "trusted.toml"])
def test_init_overwrites_nothing(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for folder in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match=name):
            Home(folder).create("a", Address("a", 1))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_daemon_that_is_not_running_is_a_short_message(tmp_path):
    site = RealSite(tmp_path / "a", "a")
    for command in (["health"], ["mine", "--min-count", "5"]):
        done = site.run(*command)
        assert (done.returncode, done.stderr.count("\n"), "peerd serve --home" in done.stderr) == (1, 1, True)
    assert "peerd init" in peerd("status", "--home", tmp_path / "absent").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--relay"],
        ["--address", "7400"],
        ["--address", "0.0.0.0:7400"],
        ["--address", "h:1", "--set", "policy.least_threshold=0"],
    ],
)
def test_a_bad_init_makes_nothing(tmp_path, arguments):
    assert peerd("init", "--home", tmp_path / "a", "--name", "a", "--open", *arguments).returncode == 2
    assert not (tmp_path / "a").exists()


def test_trust_takes_all_cards_or_none(tmp_path):
    a, b, twin = (RealSite(tmp_path / folder, name).home for folder, name in ["aa", "bb", "ca"])
    for bad in (twin.card_path, b.key_path, b.settings_path, tmp_path / "absent.toml"):
        assert peerd("trust", "--home", a.folder, b.card_path, bad).returncode == 2
    assert a.trusted() == {}
    b.card_path.write_bytes(b"\xef\xbb\xbf" + b.card_path.read_bytes().replace(b"\n", b"\r\n"))
    assert peerd("trust", "--home", a.folder, b.card_path).returncode == 0
    assert a.trusted() == {"b": b.card()}


def test_settings_survive_being_written(tmp_path):
    home = RealSite(tmp_path / "a", "a").home
    changes = ['policy.datasets=café, "x\\', "listen=[::1]:7", "policy.allow_without=false", "patience_seconds=9"]
    home.change_settings(dict(map(read_assignment, changes)))
    settings = home.settings()
    assert (settings.policy.datasets, settings.listen) == ({"café", '"x\\'}, Address("::1", 7))
    assert (settings.policy.allow_without, settings.patience_seconds) == (False, 9)
    with pytest.raises(InputError, match="listen is missing"):
        read_settings({})


def test_an_address_is_never_taken_for_another_kind_of_socket():
    assert Address.read("unix:80", "it").target == "dns:///unix:80"
    with pytest.raises(InputError):
        Address.read("unix:/run/x", "it")
