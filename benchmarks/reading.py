"""Times a sales CSV to rules, against pandas with mlxtend and with pyfim, then each reader on a large input.

python benchmarks/reading.py [--runs 3] [export] [baskets] [objects] [tables] [options] [wide] [slow]

Inputs are made once, and cached in build/reading.
"""

import argparse
import compileall
import gc
import gzip
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from cells import DATA
from scipy.sparse import csr_matrix
from tables import print_table

import peerd
from peerd.readers.options import ReadOptions
from peerd.readers.quest import Quest
from peerd.readers.read import read

CACHE = Path(__file__).resolve().parents[1] / "build" / "reading"
LONG = {"basket_column": "InvoiceNo", "item_column": "StockCode"}
MIN_COUNT = 259

# The rivals read only the two columns, with pandas' quickest engine, and group without a Python loop over rows.
_LOAD = """
import gc, sys
gc.disable()
import numpy as np, pandas as pd
sales = pd.read_csv(sys.argv[1], usecols=["InvoiceNo", "StockCode"], dtype=str, engine="pyarrow")
invoices, _ = pd.factorize(sales["InvoiceNo"])
items, names = pd.factorize(sales["StockCode"])
min_count, total = int(sys.argv[3]), invoices.max() + 1
"""
RIVALS = {
    "pandas + pyfim": _LOAD
    + """
import fim
ordered = names.to_numpy(object)[items[np.argsort(invoices, kind="stable")]]
baskets = [basket.tolist() for basket in np.split(ordered, np.cumsum(np.bincount(invoices))[:-1])]
rules = fim.fpgrowth(baskets, "r", supp=-min_count, conf=50, zmin=2, report="acl", mode="o")
pd.DataFrame(rules).to_csv(sys.argv[2], index=False)
""",
    "pandas + mlxtend": _LOAD
    + """
from mlxtend.frequent_patterns import association_rules, fpgrowth
one_hot = np.zeros((total, len(names)), bool)
one_hot[invoices, items] = True
itemsets = fpgrowth(pd.DataFrame(one_hot, columns=names), (min_count - 0.5) / total, use_colnames=True)
rules = association_rules(itemsets, total, min_threshold=0.5 - 1e-9)
rules[rules["consequents"].map(len) == 1].to_csv(sys.argv[2], index=False)
""",
}


def median_seconds(call, runs):
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def cached(name, write):
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        write(draft := CACHE / f"draft-{name}")
        draft.replace(path)
    return path


def retail_csv(data):
    return cached(
        "retail.csv", lambda path: path.write_bytes(gzip.decompress((data / "OnlineRetail.csv.gz").read_bytes()))
    )


def retail_frame(data):
    return pd.read_csv(retail_csv(data), dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"])


def generated(name, file, *flags):
    command = [sys.executable, "-m", "peerd", "generate", name, *flags, "--out"]
    return cached(file, lambda path: subprocess.run([*command, path], check=True, capture_output=True))


def export(data, runs):
    # pip compiles an installed package, the rivals included, but not a checkout.
    compileall.compile_dir(Path(peerd.__file__).parent, quiet=1)
    source, out = retail_csv(data), CACHE / "rules.csv"
    flags = f"--basket-column InvoiceNo --item-column StockCode --min-count {MIN_COUNT} --max-consequent 1".split()
    commands = {"peerd mine": ["-m", "peerd", "mine", source, *flags, "--rules", out]}
    commands |= {name: ["-c", script, source, out, str(MIN_COUNT)] for name, script in RIVALS.items()}
    seconds, rules = {name: [] for name in commands}, set()
    for _ in range(runs):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, *command], check=True, capture_output=True)
            seconds[name].append(time.perf_counter() - start)
            rules.add(len(pd.read_csv(out)))
    if len(rules) > 1:
        sys.exit(f"the numbers of rules differ: {rules}")
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    rows = [[name, f"{median:.2f}", f"{median / medians['peerd mine']:.1f}"] for name, median in medians.items()]
    print_table(f"Online Retail, CSV to {rules.pop():,} rules, whole process", ["Program", "Seconds", "Ratio"], rows)


def baskets(data):
    dat = generated("T20I6D1M", "T20.dat")
    commas = cached("T20.csv", lambda path: path.write_bytes(dat.read_bytes().replace(b" ", b",")))
    yield "`.dat`", dat, {}
    yield "ragged CSV", commas, {}
    yield "Parquet list column", generated("T20I6D1M", "T20.parquet"), {}
    yield "`.dat`, 10 million baskets", generated("T10I4D10M", "T10.dat"), {}
    numbers = np.random.default_rng(0).integers(1_000_000, size=(1_000_000, 10))
    many_names = cached(
        "names.dat", lambda path: pl.DataFrame(numbers).write_csv(path, include_header=False, separator=" ")
    )
    yield "`.dat`, a million names", many_names, {}


