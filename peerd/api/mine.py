"""`peerd.mine`, and the pipeline that it shares with `peerd mine`: check, read, mine, write."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from peerd.api.inputs import read_sites
from peerd.api.keywords import take
from peerd.api.local_mining import mine_sites, pooled
from peerd.api.partitioning import Partitioning
from peerd.api.reporter import Reporter
from peerd.api.request import Request
from peerd.errors import InputError
from peerd.kernels.budget import current_budget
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
    if for_mesh := [name for name in ("home", "dataset", "without", "wait") if name in options]:
        raise InputError(f"{for_mesh[0]} is for a running mesh: use peerd.connect(home).mine(dataset, ...)")
    read_options, partitioning = take(ReadOptions, options), take(Partitioning, options)
    ray, memory = options.pop("ray", None), options.pop("memory", None)
    with within_memory(memory, whole_process=False):
        return mine_inputs(data, Request.of_call(options), read_options, partitioning, ray, reporter or Reporter())


def within_memory(size: object, whole_process: bool) -> AbstractContextManager[object]:
    """`mine_inputs` keeps within this size, if there is one."""
    if size is None:
        return nullcontext()
    from peerd.api.bounded_mining import bounded

    return bounded(size, whole_process)


def mine_inputs(
    data: Any,
    request: Request,
    read_options: ReadOptions,
    partitioning: Partitioning,
    ray: str | None,
    reporter: Reporter,
) -> Result:
    partitioning.check(request.query, read_options.site_column)
    request, sources = replace(request, read_options=read_options), sources_of(data)
    request.outputs.files.check_apart_from(*paths_of(sources.values()), read_options.products, read_options.aliases)
    if budget := current_budget():
        from peerd.api.bounded_mining import check_can_be_bounded, mine_bounded

        check_can_be_bounded(partitioning, ray)
        return mine_bounded(sources, request, read_options, budget, reporter)
    if ray is not None:
        from peerd.api.ray_mining import mine_with_ray

        given = sources if isinstance(data, Mapping) else paths_of(sources.values())
        return request.run(partial(mine_with_ray, ray, given, read_options, partitioning), reporter)
    with using_threads(request.threads):
        sites = partitioning.apply(read_sites(sources, read_options, reporter))
    return request.run(partial(mine_sites, sites), reporter, pooled(sites))
