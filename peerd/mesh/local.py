"""Mines on throw-away daemons, one a site, on this machine."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from peerd.errors import PeerdError, RoundError
from peerd.kernels.parallel import thread_count
from peerd.mining.baskets import Baskets
from peerd.mining.query import Query
from peerd.protocols.core.outcome import Outcome
from peerd.site.limits import MAX_NAME_CHARACTERS

if TYPE_CHECKING:
    from peerd.site.rpc.control_client import Client, OnProgress

_EXIT_SECONDS = 3


class ThrowawaySite:
    """A daemon with no policy in a temporary folder. Both are gone after `close`, or when this process dies."""

    def __init__(self, name: str, host: str = "127.0.0.1") -> None:
        """Returns at once, so that many can start together."""
        self.name = name
        self._client: Client | None = None
        self.process = subprocess.Popen(
            [sys.executable, "-m", "peerd.mesh.throwaway", name, host],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # `-m` imports from the working folder first, and the user's might hold a random.py.
            cwd=Path(__file__).parents[2],
            env={**os.environ, "PEERD_THREADS": str(thread_count()), "OPENBLAS_NUM_THREADS": "1", "no_proxy": "*"},
            # A signal to the whole process group would leave it no time to remove its folder.
            start_new_session=True,
        )

    @property
    def client(self) -> "Client":
        """Waits until the daemon serves. `client.home` has its card, and takes the others'."""
        # Imported late, so that the daemons start meanwhile.
        from peerd.site.config.home import Home
        from peerd.site.rpc.control_client import Client

        if self._client is None:
            assert self.process.stdout
            folder = self.process.stdout.readline().removesuffix(b"\n")
            if not folder:
                raise PeerdError(f"the daemon for site {self.name} did not start")
            self._client = Client(Home(os.fsdecode(folder)))
        return self._client

    def release(self) -> None:
        """Tells it to go, without waiting."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.close()
        self.process.stdout.close()

    def close(self) -> None:
        self.release()
        try:
            # One that is still starting has a folder that only it knows of.
            self.process.wait(_EXIT_SECONDS if self._client else None)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        if self._client:
            shutil.rmtree(self._client.home.folder, ignore_errors=True)


@contextmanager
def throwaway_mesh(names: Iterable[str]) -> Iterator[dict[str, ThrowawaySite]]:
    """Serving sites that trust each other, in order of name."""
    sites: dict[str, ThrowawaySite] = {}
    try:
        for name in sorted(names):
            sites[name] = ThrowawaySite(name)
        cards = [site.client.home.card() for site in sites.values()]
        for site in sites.values():
            site.client.home.trust(cards)
        yield sites
    finally:
        for site in sites.values():
            site.release()
        for site in sites.values():
            site.close()


def feed(mesh: Mapping[str, ThrowawaySite], baskets: Mapping[str, Baskets]) -> None:
    """Ingests at all sites at once."""
    pool = ThreadPoolExecutor(len(mesh))
    try:
        list(pool.map(lambda name: mesh[name].client.ingest([("baskets", baskets[name])]), mesh))
    finally:
        pool.shutdown(wait=False)


def mine_on_daemons(sites: Mapping[str, Baskets], query: Query, on_progress: "OnProgress | None" = None) -> Outcome:
    """The first site by name starts the round."""
    names = dict(zip(_fit_for_cards(sorted(sites)), sorted(sites), strict=True))
    with throwaway_mesh(names) as mesh:
        feed(mesh, {on_card: replace(sites[name], labels={}) for on_card, name in names.items()})
        try:
            outcome = mesh[min(mesh)].client.mine(query, on_progress=on_progress).outcome
        except RoundError as error:
            # The daemon's advice is for a mesh that outlives the round.
            error.advice = ""
            raise
    figures = [replace(site, name=names[site.name]) for site in outcome.sites]
    return replace(outcome, sites=figures, round_id=None, dataset=None)


def _fit_for_cards(names: list[str]) -> list[str]:
    """A file's name or a cell may be any text. The stand-ins sort as the names do."""
    if all(name.isprintable() and 0 < len(name) <= MAX_NAME_CHARACTERS for name in names):
        return names
    return [f"{number:04} {name[:MAX_NAME_CHARACTERS]!a}" for number, name in enumerate(names, 1)]
