"""Wrote the folders in format-1/, given the `peerd` command of commit 9958523: `python write_format_1.py PEERD`.

Each site's folder has all its files but the key, and in `printed.json` what that release's commands said of it.
"""

import gzip
import json
import random
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

OUT = Path(__file__).with_name("format-1")
LABELS = {"001": "Bread", "002": "Crème fraîche", "003": "Tea", "004": "Jam, fig", "005": "Eggs", "006": "牛奶"}
LONG = ["--basket-column=id", "--item-column=item", "--time-column=time", "--label-column=label"]


def peerd(site, command, *arguments, status=0):
    done = subprocess.run([sys.argv[1], command, "--home", site, *arguments], cwd=work, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout


def sales(site, first_day, days):
    """Four baskets a day."""
    rng, lines = random.Random(f"{site} {first_day}"), ["id,item,label,time"]
    for number in range(4 * first_day, 4 * (first_day + days)):
        time = datetime(2024, 1, 1) + timedelta(hours=6 * number, minutes=rng.randrange(60))
        items = [item for place, item in enumerate(LABELS) if rng.random() < 0.8 - place / 10] or ["001"]
        lines += [f'{number},{item},"{LABELS[item]}",{time}' for item in items]
    (work / f"{site}-{first_day}.csv").write_text("\n".join(lines) + "\n", "utf-8")
    return f"{site}-{first_day}.csv"


def start(sites, first_port, *options):
    for port, site in enumerate(sites, first_port):
        peerd(site, "init", "--name", site, "--address", f"127.0.0.1:{port}", "--valid-days=36500", *options)
    for site in sites:
        peerd(site, "trust", *(f"{other}/card.toml" for other in sites))
        daemons[site] = subprocess.Popen([sys.argv[1], "serve", "--home", site], cwd=work, stderr=subprocess.DEVNULL)
    for site in sites:
        peerd(site, "health", "--wait=60")
        peerd(site, "ingest", sales(site, 0, 20), *LONG)
        peerd(site, "ingest", sales(site, 20, 20), sales(site, 40, 20), *LONG)


def open_mesh():
    start(["north", "south"], 17411)
    (work / "plain.dat").write_text("a b c\na b\nb c d\n" * 10)
    (work / "empty.dat").write_text("")
    peerd("north", "ingest", "plain.dat", "--dataset=plain")
    peerd("south", "ingest", "empty.dat", "--dataset=plain")
    peerd("north", "ingest", "plain.dat", "--dataset=mixed")
    peerd("north", "ingest", sales("north", 0, 20), "--dataset=mixed", *LONG)
    peerd("ana", "init", "--name=ana", "--analyst", "--valid-days=36500")
    peerd("ana", "trust", "north/card.toml")
    peerd("north", "trust", "ana/card.toml")
    peerd("south", "set", "policy.least_threshold=3", "patience_seconds=20")
    peerd("north", "mine", "--min-support=10%", "--by-site")
    peerd("north", "drop", "--before=2024-01-06", "--yes")
    peerd("south", "mine", "--min-count=30", "--protocol=darci", "--target=closed", "--since=2024-01-15")
    peerd("ana", "mine", "--min-count=10", "--dataset=plain", "--max-len=2")
    peerd("north", "mine", "--min-count=10", "--dataset=mixed", "--without=south", "--target=maximal")
    peerd("north", "mine", "--min-count=10", "--protocol=cd", status=1)
    peerd("south", "mine", "--min-count=10", "--dataset=absent", status=1)


def private_mesh():
    start(["east", "mid", "west"], 17421, "--private")
    peerd("east", "mine", "--protocol=private", "--min-support=10%")
    peerd("mid", "mine", "--protocol=private", "--min-support=20%", "--until=2024-02-01")
    peerd("west", "mine", "--protocol=private", "--min-support=20%", "--until=2024-02-02", status=1)


def printed(site):
    said = {command: json.loads(peerd(site, command, "--json")) for command in ("datasets", "audit")}
    said["results"] = {}
    for name in [entry["round"] for entry in said["audit"] if entry["state"] == "done"]:
        peerd(site, "results", name, "--itemsets=i.txt", "--rules=r.csv", "--measures=lift", "--stats=s.json")
        said["results"][name] = {file: (work / file).read_text("utf-8") for file in ("i.txt", "r.csv", "s.json")}
    return said


with tempfile.TemporaryDirectory() as folder:
    work, daemons = Path(folder), {}
    try:
        open_mesh()
        private_mesh()
        everything = {site: printed(site) for site in daemons}
    finally:
        for site, daemon in daemons.items():
            # South is left as after a crash, with its write-ahead log.
            daemon.kill() if site == "south" else daemon.terminate()
            daemon.wait()
    for site, said in everything.items():
        shutil.copytree(work / site, OUT / site, ignore=shutil.ignore_patterns("key.pem", "store.*", ".*"))
        (OUT / site / "printed.json.gz").write_bytes(gzip.compress(json.dumps(said).encode(), mtime=0))
        for name in {"store.sqlite", "store.sqlite-wal"} & {path.name for path in (work / site).iterdir()}:
            (OUT / site / f"{name}.gz").write_bytes(gzip.compress((work / site / name).read_bytes(), mtime=0))
