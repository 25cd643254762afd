"""Hosts made of Linux namespaces. Each has its own network, with no route out, and its own processes."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from real_mesh import wait_until
from shipping import need, run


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
