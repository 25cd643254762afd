"""Containers on the real engine, on networks of the test's own that lead nowhere else."""

import secrets
from contextlib import ExitStack

from shipping import LEAST, itemsets_in, run

# Docker would pass a name that it does not know, such as a stopped site's, on to the machine's own resolver.
NO_OUTSIDE_DNS = "127.0.0.1"


def unique_name():
    return f"peerd-test-{secrets.token_hex(4)}"


def inside(container, *command, **options):
    return run("docker", "exec", "--interactive", container, *command, **options)


def wait_until_serving(*containers):
    for container in containers:
        inside(container, "peerd", "health", "--wait", 120)


def mine_in(container, *arguments):
    """{frozenset of names: count}"""
    inside(container, "peerd", "mine", "--min-count", LEAST, "--itemsets", "/tmp/found.jsonl", *arguments)
    return itemsets_in(inside(container, "cat", "/tmp/found.jsonl").stdout)


class Network(ExitStack):
    """An internal network. Leaving removes it, with the containers and volumes made through it."""

    def __enter__(self):
        self.name = unique_name()
        run("docker", "network", "create", "--internal", self.name)
        self.callback(run, "docker", "network", "rm", self.name)
        return self

    def volume(self):
        name = run("docker", "volume", "create", unique_name()).stdout.strip()
        self.callback(run, "docker", "volume", "rm", name)
        return name

    def start(self, host_name, *arguments):
        """Takes the arguments of `docker run`, and returns the container's name."""
        name = unique_name()
        self.callback(run, "docker", "rm", "--force", "--volumes", name, check=False)
        place = "--network", self.name, "--network-alias", host_name, "--dns", NO_OUTSIDE_DNS
        run("docker", "run", "--detach", "--name", name, *place, *arguments)
        return name
