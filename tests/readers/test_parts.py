import gzip
import json
import random
from collections import Counter, defaultdict

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import peerd
from peerd.api.ray_mining import _inputs_by_site
from peerd.cli.commands import partition
from peerd.errors import InputError
from peerd.readers.options import ReadOptions
from peerd.readers.read import read
from peerd.readers.sources import describe, inputs_of, sources_of

LONG = {"basket_column": "id", "item_column": "item"}
SPARK = "part-{:05}-0b9d1c1e-5b0c-4f5e-9a53-2f1d8c7e6a41-c000.{}"
RNG = random.Random(1)
ROWS = [
    {"id": RNG.randrange(40), "item": RNG.choice("abcdefg"), "dept": RNG.choice(["x/y z", "é=1", "7", None])}
    for _ in range(200)
]


def expected(rows):
    baskets = defaultdict(set)
    for row in rows:
        baskets[row["id"]].add(row["item"])
    return Counter(map(frozenset, baskets.values()))


def found(source, **options):
    baskets = read(source, ReadOptions(**options)).baskets
    return Counter(frozenset(baskets.names[item] for item in row) for row in baskets.rows.tolist())


def of(*baskets):
    return Counter(map(frozenset, baskets))


def written(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
        else:
            path.write_bytes(gzip.compress(content.encode()) if name.endswith(".gz") else content.encode())
    return folder


def write_table(writer, folder):
    table = pa.Table.from_pylist(ROWS)
    if writer == "pyarrow":
        ds.write_dataset(table, folder, format="parquet", partitioning=["dept"], partitioning_flavor="hive")
    elif writer == "write_to_dataset":
        pq.write_to_dataset(table, folder, partition_cols=["dept"])
    else:
        duckdb.from_arrow(table).query("t", f"COPY t TO '{folder}' (FORMAT {writer}, PARTITION_BY dept)")
    return written(
        folder, {"_SUCCESS": "", "._SUCCESS.crc": "x", "_temporary/0/part-0.csv": "x"} if writer == "csv" else {}
    )


@pytest.mark.parametrize("writer", ["pyarrow", "write_to_dataset", "parquet", "csv", "csv, COMPRESSION gzip"])
def test_a_folder_or_its_files_are_one_table_with_hive_columns(tmp_path, writer):
    folder = write_table(writer, tmp_path / "out")
    for given in [folder], sorted(folder.glob("dept=*/*")), sorted(folder.glob("[!.]*")):
        [(name, source)] = sources_of(given).items()
        assert (name, describe(source)) == ("out", str(folder))
        assert found(source, **LONG) == expected(ROWS)
    where = "dept IN ('x/y z', 'é=1') OR dept IS NULL"
    assert found(folder, **LONG, where=where) == expected(row for row in ROWS if row["dept"] != "7")
    assert "4 part files read as one table, with 'dept'" in str(read(folder, ReadOptions(**LONG)).summary)


@pytest.mark.parametrize("sites", [None, 1, 2, 7])
def test_ray_sites_get_whole_baskets(tmp_path, sites):
    folder = write_table("pyarrow", tmp_path / "out")
    inputs = _inputs_by_site(list(map(str, folder.glob("*/*"))), ReadOptions(**LONG), sites, nodes=2)
    shares = [found(source, **LONG, where="id >= 0") for site in inputs.values() for source in site]
    assert len(inputs) == (sites or 3) and all(shares) and sum(shares, Counter()) == expected(ROWS)


def test_ray_spreads_parts_whose_rows_are_baskets(tmp_path):
    written(tmp_path, {f"part-{n}.parquet": {"items": [[name]]} for n, name in enumerate("abcd")})
    inputs = _inputs_by_site([str(tmp_path)], ReadOptions(), None, nodes=2)
    assert [found(source) for [source] in inputs.values()] == [of("a"), of("b"), of("c"), of("d")]


def test_parts_may_be_empty_reordered_or_of_narrower_types(tmp_path):
    parts = {
        "part-0.parquet": {"id": pa.array([], pa.int8()), "item": pa.nulls(0), "q": pa.nulls(0)},
        "part-1.parquet": {"id": pa.array([1, 2], pa.int32()), "item": ["a", "b"], "q": [1, 0]},
        "part-2.parquet": {"q": [0.5, 2.0], "item": pa.array(["c", "d"]).dictionary_encode(), "ID": [1, 2**60 + 1]},
    }
    assert found(written(tmp_path, parts), **LONG, quantity_column="q", where="q < 9") == of("ac", "d")


def test_json_parts_may_omit_null_keys(tmp_path):
    lines = [{"id": 1}], [{"id": 1, "items": ["a"], "note": "x"}], [], [{"items": ["b"], "id": 1}], [{"items": None}]
    written(tmp_path, {SPARK.format(n, "json.gz"): "\n".join(map(json.dumps, rows)) for n, rows in enumerate(lines)})
    assert found(tmp_path, basket_column="id") == of("ab")
    assert found(tmp_path, where="note IS NULL") == of("b")


def test_spark_csv_without_a_header_is_never_misread(tmp_path):
    written(
        tmp_path,
        {SPARK.format(0, "csv"): "1,a\n2,b\n", SPARK.format(1, "csv"): "1,a\n1,c\n", SPARK.format(2, "csv"): ""},
    )
    for options in LONG, {"layout": "table"}:
        with pytest.raises(InputError, match="--no-header"):
            found(tmp_path, **options)
    assert found(tmp_path, basket_column="_c0", item_column="_c1", header=False) == of("ac", "b")


def test_basket_lines_are_concatenated_under_one_separator(tmp_path):
    written(tmp_path, {"part-00000": "whole milk\n", "part-00001": "whole milk,tea\ntea\ntea,rye,jam\n"})
    assert found(tmp_path, layout="baskets") == of(
        ["whole milk"], ["whole milk", "tea"], ["tea"], ["tea", "rye", "jam"]
    )


GOOD = {"id": [1], "item": ["a"]}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"part-1.csv": "id,item\n1,a\n"}, "mix formats"),
        ({"part-1.parquet": GOOD | {"more": [1]}}, "different columns: only one has 'more'"),
        ({"part-1.parquet": GOOD | {"id": ["1"]}}, "'id' holds int64 in 'part-0.parquet' and string"),
        ({"part-1.parquet": ""}, "part-1.parquet: this is not a complete Parquet file"),
        ({"part-1.parquet": {"id": [1, None], "item": ["a", "b"]}}, "row 2 of part-1.parquet has an item and no"),
        ({"k=1/part-0.parquet": GOOD}, "not partitioned by the same columns"),
        ({"itemsets.parquet": GOOD}, "'itemsets.parquet' is not named like the part"),
        ({"other/part-0.parquet": GOOD, "other/_SUCCESS": ""}, "a table of its own"),
        ({"_delta_log/0.json": "{}"}, "Delta table"),
        ({"metadata/v1.metadata.json": "{}"}, "Iceberg table"),
        ({"_temporary/0/part-1.parquet": ""}, "has not finished"),
        ({"part-1.orc": "ORC"}, "part-1.orc: peerd cannot read"),
    ],
)
def test_a_folder_that_is_not_one_table_is_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        found(written(tmp_path, {"part-0.parquet": GOOD} | files), **LONG)


