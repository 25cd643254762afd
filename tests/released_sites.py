"""Sites' folders as a released peerd left them."""

import gzip
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

from commands import run
from real_mesh import RealMesh, free_port

from peerd.site.identity.addresses import Address

RELEASED = Path(__file__).with_name("daemon") / "released" / "format-1"


def printed_then(name):
    return json.loads(gzip.decompress((RELEASED / name / "printed.json.gz").read_bytes()))


def unpack(name, folder):
    """The site's folder as it was, but for a new key and port, since no key is kept with it."""
    shutil.copytree(RELEASED / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.gz"))
    for packed in (RELEASED / name).glob("store.*.gz"):
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    assert run("rekey", "--home", folder, "--yes")[0] == 0
    address = Address("127.0.0.1", free_port())
    assert run("set", "--home", folder, "--address", address)[0] == 0
    return address


@contextmanager
def released_mesh(names, folder):
    mesh = RealMesh(folder, names)
    for name, site in mesh.items():
        site.address = unpack(name, site.home.folder)
    mesh.exchange_cards()
    with mesh:
        yield mesh
