"""A sandboxed DuckDB connection, which can read only the arrays it is given."""

from collections.abc import Mapping
from typing import Any

import duckdb
import pyarrow as pa

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_access": False,
    "python_enable_replacements": False,
}


class _Stream:
    """Given a pyarrow table itself, DuckDB imports pyarrow.dataset and with it pandas."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET enable_progress_bar = false; SET GLOBAL TimeZone = 'UTC'")
    return connection


def relation(connection: duckdb.DuckDBPyConnection, arrays: Mapping[str, Any]) -> duckdb.DuckDBPyRelation:
    table = pa.Table.from_arrays(list(arrays.values()), list(arrays))
    return connection.from_arrow(_Stream(pa.Table.from_batches(table.to_batches(1 << 17), table.schema)))


def arrays_of(rows: duckdb.DuckDBPyRelation) -> list[Any]:
    columns = pa.RecordBatchReader.from_stream(rows).read_all().columns
    return [pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)]) for column in columns]
