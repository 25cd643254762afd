"""Keys, certificates and addresses."""

import os
import signal
import socket
import subprocess
import sys
from datetime import timedelta

import pytest
from commands import run
from real_mesh import RealMesh, RealSite, shops

from peerd.errors import Code, InputError, PeerdError, RoundError
from peerd.site.config.home import Home, Trust
from peerd.site.identity import keys
from peerd.site.identity.cards import CardRole
from peerd.site.rpc.control_client import Client

SERVICE_ACCOUNT = 4321

KILLED_REKEY = """
import itertools, os, signal, sys
from peerd.site.config.home import Home

steps = itertools.count()

def die_at_a_step(event, _):
    if event in ("open", "os.rename", "os.remove") and next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

home = Home(sys.argv[1])
home.rekey()
print(home.card().fingerprint.hex(), flush=True)
sys.addaudithook(die_at_a_step)
home.rekey()
"""


def test_kill_9_at_any_step_of_a_rekey_leaves_a_key_that_fits_the_card(tmp_path):
    home, changed = RealSite(tmp_path / "a", "a").home, set()
    for step in range(100):
        done = subprocess.run(
            [sys.executable, "-c", KILLED_REKEY, home.folder, str(step)], capture_output=True, text=True
        )
        if done.returncode != -signal.SIGKILL:
            break
        card, _ = home.identity()
        assert keys.belong_together(home.key_path.read_bytes(), card.certificate)
        changed.add(card.fingerprint.hex() != done.stdout.strip())
    assert (done.returncode, changed) == (0, {False, True})
    assert [path for path in home.folder.iterdir() if b"PRIVATE KEY" in path.read_bytes()] == [home.key_path]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write files for another account")
def test_what_root_writes_in_a_sites_folder_belongs_to_the_sites_account(tmp_path):
    site, other = RealMesh(tmp_path, "ab").values()
    folder = site.home.folder
    for path in (folder, *folder.iterdir()):
        os.chown(path, SERVICE_ACCOUNT, SERVICE_ACCOUNT)
    site.start()
    site.stop()
    for command in (["rekey", "--yes"], ["set", "log_level=debug"], ["trust", other.home.card_path], ["check"]):
        assert run(*command, "--home", folder)[0] == 0
    assert run("backup", "--home", folder, tmp_path / "copy")[0] == 0
    paths = [*folder.iterdir(), tmp_path / "copy", *(tmp_path / "copy").iterdir()]
    assert {path.stat().st_uid for path in paths} == {SERVICE_ACCOUNT}
    os.chown(site.home.key_path, 0, 0)
    assert f"chown {SERVICE_ACCOUNT} " in run("check", "--home", folder)[2]


def test_a_certificate_that_is_out_of_date_is_not_taken_for_another_key(tmp_path, monkeypatch):
    with RealMesh(tmp_path, "ab") as mesh:
        mesh.ingest(shops("ab"))
        analyst = Home(tmp_path / "ana")
        mesh["b"].home.trust([analyst.create("ana", None, role=CardRole.ANALYST)])
        for start, days, words in [(-3, 9, "is not valid before .* the clock here says"), (3, -1, "expired on")]:
            monkeypatch.setattr(keys, "_BACKDATING", timedelta(days=start))
            card = mesh["b"].home.rekey(valid_days=days)
            with pytest.raises(InputError, match=words):
                mesh["a"].home.trust([card], replacing=True)
            for home in (mesh["a"].home, analyst):
                home.write_trust(Trust({"b": card}))
            with pytest.raises(RoundError, match=f"at site b: its certificate {words}") as refusal:
                mesh["a"].mine(24)
            assert refusal.value.code is Code.NOT_TRUSTED
            for ask in (Client(analyst).rounds, mesh["b"].client.status, mesh["b"].home.check):
                with pytest.raises(PeerdError, match=words):
                    ask()


def accepts(host, port):
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        return probe.connect_ex((host, port)) == 0


@pytest.mark.parametrize(
    ("host", "reached"), [("0.0.0.0", [True, False]), ("[::]", [True, True]), ("[::1]", [False, True])]
)
def test_a_daemon_listens_only_where_it_was_asked_to(tmp_path, host, reached):
    mesh = RealMesh(tmp_path, "a")
    port = mesh["a"].address.port
    mesh["a"].home.change_settings({"listen": f"{host}:{port}"})
    # The second time, connections of the first daemon still linger on the port.
    for _ in range(2):
        with mesh:
            assert [accepts(loopback, port) for loopback in ("127.0.0.1", "::1")] == reached


def test_a_hang_up_stops_a_daemon_cleanly(tmp_path):
    with RealMesh(tmp_path, "a") as mesh:
        mesh["a"].process.send_signal(signal.SIGHUP)
        assert (mesh["a"].process.wait(60), mesh["a"].log()[-1]["event"]) == (0, "stopped")
