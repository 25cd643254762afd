"""Mines files on a Ray cluster. The nodes read them, so no basket comes to this process."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from math import ceil
from typing import Any

from peerd.api.local_mining import MAX_DAEMONS
from peerd.api.partitioning import Partitioning
from peerd.api.reporter import Reporter
from peerd.errors import InputError
from peerd.files import expand_home
from peerd.mesh.partition import site_names
from peerd.mining.query import Query
from peerd.readers.options import ReadOptions
from peerd.readers.part_files import PartFiles, has_data_suffix, list_parts
from peerd.readers.pieces import check_whole_baskets
from peerd.readers.sources import as_parts, describe, is_file_name, sources_of
from peerd.readers.summary import ReadSummary
from peerd.results.result import Result


def mine_with_ray(
    address: str,
    given: Mapping[str, Any] | Sequence[Any],
    options: ReadOptions,
    partitioning: Partitioning,
    query: Query,
    reporter: Reporter,
) -> Result:
    if options.site_column is not None or partitioning.split is not None:
        raise InputError("with --ray a site holds whole files, so --site-column and --split do not apply")
    paths: Any = (
        {name: _path_for_nodes(source) for name, source in given.items()}
        if isinstance(given, Mapping)
        else list(map(_path_for_nodes, given))
    )
    if all(isinstance(source, str) and has_data_suffix(source) for source in sources_of(paths).values()):
        _check_enough(len(paths), partitioning.sites)
    options = replace(options, products=_table_for_nodes(options.products), aliases=_table_for_nodes(options.aliases))
    if not find_spec("ray"):
        raise InputError("--ray needs an extra: pip install 'peerd[ray]'")
    from peerd.mesh.ray_cluster import joined, mine_on_ray, on_a_node

    labels: dict[str, str] = {}

    def on_read(summary: ReadSummary) -> None:
        labels.update(summary.labels)
        reporter.read(summary)

    with joined(address) as nodes:
        started = time.perf_counter()
        inputs = on_a_node(_inputs_by_site, paths, options, partitioning.sites, nodes)
        outcome = mine_on_ray(inputs, options, query, on_read, reporter.on_level)
        return Result.of_round(outcome, time.perf_counter() - started, labels)


def _path_for_nodes(source: Any) -> str:
    if not is_file_name(source):
        raise InputError(f"with --ray the nodes read the input, so it must be files, not {describe(source)}")
    return str(expand_home(source).absolute())


def _table_for_nodes(table: Any) -> Any:
    return _path_for_nodes(table) if is_file_name(table) else table


def _check_enough(inputs: int, sites: int | None) -> None:
    if sites is not None and sites > inputs:
        raise InputError(f"with --ray each site needs a file: cut the data into {sites} with `peerd partition`")


def _inputs_by_site(paths: Any, options: ReadOptions, sites: int | None, nodes: int) -> dict[str, list[Any]]:
    """Runs on a node, which sees the files. A table of part files is read in shares, each of whole baskets."""
    sources = sources_of(paths)
    check_whole_baskets(sources.values(), options)
    tables = {name: parts for name, source in sources.items() if (parts := as_parts(source))}
    files = {name: _count_parts(tables[name]) if name in tables else 1 for name in sources}
    total = sum(files.values())
    # Each share of a table with basket ids reads all of its parts, so more shares than nodes would only add work.
    is_read_in_full = bool(tables and options.basket_columns)
    spread = total if total <= MAX_DAEMONS and not is_read_in_full else min(total, max(nodes, 3))
    sites = sites or max(spread, len(sources) if len(sources) <= MAX_DAEMONS else 0)
    inputs: dict[str, Any] = {}
    for name, source in sources.items():
        most = sites if options.basket_columns else files[name]
        if name not in tables or (shares := min(most, ceil(sites * files[name] / total))) == 1:
            inputs[name] = source
        else:
            for share, suffix in enumerate(site_names(shares)):
                inputs[f"{name}/{suffix}"] = replace(tables[name], share=share, shares=shares)
    _check_enough(len(inputs), sites)
    if sites == len(inputs) == len(sources):
        return {name: [source] for name, source in sources.items()}
    return {name: list(inputs.values())[site::sites] for site, name in enumerate(site_names(sites))}


def _count_parts(table: PartFiles) -> int:
    try:
        return len(list_parts(table))
    except InputError as error:
        raise InputError(f"{describe(table)}: {error}") from None
