"""Mines files on a Ray cluster. The nodes read them, so no basket comes to this process."""

import time
from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from peerd.api.local_mining import MAX_DAEMONS
from peerd.api.partitioning import Partitioning
from peerd.api.reporter import Reporter
from peerd.errors import InputError
from peerd.mesh.partition import site_names
from peerd.mining.query import Query
from peerd.readers.options import ReadOptions
from peerd.readers.sources import describe, is_path, is_url
from peerd.readers.streams import STANDARD_INPUT
from peerd.readers.summary import ReadSummary
from peerd.results.result import Result


def mine_with_ray(
    address: str,
    sources: Mapping[str, Any],
    options: ReadOptions,
    partitioning: Partitioning,
    query: Query,
    reporter: Reporter,
) -> Result:
    if options.site_column is not None or partitioning.split is not None:
        raise InputError("with --ray a site holds whole files, so --site-column and --split do not apply")
    if partitioning.sites is not None and partitioning.sites > len(sources):
        raise InputError(
            f"with --ray each site needs a file: cut the data into {partitioning.sites} with `peerd partition`"
        )
    paths = {name: _path_for_nodes(source) for name, source in sources.items()}
    options = replace(options, products=_table_for_nodes(options.products), aliases=_table_for_nodes(options.aliases))
    if not find_spec("ray"):
        raise InputError("--ray needs an extra: pip install 'peerd[ray]'")
    from peerd.mesh.ray_cluster import joined, mine_on_ray

    labels: dict[str, str] = {}

    def on_read(summary: ReadSummary) -> None:
        labels.update(summary.labels)
        reporter.read(summary)

    with joined(address) as nodes:
        started = time.perf_counter()
        sites = partitioning.sites or (len(paths) if len(paths) <= MAX_DAEMONS else min(len(paths), max(nodes, 3)))
        outcome = mine_on_ray(_files_by_site(paths, sites), options, query, on_read, reporter.on_level)
        return Result.of_round(outcome, time.perf_counter() - started, labels)


def _is_file(source: object) -> bool:
    return is_path(source) and not is_url(source) and source != STANDARD_INPUT


def _path_for_nodes(source: Any) -> str:
    if not _is_file(source):
        raise InputError(f"with --ray the nodes read the input, so it must be files, not {describe(source)}")
    return str(Path(source).expanduser().absolute())


def _table_for_nodes(table: Any) -> Any:
    return _path_for_nodes(table) if _is_file(table) else table


def _files_by_site(paths: Mapping[str, str], sites: int) -> dict[str, list[str]]:
    if sites == len(paths):
        return {name: [path] for name, path in paths.items()}
    files = list(paths.values())
    return {name: files[site::sites] for site, name in enumerate(site_names(sites))}