def objects(data):
    with generated("T20I6D1M", "T20.dat").open() as file:
        lists = [line.split() for line in file]
    yield "lists of `str`", lists, {}
    lists = [list(map(int, basket)) for basket in lists]
    yield "lists of `int`", lists, {}
    rows = Quest.named("T20I6D1M").baskets().rows
    matrix = csr_matrix((np.ones(len(rows.values), bool), rows.values.astype(np.int32), rows.offsets))
    yield "SciPy CSR", matrix, {}
    dense = matrix[:200_000].toarray()
    yield "NumPy, 1,000 columns", dense, {}
    yield "pandas one-hot, 1,000 columns", pd.DataFrame(dense), {}
    yield "pandas sparse, 1,000 columns", pd.DataFrame.sparse.from_spmatrix(matrix), {}


def tables(data):
    frame = retail_frame(data)
    yield "CSV", retail_csv(data), LONG
    yield "CSV, gzip", data / "OnlineRetail.csv.gz", LONG
    yield "Parquet", cached("retail.parquet", frame.to_parquet), LONG
    yield "pandas", frame, LONG
    yield "Polars", pl.from_pandas(frame), LONG
    yield "JSON Lines", cached("retail.jsonl", pl.from_pandas(frame).write_ndjson), LONG


def slow(data):
    def write_database(path):
        with closing(sqlite3.connect(path)) as database:
            retail_frame(data).to_sql("sales", database, index=False, if_exists="replace")

    yield "SQLite", cached("retail.db", write_database), {**LONG, "sql": "SELECT InvoiceNo, StockCode FROM sales"}
    yield (
        "Excel, 100,000 rows",
        cached("retail.xlsx", lambda p: retail_frame(data)[:100_000].to_excel(p, index=False)),
        LONG,
    )
    if address := os.environ.get("PEERD_BENCHMARK_POSTGRES"):
        query = "SELECT n / 20 AS InvoiceNo, (n % 4001)::text AS StockCode FROM generate_series(1, 541909) n"
        yield "PostgreSQL", address, {**LONG, "sql": query}


def options(data):
    def write_american(path):
        pl.from_pandas(retail_frame(data)).write_csv(path, datetime_format="%-m/%-d/%Y %-H:%M")

    source, times = retail_csv(data), {**LONG, "time_column": "InvoiceDate"}
    yield "`--site-column`", source, {**LONG, "site_column": "Country"}
    yield "`--label-column`", source, {**LONG, "label_column": "Description"}
    yield "`--quantity-column`", source, {**LONG, "quantity_column": "Quantity"}
    yield "`--time-column`, ISO", source, times
    yield "`--time-column`, 12/1/2010 8:26", cached("american.csv", write_american), times
    yield "`--where`", source, {**LONG, "where": "UnitPrice > 1 AND Country <> 'France'"}
    yield "`--aliases`", source, {**LONG, "aliases": {"85123a": "85123A"}}
    journey, columns = (
        data / "completejourney_transactions.parquet",
        {"basket_column": "basket_id", "item_column": "product_id"},
    )
    yield "Complete Journey, Parquet", journey, columns
    yield (
        "the same with `--roll-up`",
        journey,
        {**columns, "products": data / "completejourney_products.parquet", "roll_up": "product_category"},
    )


def wide(data):
    random = np.random.default_rng(0)
    flags = pl.DataFrame((random.random((100_000, 300)) < 0.05).astype(np.int8))
    yield "wide CSV, 300 columns", cached("wide.csv", flags.write_csv), {}
    yield "wide Parquet, 300 columns", cached("wide.parquet", flags.write_parquet), {}
    values = pl.DataFrame(random.integers(20, size=(500_000, 20)))
    yield "table CSV, 20 columns", cached("table.csv", values.write_csv), {"layout": "table"}


def time_readers(group, data, runs):
    rows = []
    for name, source, settings in group(data):
        found = read(source, ReadOptions(**settings)).baskets
        seconds = median_seconds(lambda source=source, settings=settings: read(source, ReadOptions(**settings)), runs)
        rows.append([name, len(found), len(found.rows.values), 1000 * seconds])
    print_table(group.__name__, ["Input", "Baskets", "Items in them", "ms"], rows)


def main():
    groups = {group.__name__: group for group in (baskets, objects, tables, slow, options, wide)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["export", *groups])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    if not set(arguments.parts) <= {"export", *groups}:
        parser.error("name only parts from the list above")
    gc.disable()
    for part in arguments.parts:
        if part == "export":
            export(DATA, arguments.runs)
        else:
            time_readers(groups[part], DATA, arguments.runs)


if __name__ == "__main__":
    main()
