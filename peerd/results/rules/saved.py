"""Reads back the rules that `--rules` saved, for a diff."""

from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from peerd.errors import InputError
from peerd.mining.rows import Rows, offsets_of
from peerd.mining.rule_set import RuleSet
from peerd.results.rules.diff import COMPARED, ComparedRules

_SIDES = ("antecedents", "consequents")
_TYPES = {**dict.fromkeys(_SIDES, "VARCHAR[]"), "count": "UINTEGER", **dict.fromkeys(COMPARED, "DOUBLE")}
_READERS = {
    ".csv": "read_csv(?, header = true, all_varchar = true, delim = ',', quote = '\"', escape = '\"')",
    ".jsonl": f"read_json(?, format = 'newline_delimited', columns = {_TYPES})",
}


def read_rules(path: Path) -> ComparedRules:
    if path.suffix.lower() not in (*_READERS, ".parquet"):
        raise InputError(f"cannot compare {path}: save the rules as .csv, .jsonl or .parquet")
    if not path.is_file():
        raise InputError(f"there is no file {path}. To compare rounds, name the site's folder with --home.")
    try:
        table = _table(path)
        lists = pa.concat_arrays([table[side].combine_chunks() for side in _SIDES])
        items = pc.dictionary_encode(lists.flatten())
        whole = not items.null_count and not any(column.null_count for column in table.columns)
    except (duckdb.Error, pa.ArrowException, KeyError):
        whole = False
    if not whole:
        raise InputError(f"{path} is not a file of rules as --rules saves them, with {', '.join(_TYPES)}")
    both = Rows(offsets_of(pc.list_value_length(lists).to_numpy()), items.indices.to_numpy().astype(np.uint32))
    counts = np.tile(table["count"].to_numpy().astype(np.uint32), (3, 1))
    rules = RuleSet(both.slice(0, len(table)), both.slice(len(table), len(both)), counts)
    return ComparedRules(
        rules, items.dictionary.to_pylist(), np.array([table[name].to_numpy() for name in COMPARED], float)
    )


def _table(path: Path) -> Any:
    if path.suffix.lower() == ".parquet":
        lists = dict.fromkeys(_SIDES, pa.large_list(pa.large_string()))
        schema = pa.schema({**lists, "count": pa.uint32(), **dict.fromkeys(COMPARED, pa.float64())})
        return pyarrow.parquet.ParquetFile(path).read(list(_TYPES)).select(list(_TYPES)).cast(schema)
    as_json = "::JSON" if path.suffix.lower() == ".csv" else ""
    columns = ", ".join(f'"{name}"{as_json * (name in _SIDES)}::{kind} AS "{name}"' for name, kind in _TYPES.items())
    # DuckDB takes a path for a pattern, in which brackets make a character plain.
    pattern = "".join(f"[{each}]" if each in "*?[" else each for each in str(path.resolve()))
    with duckdb.connect(config={"autoinstall_known_extensions": False, "arrow_large_buffer_size": True}) as database:
        return database.sql(f"SELECT {columns} FROM {_READERS[path.suffix.lower()]}", params=[pattern]).to_arrow_table()
