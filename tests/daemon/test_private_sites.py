"""Three sites made with `init --private`, used through the command line alone."""

import json
import subprocess
from datetime import date, timedelta

import brute
import pytest
from meshes import pooled
from real_mesh import PEERD, SLOW_MACHINE_SECONDS, free_port, peerd, shops

LISTS = {name: shops([name], size, seed=size)[name] for name, size in {"east": 211, "north": 157, "west": 333}.items()}
FIRST_DAY = date(2024, 1, 1)


def day(number):
    return str(FIRST_DAY + timedelta(number))


class Sites:
    def __init__(self, folder):
        self.folder = folder

    def run(self, name, command, *arguments, status=0):
        done = peerd(command, "--home", self.folder / name, *arguments)
        assert done.returncode == status, done.stderr
        return done

    def ingest(self, name, baskets, *arguments):
        """A basket a day."""
        rows = [f"{number},{item},{day(number)}\n" for number, basket in enumerate(baskets) for item in basket]
        path = self.folder / "sales.csv"
        path.write_text("id,item,day\n" + "".join(rows))
        self.run(name, "ingest", path, "--basket-column=id", "--item-column=item", "--time-column=day", *arguments)

    def refusal(self, *arguments, status=1):
        done = self.run("east", "mine", "--protocol=private", "--min-support=10%", *arguments, status=status)
        return " ".join(done.stderr.split())


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    sites, daemons = Sites(tmp_path_factory.mktemp("private")), []
    for name in LISTS:
        sites.run(name, "init", "--private", "--name", name, "--address", f"127.0.0.1:{free_port()}")
    try:
        for name in LISTS:
            sites.run(name, "trust", *sites.folder.glob("*/card.toml"))
            daemons.append(
                subprocess.Popen([*PEERD, "serve", "--home", sites.folder / name], stderr=subprocess.DEVNULL)
            )
        for name, baskets in LISTS.items():
            sites.run(name, "health", "--wait", SLOW_MACHINE_SECONDS)
            sites.ingest(name, baskets)
        yield sites
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()


def test_every_site_gets_the_pooled_answer_and_no_figure_of_another(sites, tmp_path):
    itemsets, stats = tmp_path / "itemsets.jsonl", tmp_path / "stats.json"
    outputs = ["--itemsets", itemsets, "--stats", stats]
    for name, command in [("north", ["mine", "--protocol=private", "--min-count=30"]), ("west", ["results"])]:
        sites.run(name, *command, *outputs)
        rows = map(json.loads, itemsets.read_text().splitlines())
        assert {frozenset(row["items"]): row["count"] for row in rows} == brute.itemsets(pooled(LISTS), 30)
        figures = json.loads(stats.read_text())
        assert figures["baskets"] == 701
        assert [(site["baskets"], site["snapshot"]) for site in figures["sites"]] == [(None, None)] * 3
        own = next(site for site in figures["sites"] if site["name"] == name)
        audited = json.loads(sites.run(name, "audit", "--json").stdout)
        (sent,) = [entry["sent"] for entry in audited if entry["round"] == figures["round"]]
        assert sum(row["bytes"] for row in sent) == own["bytes_sent"]
    status = json.loads(sites.run("north", "status", "--json").stdout)
    assert [site["datasets"][0]["baskets"] for site in status["sites"]] == [None, 157, None]


def test_questions_that_would_show_a_sites_own_counts_are_refused(sites):
    assert "does not allow the protocol lean" in sites.refusal("--protocol=lean")
    assert "--by-site" in sites.refusal("--by-site", status=2)
    assert "leaves a member out" in sites.refusal("--without=west")
    # North's last basket is of day 156.
    none, few = (sites.refusal("--since", day(first), "--allow-behind") for first in (180, 153))
    assert "at site north" in none
    assert "policy.least_change" in none
    assert none == few


def test_two_sites_with_baskets_are_too_few(sites):
    for name, baskets in {**LISTS, "north": []}.items():
        sites.ingest(name, baskets, "--dataset=two")
    refusal = sites.refusal("--dataset=two", status=2)
    assert "three sites with baskets" in refusal
    assert "north" not in refusal


def test_rounds_that_differ_by_a_handful_of_baskets_are_refused(sites):
    sites.run("east", "mine", "--protocol=private", "--min-support=10%")
    assert "policy.least_change" in sites.refusal("--until", day(332))
    assert "policy.least_change" in sites.refusal("--since", day(20), "--until", day(21))
    # This one has told its number of baskets by the time that its threshold is refused.
    assert "policy.least_threshold" in sites.refusal("--until", day(100), "--min-support=0.1%")
    assert "policy.least_change" in sites.refusal("--until", day(101))