def test_backslash_escapes_from_spark_are_refused(tmp_path):
    with pytest.raises(InputError, match="backslash"):
        found(written(tmp_path, {SPARK.format(0, "csv"): 'id,item\n1,"12\\""\n2,b\n3,"7\\""\n'}), **LONG)


def test_other_files_stay_a_site_each():
    for names in ["north.csv", "south.csv"], ["p/site-1.dat", "p/site-2.dat"], ["y=1/north.csv", "y=1/south.csv"]:
        assert inputs_of(names) == names
    assert len(inputs_of(["data_1.csv", "data_2.csv"])) == 2
    assert list(sources_of(["n/data_0.csv", "n/data_1.csv", "s/data_0.csv", "s/data_1.csv", "w.csv"])) == [
        "n",
        "s",
        "w",
    ]


def test_pyarrow_folders_without_hive_names_must_be_named_as_a_folder(tmp_path):
    table = pa.Table.from_pylist(ROWS)
    ds.write_dataset(table, tmp_path, format="parquet", partitioning=["item"])
    with pytest.raises(InputError, match=f"Name the folder {tmp_path} for one table"):
        sources_of(list(tmp_path.glob("*/*")))


@pytest.mark.parametrize(("time", "are_pieces"), [("2024-03-01 09:3{}", True), ("2024-03-0{} 00:00:00", False)])
def test_ordinary_files_that_share_basket_ids(tmp_path, time, are_pieces):
    files = {
        f"{item}.csv": "id,item,at\n" + "".join(f"{n},{item},{time.format(n)}\n" for n in (1, 2, 3)) for item in "ab"
    }
    paths, options = sorted(written(tmp_path, files).iterdir()), LONG | {"time_column": "at"}
    if are_pieces:
        with pytest.raises(InputError, match="hold rows of the same baskets"):
            peerd.mine(paths, min_count=1, **options)
    else:
        assert peerd.mine(paths, min_count=1, sites=1, **options).stats["baskets"] == 6
        with pytest.raises(InputError, match="use the same basket ids"):
            found(tmp_path, **options)
        written(tmp_path, {"_SUCCESS": ""})
    assert found(tmp_path, **options) == of("ab", "ab", "ab")


def test_a_product_table_may_be_a_folder(tmp_path):
    written(tmp_path, {"kind=fruit/data_0.csv": "item\na\nb\n", "kind=veg/data_0.csv": "item\nc\n"})
    assert found([["a", "b"], ["c"]], products=tmp_path, roll_up="kind") == of(["fruit"], ["veg"])


def test_no_output_goes_into_the_folder_or_over_a_part(tmp_path):
    paths = sorted(written(tmp_path, {"part-0.parquet": GOOD, "part-1.parquet": GOOD}).iterdir())
    with pytest.raises(InputError, match="into the input folder"):
        peerd.mine(tmp_path, min_count=1, itemsets=tmp_path / "found.parquet", **LONG)
    with pytest.raises(InputError, match="overwrite the input"):
        peerd.mine(paths, min_count=1, itemsets=paths[1], **LONG)
    arguments = [str(tmp_path), "--layout=table", "--sites=2", f"--out={tmp_path / 'sites'}"]
    assert "into the input folder" in str(CliRunner().invoke(partition.command, arguments).exception)
    assert sorted(tmp_path.iterdir()) == paths
