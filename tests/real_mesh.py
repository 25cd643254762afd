"""Meshes of real `peerd serve` processes on loopback, for tests and for the scripts that gather evidence."""

import json
import random
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

import grpc
from answers import itemsets_of
from brute import as_baskets

from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.results.result import Result
from peerd.site.config.home import Home
from peerd.site.identity import tls
from peerd.site.identity.addresses import Address
from peerd.site.identity.cards import CardRole
from peerd.site.rpc.control_channel import control_channel
from peerd.site.rpc.control_client import Client

PEERD = [sys.executable, "-m", "peerd"]
OPEN, PRIVATE = {"sharing": "open"}, {"sharing": "private"}
SLOW_MACHINE_SECONDS = 60

_ports_given = set()


def free_port():
    """From below the range that the system hands out by itself, so that no connection takes it meanwhile."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def peerd(*arguments, **options):
    """Runs the command. No failure may show a traceback."""
    options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([*PEERD, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_until(condition, seconds=SLOW_MACHINE_SECONDS):
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.02)
    return value


def in_background(work, *arguments, **options):
    """A future. The thread never keeps the process from ending."""
    future = Future()

    def run():
        try:
            future.set_result(work(*arguments, **options))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def shops(names, baskets=120, seed=0):
    """{site: lists of item names}, with several levels of frequent itemsets at a tenth of the baskets."""
    rng = random.Random(seed)
    chances = {"bread": 0.8, "milk": 0.7, "eggs": 0.6, "tea": 0.5, "jam": 0.3, "figs": 0.1}
    return {
        name: [[item for item in chances if rng.random() < chances[item]] or [f"{name}'s own"] for _ in range(baskets)]
        for name in names
    }


def found(answered):
    """{frozenset of names: count}, as `brute.itemsets` gives."""
    return itemsets_of(Result.of_round(answered.outcome, answered.seconds))


def query(least, **options):
    return Query(Threshold(least), **options)


class RealSite:
    """A site's folder, and its daemon once started. `client` makes its operator's calls."""

    def __init__(self, folder, name, settings=OPEN, command=PEERD, dials_out=False, host="127.0.0.1", **creation):
        self.name = name
        self.command = command
        self.home = Home(folder)
        self.address = None if dials_out else Address(host, free_port())
        self.home.create(name, self.address, settings, **creation)
        self.client = Client(self.home)
        self.log_path = Path(f"{folder}.log")
        self.process = None

    def launch(self, **options):
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen([*self.command, "serve", "--home", self.home.folder], stderr=log, **options)

    def wait_until_serving(self):
        with control_channel(self.home, SLOW_MACHINE_SECONDS):
            pass

    def start(self, **options):
        self.launch(**options)
        self.wait_until_serving()

    def stop(self):
        """Returns the exit status."""
        self.process.terminate()
        return self.process.wait(SLOW_MACHINE_SECONDS)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def run(self, command, *arguments, **options):
        return peerd(command, "--home", self.home.folder, *arguments, **options)

    def ingest(self, baskets, dataset="default", **options):
        """Takes Baskets, or lists of names."""
        return self.client.ingest(
            [("test", as_baskets(baskets) if isinstance(baskets, list) else baskets)], dataset, **options
        )

    def mine(self, least, dataset="default", without=(), **options):
        return self.client.mine(query(least, **options), dataset, without=without)

    def audited_rounds(self):
        return [entry.round for entry in self.client.audit() if entry.round]

    def last_round(self):
        return self.audited_rounds()[-1]

    def running(self):
        """The rounds that run or wait here, by the site's own account."""
        return next(site.description.rounds for site in self.client.status().sites if site.name == self.name)

    def log(self):
        return [json.loads(line) for line in self.log_path.read_text().splitlines()]

    def resident_bytes(self):
        return 1024 * int(self._process_figure("VmRSS"))

    def peak_bytes(self):
        return 1024 * int(self._process_figure("VmHWM"))

    def threads(self):
        return int(self._process_figure("Threads"))

    def _process_figure(self, name):
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


class RealMesh(dict):
    """Sites by name that trust each other, not yet started. As a context it starts them, and kills them at the end."""

    def __init__(self, folder, names, settings=OPEN, command=PEERD, dial_out=(), relays=()):
        for name in names:
            role = CardRole.RELAY if name in relays else CardRole.SITE
            self[name] = RealSite(Path(folder) / name, name, settings, command, name in dial_out, role=role)
        self.exchange_cards()

    def exchange_cards(self):
        cards = [site.home.card() for site in self.values()]
        for site in self.values():
            site.home.trust(cards, replacing=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, *names):
        """Starts the named sites, or all, unless they are running."""
        down = [self[name] for name in names or self if not self[name].process or self[name].process.poll() is not None]
        for site in down:
            site.launch()
        for site in down:
            site.wait_until_serving()

    def kill(self):
        for site in self.values():
            site.kill()

    def ingest(self, baskets_by_site, dataset="default"):
        for name, baskets in baskets_by_site.items():
            self[name].ingest(baskets, dataset, replace=True)

    def change_settings(self, changes):
        for site in self.values():
            site.home.change_settings(changes)


@contextmanager
def channel_as(home, site):
    """A connection to the site with the key in `home`, for calls that the product's own clients never make."""
    credentials = tls.channel_credentials(*home.identity(), site.home.card())
    with grpc.secure_channel(site.address.target, credentials, tls.channel_options(site.address)) as channel:
        yield channel
