"""Checks the public data sets' reference answers on real daemons.

python benchmarks/reference.py --protocol darci --sites 3 8 --under 300000 [PART OF A ROW'S NAME ...]
"""

import argparse
import itertools
import sys
import time
from pathlib import Path

from cells import DATA

import peerd

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from answers import expected_rows, expected_totals, totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*")
    parser.add_argument("--protocol", default="lean")
    parser.add_argument("--sites", type=int, nargs="+", default=[4])
    parser.add_argument("--split", nargs="+", default=["stratified", "contiguous"])
    parser.add_argument("--under", type=int, default=sys.maxsize, help="only rows with fewer itemsets or rules")
    options = parser.parse_args()

    wrong = 0
    rows = [*expected_rows(DATA), *expected_rows(DATA, "expected_rules.tsv")]
    for row, sites, split in itertools.product(rows, options.sites, options.split):
        name = f"{row['file']} {row['min_count']} {row.get('target', 'rules')}"
        if row.get("itemsets", 0) >= options.under or not any(part in name for part in options.rows or [""]):
            continue
        started = time.perf_counter()
        try:
            question = {"min_count": row["min_count"], "target": row.get("target", "all"), "protocol": options.protocol}
            result = peerd.mine(DATA / row["file"], sites=sites, split=split, **question)
        except peerd.LimitError as error:
            verdict = f"past a limit: {error}"
        else:
            if "rules" in row:
                right = len(result.rules(row["min_confidence"])) == row["rules"]
            else:
                right = totals(result) == expected_totals(row)
            verdict = "right" if right else "WRONG"
            wrong += not right
        print(f"{name}, {sites} sites, {split}: {verdict} ({time.perf_counter() - started:.1f} s)", flush=True)
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
