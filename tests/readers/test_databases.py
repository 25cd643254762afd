import sqlite3
from contextlib import closing

import pytest
from postgres_server import PASSWORD, USER, postgres_server
from reading import LONG, read_sets, reading_of, records_of, refusal

SALES = """
CREATE TYPE drink AS ENUM ('tea', 'cola');
CREATE TABLE sales AS SELECT
    md5((n / 2)::text)::uuid AS id, (ARRAY['tea', 'cola']::drink[])[1 + n % 2] AS item, (n % 5)::numeric(6, 2) AS qty,
    timestamptz '2024-01-01 01:00+01' + n * interval '1 second' AS at, ARRAY[n, 7] AS codes
FROM generate_series(0, 9) n;
"""


@pytest.fixture(scope="module")
def postgres():
    """The address of a server of the tests' own, on loopback."""
    with postgres_server() as port:
        from adbc_driver_postgresql import dbapi

        address = f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres"
        with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
            for statement in SALES.split(";")[:-1]:
                cursor.execute(statement)
        yield address


def test_postgres_columns_are_stored_as_any_others(postgres):
    query = "SELECT id, item, qty, at, qty > 2 AS many, qty / 2 AS half FROM sales WHERE qty = 3 LIMIT 1"
    options = {"keep_column": ["qty", "at", "many"], "value_column": "half"}
    (record,) = records_of(reading_of(postgres, sql=query, **LONG, **options).baskets)
    assert dict(record.columns) == {"qty": "3", "at": "2024-01-01T00:00:03", "many": "true"}
    assert record.items == {("cola", None, 1_500_000)}


def test_postgres_types(postgres):
    options = {"sql": "SELECT * FROM sales;", "quantity_column": "qty", "time_column": "at", "where": "qty < 4"}
    assert read_sets(postgres, **LONG, **options) == [{"cola"}, {"tea", "cola"}, {"tea", "cola"}, {"tea"}]
    reading = reading_of(postgres, **LONG, **options)
    assert reading.baskets.times[0] == 1_704_067_201_000_000
    assert PASSWORD not in str(reading.summary)
    assert read_sets(postgres, sql="SELECT codes FROM sales LIMIT 2") == [{"0", "7"}, {"1", "7"}]
    uuid = read_sets(postgres, sql="SELECT 1 AS id, id AS item FROM sales LIMIT 1", **LONG)
    assert uuid == [{"cfcd2084-95d5-65ef-66e7-dff9f98764da"}]
    assert read_sets(postgres, sql="SELECT * FROM sales WHERE false", **LONG) == []


def test_postgres_refusals(postgres):
    assert "--sql" in refusal(postgres)
    assert "absent" in refusal(postgres, sql="SELECT * FROM absent")
    assert "read-only" in refusal(postgres, sql="DELETE FROM sales RETURNING *", **LONG)
    late = "SELECT n AS id, 1 / (300000 - n) AS item FROM generate_series(1, 300000) n"
    assert "division by zero" in refusal(postgres, sql=late, **LONG)
    assert len(read_sets(postgres, sql="SELECT * FROM sales", **LONG)) == 5


@pytest.mark.parametrize("password", ["hunter2", "hun%zzter2", "hunter2%00"])
def test_no_message_shows_a_password(postgres, password):
    server = postgres.split("@")[1]
    port = server.split(":")[1].split("/")[0]
    for address in (
        f"postgresql://ann:{password}@{server}",
        f"postgresql://ann@{server}?password={password}",
        f"host=127.0.0.1 port={port} user=ann password=my {password}",
        f"mysql://ann:{password}@{server}",
    ):
        message = refusal(address, sql="SELECT 1")
        assert "ter2" not in message and "hun" not in message, message


def test_sqlite(tmp_path):
    path = tmp_path / "shop #1?.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            CREATE TABLE sales (id, item); CREATE TABLE staff (name);
            INSERT INTO sales VALUES (1, 7), ('1', '007'), (2, 7.0), (2, NULL), (9007199254740993, 'é');
        """)
    assert read_sets(path, sql="SELECT * FROM sales", **LONG) == [{"7", "007"}, {"7"}, {"é"}]
    assert "'sales', 'staff'" in refusal(path, **LONG)
    assert "no such table" in refusal(path, sql="SELECT * FROM absent")
    assert "readonly" in refusal(path, sql="DELETE FROM sales RETURNING *", **LONG)
