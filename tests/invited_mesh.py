"""Meshes of real daemons that are formed by `peerd invite` and `peerd join`."""

from pathlib import Path

from commands import run
from real_mesh import OPEN, PEERD, RealMesh, RealSite, free_port, wait_until

from peerd.site.config.home import Home
from peerd.site.rpc.control_client import Client


def token_from(site, name, *options):
    status, printed, said = run("invite", "--home", site.home.folder, name, *options)
    assert status == 0, said
    return printed.split()[-1]


def trusted(site):
    return "".join(site.home.trusted())


class JoinedSite(RealSite):
    def __init__(self, folder):
        self.home, self.command, self.process = Home(folder), PEERD, None
        self.name, self.address = self.home.card().name, self.home.card().address
        self.client, self.log_path = Client(self.home), Path(f"{folder}.log")


class InvitedMesh(RealMesh):
    """It begins with the sites of `names`, which trust each other by hand."""

    def __init__(self, folder, names, settings=OPEN, **kinds):
        super().__init__(folder, names, settings, **kinds)
        self.folder = Path(folder)

    def join(self, name, token, address=False):
        where = ["--address", f"127.0.0.1:{free_port()}"] * address
        status, _, said = run("join", "--home", self.folder / name, token, "--yes", *where)
        assert status == 0, said
        self[name] = JoinedSite(self.folder / name)
        return self[name]

    def add(self, name, inviter, *options, address=False):
        return self.join(name, token_from(self[inviter], name, *options), address)

    def wait_until_agreed(self, names):
        """Until each of these trusts exactly the present cards of the others, and none of them is joining."""

        def is_agreed():
            cards = {name: self[name].home.card() for name in names}
            lists = {name: self[name].home.read_trust() for name in names}
            return all(one.cards | {name: cards[name]} == cards and not one.joining for name, one in lists.items())

        wait_until(is_agreed)
