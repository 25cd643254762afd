"""Private sites that are fed patients' visits through the command, as the tests of consent need them."""

import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from commands import run
from real_mesh import PRIVATE, RealMesh, shops

from peerd.site.config.home import Home

MONDAY = datetime(2024, 3, 4, tzinfo=UTC)
READ = "--basket-column=id", "--item-column=item", "--time-column=time", "--keep-column=ward"


def day(number):
    return (MONDAY + timedelta(number)).strftime("%Y-%m-%d")


def week(number):
    return f"--since={day(7 * number)}", f"--until={day(7 * number + 7)}"


def visits(site, days=21):
    """(id, time, items), four a day."""
    baskets = shops([site], 4 * days, seed=random.Random(site).random())[site]
    return [(f"{site}-{at}", MONDAY + timedelta(days=at // 4, hours=8 + at % 4), one) for at, one in enumerate(baskets)]


def at(site, command, *arguments, status=0):
    """What it prints, on one line if it fails. `site` has a `home`, or is one."""
    done = run(command, "--home", getattr(site, "home", site).folder, *arguments)
    assert done[0] == status, done[2]
    return " ".join(done[2].split()) if status else done[1]


def pending(site):
    return json.loads(at(site, "pending", "--json"))


def feed(site, rows, *options):
    path = site.home.folder.with_suffix(".csv")
    lines = [f"{id},{item},{time:%Y-%m-%d %H:%M},{'AB'[time.hour % 2]}\n" for id, time, items in rows for item in items]
    path.write_text("id,item,time,ward\n" + "".join(lines))
    at(site, "ingest", path, *READ, *options)


def analyst(name, site):
    home = Home(Path(f"{site.home.folder}-{name}"))
    if not home.card_path.exists():
        at(home, "init", "--name", name, "--analyst")
    at(home, "trust", site.home.card_path)
    at(site, "trust", home.card_path)
    return home


class Wards(RealMesh):
    def __init__(self, folder, names, settings=PRIVATE):
        super().__init__(folder, names, settings)
        self._fed = {}
        self._settings = {name: site.home.settings_path.read_bytes() for name, site in self.items()}

    def start_afresh(self):
        """As if no round had run, which no command can bring about."""
        self.start()
        self.exchange_cards()
        for name, site in self.items():
            site.home.settings_path.write_bytes(self._settings[name])
            with closing(sqlite3.connect(site.home.store_path, isolation_level=None)) as connection:
                connection.executescript("DELETE FROM cohorts; DELETE FROM read_baskets; DELETE FROM approvals")
            if (datasets := site.client.datasets()) != self._fed.get(name):
                for dataset in datasets:
                    at(site, "drop", "--dataset", dataset.name, "--yes")
                feed(site, visits(name))
                self._fed[name] = site.client.datasets()

    def approve(self, *names):
        for name in names or self:
            for request in pending(self[name]):
                at(self[name], "approve", request["id"])
