"""`peerd.mine`: from files, lists or frames to a result, with nothing to set up."""

from functools import partial
from typing import TYPE_CHECKING, Any

from peerd.api.local_mining import Partitioning, mine_sites, pooled
from peerd.api.query import Request, take
from peerd.kernels.parallel import using_threads
from peerd.readers.items.spelling import spelling_warnings
from peerd.readers.options import ReadOptions
from peerd.readers.read import Reading, read, sites_of, sources_of
from peerd.results.result import Result
from peerd.results.warning import warn

if TYPE_CHECKING:
    from peerd.mesh.ray_site import Account


def mine(data: Any, **options: Any) -> Result:
    """Finds the frequent itemsets of `data`.

    `data` is a path, a list of baskets, a pandas, Polars or Arrow table, or a SciPy matrix. A list or dict of paths
    or tables makes a site of each. The options are those of `peerd mine`, and one of `min_support`, `min_count` and
    `top` is needed:

        result = peerd.mine("baskets.csv", min_support="1%", target="closed")
        result.itemsets
        result.rules(min_confidence=0.6)
    """
    read_options, partitioning = take(ReadOptions, options), take(Partitioning, options)
    ray = options.pop("ray", None)
    request = Request.read(options)
    partitioning.check(request.query, read_options.site_column)
    sources = sources_of(data)
    request.files.check_apart_from(*sources.values(), read_options.products, read_options.aliases)

    if ray is not None:
        from peerd.api.ray_mining import mine_with_ray

        ask = partial(mine_with_ray, ray, sources, read_options, partitioning)
        return request.fulfil(partial(ask, on_account=_warn_of), partial(ask, on_account=lambda _: None))

    with using_threads(request.threads):
        readings = {name: read(source, read_options) for name, source in sources.items()}
        for reading in readings.values():
            _warn_of(reading)
        sites = sites_of(readings)
        for warning in spelling_warnings(sites):
            warn(warning)
        return request.fulfil(partial(mine_sites, partitioning.apply(sites)), pooled(sites))


def _warn_of(reading: "Reading | Account") -> None:
    for warning in reading.warnings:
        warn(f"{reading.source}: {warning}")
