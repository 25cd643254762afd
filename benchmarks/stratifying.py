"""Shows what WBDM's stratified split does to skewed data: skew, balance, counting time and traffic.

python benchmarks/stratifying.py
"""

import time
from functools import partial
from statistics import mean

from cells import DATA
from tables import print_table

from peerd.api.compare import compare, per_site
from peerd.kernels.parallel import using_threads
from peerd.mesh.partition import deal
from peerd.mesh.simulator import simulate
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.readers.options import ReadOptions
from peerd.readers.read import read

PROTOCOLS = ("fdm", "darci", "ddm", "fpm", "cd")
REPEATS = 5


class TimedCounter(Counter):
    """Adds up the CPU time that its site spends counting candidates."""

    seconds = 0.0

    def ranked(self, names, min_count=None):
        view = super().ranked(names, min_count)

        def timed(count, itemsets):
            started = time.thread_time()
            counts = count(itemsets)
            self.seconds += time.thread_time() - started
            return counts

        view.count = partial(timed, view.count)
        return view


def counting_times(sites, threshold):
    """Each site's lowest milliseconds over a few rounds of fdm, on one thread."""
    rounds = [{name: TimedCounter(baskets) for name, baskets in sites.items()} for _ in range(REPEATS)]
    with using_threads(1):
        for counters in rounds:
            simulate(counters, Query(threshold, protocol="fdm"))
    return [1000 * min(counters[name].seconds for counters in rounds) for name in sites]


def splits():
    for name, support in (("mushroom", "20%"), ("connect", "90%")):
        baskets = read(DATA / f"{name}.dat").baskets
        yield name, support, "file order", deal(baskets, 8, "contiguous")
        yield name, support, "stratified", deal(baskets, 8)
    options = ReadOptions(basket_column="InvoiceNo", item_column="StockCode", site_column="Country")
    countries = read(DATA / "OnlineRetail.csv.gz", options).by_site()
    yield "Online Retail", "1%", "by country", countries
    yield "Online Retail", "1%", "stratified", deal(Baskets.concatenate(list(countries.values())), len(countries))


def main():
    evenness, traffic = [], []
    for name, support, split, sites in splits():
        threshold = Threshold.read(support, None)
        found, times = compare(sites, Query(threshold), PROTOCOLS), counting_times(sites, threshold)
        spread = f"{found.spread.skew:.3f}", f"{found.spread.balance:.3f}"
        evenness.append([name, support, len(sites), split, *spread, f"{max(times):.1f}", f"{mean(times):.1f}"])
        sizes = {run["protocol"]: f"{per_site(run, 'bytes_sent') / 1000:,.1f}" for run in found.stats}
        traffic.append([name, split, *(sizes.get(protocol, "limit") for protocol in PROTOCOLS)])
    header = ["Data", "Support", "Sites", "Split", "Skew", "Balance", "Slowest site, ms", "Mean site, ms"]
    print_table("Evenness and counting time", header, evenness)
    print_table("Kilobytes sent per site", ["Data", "Split", *PROTOCOLS], traffic)


if __name__ == "__main__":
    main()
