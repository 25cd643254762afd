import json
import os
import shutil
import subprocess
import time
from contextlib import suppress

import brute
import pytest

import peerd
from peerd.api.query import build_query
from peerd.mesh.simulator import simulate

HOSTILE = ["<script>", "</script><script>window.broken = 1</script>", '<a href="#x">link</a><img src=x onerror=1>']
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    """Headless Chromium, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, program, profile):
        # Chromium reads commands on descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >&2 </dev/null', "sh", program, "--headless", "--no-sandbox"]
        command += ["--disable-gpu", "--remote-debugging-pipe", f"--user-data-dir={profile}", "--window-size=1400,900"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([*command, *QUIET, "about:blank"], bufsize=0, **pipes)
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 16)
            assert more, "Chromium has gone"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            pass
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        self.wait_for(f"location.href === '{path.as_uri()}' && document.readyState === 'complete'")

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, condition):
        give_up = time.monotonic() + 120
        while not self.value(f"Boolean({condition})"):
            assert time.monotonic() < give_up, f"never true: {condition}"
            with suppress(KeyError):
                self.value("new Promise((done) => setTimeout(done, 20))")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)")

    def click(self, selector):
        self.value(f"document.querySelector({selector!r}).click()")

    def search(self, text):
        self.value(f"search.value = {json.dumps(text)}; search.dispatchEvent(new Event('input'))")

    def problems(self):
        """Errors, blocked content, and anything fetched besides the page."""
        fetched = [each["request"]["url"] for each in self.seen("Network.requestWillBeSent")][1:]
        # Plotly 6.0 probes for WebP with an inline image.
        fetched = [url for url in fetched if not url.startswith("data:")]
        return [*self.seen("Runtime.exceptionThrown"), *self.seen("Log.entryAdded"), *fetched]

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self.process.stdout.close()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if not program:
        pytest.skip("Chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def dots(chart):
    return f"document.querySelectorAll('#{chart} .point').length"


def test_the_views_work_offline_and_names_stay_text(browser, tmp_path):
    sites = {
        HOSTILE[1]: [HOSTILE[:2]] * 30 + [["tea", "milk"]] * 20 + [["tea"]] * 10,
        HOSTILE[2]: [[HOSTILE[2], "jam"]] * 5 + [["tea", "milk"]] * 20,
    }
    sites = {name: brute.as_baskets(baskets) for name, baskets in sites.items()}
    result = peerd.Result.of_round(simulate(sites, build_query(min_count=2, by_site=True)).outcome, 0.5)
    result.write_report(tmp_path / "report.html")
    browser.open(tmp_path / "report.html")
    browser.wait_for(f"{dots('scatter')} === 6 && {dots('graph')} === 6")

    lifts = "#rules tbody td:nth-child(6)"
    assert browser.texts(lifts) == ["17.00", "17.00", "2.83", "2.83", "1.70", "1.70"]
    assert set(browser.texts("#rules .item")) == {*HOSTILE, "tea", "milk", "jam"}
    assert "<script>" in browser.texts("#graph .annotation-text")
    assert browser.texts("#round tbody td:first-child") == sorted(sites)
    assert browser.texts("#round tbody td:last-child") == [f"{site['bytes_sent']:,}" for site in result.stats["sites"]]

    browser.click("th[data-sort=lift] button")
    assert browser.texts(lifts)[0] == "1.70"
    browser.click("#rules tbody tr:nth-child(2)")
    assert browser.texts("#site-rule b") == ["tea → milk"]
    assert browser.texts("#site-rules td")[:5] == [HOSTILE[1], "20", "33.3%", "66.7%", "2.00"]
    browser.click("#flagged")
    assert set(browser.texts("#rules .caution")) == {f"rests on {site}" for site in sites}
    browser.search("JAM")
    assert browser.texts(lifts) == ["17.00", "17.00"]
    browser.wait_for(f"{dots('scatter')} === 2")
    browser.value("Plotly.Fx.hover('scatter', [{curveNumber: 0, pointNumber: 0}])")
    browser.wait_for("document.querySelector('.hovertext')?.textContent.includes('<a href=')")
    assert browser.value("document.querySelectorAll('a, img').length + ('broken' in window)") == 0
    browser.search("no such item")
    browser.wait_for(f"{dots('scatter')} === 0")
    assert browser.texts("#range") == ["No rule matches."]
    assert browser.problems() == []


def test_over_a_million_rules_make_a_small_page_that_says_so(browser, tmp_path):
    peerd.mine([[*"abcdefghijklm"], ["z"]], min_count=1, report=tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 7_000_000
    browser.open(tmp_path / "report.html")
    browser.wait_for(f"{dots('scatter')} === 5000")
    assert f"The top 5,000 of {3**13 - 2**14 + 1:,} rules, by lift" in browser.texts("#scope")[0]
    browser.click("#next")
    assert browser.texts("#range") == ["13–24 of 5,000"]
    assert browser.problems() == []


def test_a_report_with_no_rules_gives_advice(browser, tmp_path):
    peerd.mine([["a"], ["b"]], min_count=1, report=tmp_path / "report.html")
    browser.open(tmp_path / "report.html")
    assert "no two items are together" in browser.texts("main")[0]
    assert browser.problems() == []
