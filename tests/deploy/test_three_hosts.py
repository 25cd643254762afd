"""Follows docs/three-hosts.md word for word, on three containers that share only a network."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from containers import Network, inside
from shipping import SHOPS, TOP, itemsets_in, right_itemsets

pytestmark = pytest.mark.timeout(1200)
STEP = re.compile(r"<!-- not run: on (each|any one) host -->\n```bash\n(.*?)```", re.DOTALL)


def as_typed_at(site, commands):
    """The guide is written for north. Another site swaps that name for its own."""
    return re.sub(f"north|{site}", lambda name: site if name[0] == "north" else "north", commands)


def test_a_new_operator_can_follow_the_guide(image):
    steps = STEP.findall((TOP / "docs" / "three-hosts.md").read_text())
    exports = "".join(line for _, commands in steps for line in commands.splitlines(True) if line.startswith("export "))
    bare = "--entrypoint=sleep", "--no-healthcheck", "--env=PEERD_HOME=", "--env=HOME=/tmp", "--workdir=/tmp"
    with Network() as network, ThreadPoolExecutor() as operators:
        hosts = {site: network.start(f"{site}.example.org", *bare, image, "1200") for site in SHOPS}
        for site, path in SHOPS.items():
            inside(hosts[site], "tee", path.name, input=path.read_text())

        def follow(site, commands):
            # The daemon would keep `docker exec` waiting, if it had that for its output.
            script = f"{{ {exports}{as_typed_at(site, commands)}}} > said; cat said"
            return inside(hosts[site], "bash", "-ec", script).stdout

        for who, commands in steps:
            sites = list(SHOPS) if who == "each" else ["west"]
            said = list(operators.map(follow, sites, [commands] * len(sites)))
            if "north.toml" in commands:
                cards = {site: inside(hosts[site], "cat", f"{site}.toml").stdout for site in SHOPS}
                for site in SHOPS:
                    for other in SHOPS.keys() - {site}:
                        inside(hosts[site], "tee", f"{other}.toml", input=cards[other])
            if "peerd mine" in commands:
                assert "charcoal" in said[0]
        for host in hosts.values():
            assert itemsets_in(inside(host, "cat", "itemsets.jsonl").stdout) == right_itemsets(least=81)
