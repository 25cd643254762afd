"""A site that comes back when every member that it could dial has changed."""

import shutil

import brute
from invited_mesh import InvitedMesh
from real_mesh import found, free_port, shops, wait_until
from wards import at

from peerd.site.config.home import Home

SHOPS = shops("abc")


def test_a_members_present_card_lets_it_catch_up_and_never_removes_that_member(tmp_path):
    with InvitedMesh(tmp_path, "a") as mesh:
        mesh.add("b", "a", address=True)
        mesh.add("c", "a")
        mesh.start()
        mesh.ingest(SHOPS)
        wait_until(lambda: not any(site.home.read_trust().joining for site in mesh.values()))
        mesh["c"].stop()
        old = mesh["a"].home.card()
        at(mesh["a"], "rekey", "--yes")
        wait_until(lambda: mesh["a"].home.card() != old)
        mesh["b"].stop()
        at(mesh["b"], "set", "--address", f"127.0.0.1:{free_port()}")

        impostor = Home(tmp_path / "impostor")
        at(impostor, "init", "--name=a", "--open", "--address", old.address)
        for card in impostor.card_path, mesh["b"].home.card_path:
            assert "Nothing was changed" in at(mesh["c"], "trust", "--replace", card, status=2)
        mesh.start()
        at(mesh["c"], "trust", "--replace", shutil.copy(mesh["a"].home.card_path, tmp_path / "a.toml"))
        assert mesh["c"].home.trusted() == {name: mesh[name].home.card() for name in "ab"}
        at(mesh["c"], "mine", "--min-count=30", "--wait=1m")
        assert found(mesh["a"].client.result()) == brute.itemsets([one for name in "abc" for one in SHOPS[name]], 30)
