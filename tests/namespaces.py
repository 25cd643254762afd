"""Hosts made of Linux namespaces. Each has its own network, with no route out, and its own processes."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from real_mesh import OPEN, PEERD, RealMesh, RealSite, in_background, wait_until
from shipping import itemsets_in, need, run

from peerd.site.config.lock import served_at


class Host(ExitStack):
    """It starts with nothing but loopback. Leaving, or `power_off`, ends all that runs on it."""

    def __enter__(self):
        need("ip", "unshare", "nsenter", root=True)
        # When this process dies, the pipe closes, `cat` ends, and the kernel ends the rest of its namespace.
        own = "--net", "--pid", "--mount-proc", "--kill-child"
        self._keeper = subprocess.Popen(["unshare", *own, "sh", "-c", "cat; true"], stdin=subprocess.PIPE)
        self.callback(self.power_off)
        children = Path(f"/proc/{self._keeper.pid}/task/{self._keeper.pid}/children")
        self.pid = int(wait_until(children.read_text))
        wait_until(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text)
        self.entry = ["nsenter", f"--target={self.pid}", "--net", "--pid", "--mount", "--wd=."]
        self._spawned = []
        self.run("ip", "link", "set", "lo", "up")
        return self

    def run(self, *command, **options):
        return run(*self.entry, *command, **options)

    def spawn(self, log, *command):
        with log.open("a") as file:
            process = subprocess.Popen([*self.entry, *map(str, command)], stdout=file, stderr=file)
        self._spawned.append(process)

    def cable(self, address, other, other_address):
        run("ip", "link", "add", "eth0", "netns", self.pid, "type", "veth", "peer", "name", "eth0", "netns", other.pid)
        for host, own in (self, address), (other, other_address):
            # The cable vanishes with either host. On a bridge, the other's address does not.
            steps = "link add lan up type bridge", "link set eth0 master lan up", f"address add {own}/30 dev lan"
            host.run("ip", "-batch", "-", input="\n".join(steps))

    def power_off(self):
        self._keeper.stdin.close()
        for process in self._keeper, *self._spawned:
            process.wait()

    def firewall(self, rules=""):
        """Replaces the host's filter with these chains of nftables."""
        self.run("nft", "-f", "-", input=f"table ip filter\ndelete table ip filter\ntable ip filter {{\n{rules}\n}}\n")

    def listening(self):
        """The local addresses of its listening TCP sockets and of its UDP sockets."""
        return [line.split()[4] for line in self.run("ss", "-Hltun").stdout.splitlines()]


class Internet(ExitStack):
    """Routes between the hosts that are plugged into it, and leads nowhere else."""

    def __enter__(self):
        need("nft", "ss", "tc", "sysctl", root=True)
        self._core = self._router()
        self._cables = 0
        return self

    def public_host(self):
        """Its `address` is reached from everywhere."""
        return self._plug(self.enter_context(Host()), self._core, "198.51.100")

    def host_behind_nat(self, only_to=None):
        """Its router drops whatever comes unasked, and lets it out to the address `only_to`, or to all."""
        router = self._plug(self._router(), self._core, "198.51.100")
        allowed = f"ip daddr {only_to}" if only_to else ""
        router.firewall(f"""
            chain out {{ type nat hook postrouting priority srcnat; oifname "uplink" masquerade; }}
            chain local {{ type filter hook input priority 0; policy drop; }}
            chain through {{
                type filter hook forward priority 0; policy drop;
                ct state established,related accept
                oifname "uplink" {allowed} accept
            }}""")
        return self._plug(self.enter_context(Host()), router, "192.168.0")

    def slow_down(self, host, kilobits, queue_ms=400):
        """Both ways, between the host and its router."""
        limit = "root", "tbf", "rate", f"{kilobits}kbit", "burst", "4kb", "latency", f"{queue_ms}ms"
        for end, device in (host, "uplink"), host.router_port:
            # Or the kernel would queue packets of 64 KB, which no real link carries.
            end.run("ip", "link", "set", device, "gso_max_segs", 1)
            end.run("tc", "qdisc", "replace", "dev", device, *limit)

    def proxy(self, folder, user, password):
        """A host that runs tinyproxy on port 8888."""
        need("tinyproxy")
        host, settings = self.public_host(), folder / "tinyproxy.conf"
        settings.write_text(f"Port 8888\nListen {host.address}\nLogLevel Connect\nBasicAuth {user} {password}\n")
        host.spawn(folder / "tinyproxy.log", "tinyproxy", "-d", "-c", settings)
        wait_until(host.listening)
        return host

    def _router(self):
        router = self.enter_context(Host())
        router.run("sysctl", "-w", "net.ipv4.ip_forward=1")
        return router

    def _plug(self, host, router, network):
        self._cables += 1
        port, gateway = f"port{self._cables}", f"{network}.{4 * self._cables + 1}"
        host.address, host.router_port = f"{network}.{4 * self._cables + 2}", (router, port)
        run("ip", "link", "add", "uplink", "netns", host.pid, "type", "veth", "peer", port, "netns", router.pid)
        router.run("ip", "-batch", "-", input=f"address add {gateway}/30 dev {port}\nlink set {port} up")
        steps = f"address add {host.address}/30 dev uplink", "link set uplink up", f"route add default via {gateway}"
        host.run("ip", "-batch", "-", input="\n".join(steps))
        return host


class HostedSite(RealSite):
    """A site, or an analyst, on one of these hosts. Only `run` reaches it. `environment` has its variables."""

    def __init__(self, folder, host, settings=OPEN, command=PEERD, dials_out=False, **creation):
        self.host, self.environment = host, {}
        super().__init__(folder, folder.name, settings, command, dials_out, host.address, **creation)

    def launch(self):
        with self.log_path.open("a") as log:
            command = [*self._entry(), *self.command, "serve", "--home", self.home.folder]
            self.process = subprocess.Popen(command, stderr=log)
        self.host.callback(self.kill)

    def wait_until_serving(self):
        wait_until(lambda: served_at(self.home.folder))

    def run(self, command, *arguments):
        return run(*self._entry(), *PEERD, command, "--home", self.home.folder, *arguments, check=False)

    def ingest(self, baskets):
        path = self.home.folder.with_suffix(".jsonl")
        path.write_text("".join(f"{json.dumps(basket)}\n" for basket in baskets))
        done = self.run("ingest", path)
        assert not done.returncode, done.stderr

    def mine(self, least, *options):
        """{frozenset of names: count}, or the error's text."""
        path = self.home.folder.with_suffix(".itemsets.jsonl")
        done = self.run("mine", f"--min-count={least}", "--itemsets", path, *options)
        return done.stderr if done.returncode else itemsets_in(path.read_text())

    def _entry(self):
        # Only the network is the host's, so that signals reach the process that is started here.
        unset = [f"--unset={name}" for name in os.environ if name.lower().endswith("_proxy")]
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return ["nsenter", f"--target={self.host.pid}", "--net", "env", *unset, *variables]


class HostedMesh(RealMesh):
    def __init__(self, *sites):
        self.update((site.name, site) for site in sites)
        self.exchange_cards()

    def ingest(self, baskets_by_site):
        for done in [in_background(self[name].ingest, own) for name, own in baskets_by_site.items()]:
            done.result()
