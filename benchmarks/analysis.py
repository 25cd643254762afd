"""Times what an analyst does with a result that has millions of rules.

python benchmarks/analysis.py
"""

import tempfile
import time
from pathlib import Path

from cells import DATA

import peerd

PLAIN = ["support", "confidence", "lift"]


def timed(title, work, repeats=2):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        made = work()
        seconds.append(time.perf_counter() - started)
        size = f"{len(made):,}" if made is not None else ""
        del made
    print(f"| {title} | {size} | {min(seconds):.3f} |", flush=True)


def main(path, count):
    result, later = peerd.mine(path, min_count=count), peerd.mine(path, min_count=count)
    sites = peerd.mine(path, min_count=count, sites=4, by_site=True)
    cart = result.names[:20]
    print(f"{result}\n\n| Work | Rows | Seconds |\n|---|--:|--:|")
    timed("support, confidence and lift", lambda: result.rules(measures=PLAIN))
    timed("all measures and p-values", result.rules)
    for options in {"min_lift": 100}, {"require": cart[0]}, {"non_redundant": True}, {"top": 100}, {"sort": "lift"}:
        timed(f"`{next(iter(options))}`", lambda options=options: result.rules(measures=PLAIN, **options))
    timed("figures at 4 sites", lambda: sites.rules(measures=PLAIN))
    timed("`top=100` with no threshold, from the file", lambda: peerd.mine(path, top=100).rules())
    timed("`recommend`, the first call", lambda: result.recommend(cart), repeats=1)
    timed("`recommend`, later calls", lambda: result.recommend(cart))
    timed("`diff` of two equal results", lambda: result.diff(later))
    with tempfile.TemporaryDirectory() as folder:
        timed("the report", lambda: result.write_report(Path(folder) / "report.html"))


if __name__ == "__main__":
    main(DATA / "T10I4D100K.dat", 20)
