"""`peerd.mine`: from files, lists or frames to a result, with nothing to set up."""

import warnings
from typing import Any

from peerd.api.query import Request, take
from peerd.api.sites import Dealing, mine_sites
from peerd.mining.baskets import Baskets
from peerd.readers.options import ReadOptions
from peerd.readers.read import read, sources_of
from peerd.results.result import Result


def mine(data: Any, **options: Any) -> Result:
    """Finds the frequent itemsets of `data`.

    `data` is a path, a list of baskets, a pandas, Polars or Arrow table, or a SciPy matrix. A list or dict of paths
    or tables makes a site of each. The options are those of `peerd mine`, and one of `min_support` and `min_count`
    is needed:

        result = peerd.mine("baskets.csv", min_support="1%", target="closed")
        result.itemsets
        result.rules(min_confidence=0.6)
    """
    read_options, dealing = take(ReadOptions, options), take(Dealing, options)
    request = Request.read(options)
    dealing.check(request.query, read_options.site_column)
    sources = sources_of(data)
    for source in sources.values():
        request.files.check_apart_from(source)

    def read_sites() -> dict[str, Baskets]:
        readings = {name: read(source, read_options) for name, source in sources.items()}
        for reading in readings.values():
            for warning in reading.warnings:
                warnings.warn(f"{reading.source}: {warning}", stacklevel=5)
        return {name: reading.baskets for name, reading in readings.items()}

    return request.fulfil(lambda query: mine_sites(dealing.apply(read_sites()), query))
