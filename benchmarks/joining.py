"""Forms an open mesh by tokens with the real commands, checks its answer, and removes a member.

python benchmarks/joining.py [--members 20]

The first two members have an address on loopback, and the rest only dial out. Each is invited by the one before it.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import brute
from invited_mesh import InvitedMesh, JoinedSite
from real_mesh import found, free_port, peerd, shops

LEAST_PER_SITE = 12


@contextmanager
def timed(what: str) -> Iterator[None]:
    began = time.monotonic()
    yield
    print(f"{time.monotonic() - began:6.1f} s  {what}", flush=True)


def printed(*arguments: object) -> str:
    done = peerd(*arguments)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def check_answer(mesh: InvitedMesh, baskets: dict[str, list[list[str]]]) -> None:
    least = LEAST_PER_SITE * len(baskets)
    with timed(f"a round of {len(baskets)} sites"):
        answer = found(mesh[max(baskets)].mine(least))
    if answer != brute.itemsets([one for site in baskets.values() for one in site], least):
        sys.exit("the answer is not the pooled one")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--members", type=int, default=20)
    names = [f"shop{number:03}" for number in range(parser.parse_args().members)]
    baskets = shops(names)
    with tempfile.TemporaryDirectory() as folder, InvitedMesh(folder, names[:1]) as mesh:
        with timed(f"{len(names) - 1} times invite, join and serve"):
            for inviter, name in pairwise(names):
                token = printed("invite", "--home", mesh[inviter].home.folder, name).split()[-1]
                address = ["--address", f"127.0.0.1:{free_port()}"] * (name == names[1])
                printed("join", "--home", Path(folder, name), token, "--yes", *address)
                mesh[name] = JoinedSite(Path(folder, name))
                mesh[name].start()
        with timed("the first ingests, until every site knows that all are ready"):
            mesh.ingest(baskets)
            mesh.wait_until_agreed(names)
        check_answer(mesh, baskets)
        with timed("one untrust, until every site has removed that member"):
            printed("untrust", "--home", mesh[names[-1]].home.folder, names[2])
            del baskets[names[2]]
            mesh.wait_until_agreed(list(baskets))
        check_answer(mesh, baskets)
        print(f"{mesh[names[0]].home.ledger_path.stat().st_size:,} bytes in membership.json")


if __name__ == "__main__":
    main()
