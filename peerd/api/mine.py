"""`peerd.mine`, and the pipeline that it shares with `peerd mine`: check, read, mine, write."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from peerd.api.inputs import read_sites
from peerd.api.keywords import take
from peerd.api.local_mining import mine_sites, pooled
from peerd.api.partitioning import Partitioning
from peerd.api.reporter import Reporter
from peerd.api.request import Request
from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.readers.options import INGEST_FIELDS, ReadOptions
from peerd.readers.sources import paths_of, sources_of
from peerd.results.result import Result


def mine(data: Any, *, reporter: Reporter | None = None, **options: Any) -> Result:
    """Finds the frequent itemsets of `data`.

    `data` is a path, a list of baskets, a pandas, Polars or Arrow table, or a SciPy matrix. A list or dict of paths
    or tables makes a site of each. The options are those of `peerd mine`, and one of `min_support`, `min_count` and
    `top` is needed:

        result = peerd.mine("baskets.csv", min_support="1%", target="closed")
        result.itemsets
        result.rules(min_confidence=0.6)

    `reporter` gets what the command prints on standard error, such as each input's summary.
    """
    if stored := [name for name in INGEST_FIELDS if name in options]:
        raise InputError(f"{stored[0]} is for `peerd ingest`. To select rows of a file, pass where.")
    read_options, partitioning = take(ReadOptions, options), take(Partitioning, options)
    ray = options.pop("ray", None)
    return mine_inputs(data, Request.of_call(options), read_options, partitioning, ray, reporter or Reporter())


def mine_inputs(
    data: Any,
    request: Request,
    read_options: ReadOptions,
    partitioning: Partitioning,
    ray: str | None,
    reporter: Reporter,
) -> Result:
    partitioning.check(request.query, read_options.site_column)
    sources = sources_of(data)
    request.outputs.files.check_apart_from(*paths_of(sources.values()), read_options.products, read_options.aliases)
    if ray is not None:
        from peerd.api.ray_mining import mine_with_ray

        given = sources if isinstance(data, Mapping) else paths_of(sources.values())
        return request.run(partial(mine_with_ray, ray, given, read_options, partitioning), reporter)
    with using_threads(request.threads):
        sites = partitioning.apply(read_sites(sources, read_options, reporter))
    return request.run(partial(mine_sites, sites), reporter, pooled(sites))
