import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.preprocessing import TransactionEncoder
from reading import LONG, read_sets, refusal
from scipy import sparse

from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.mining.naming import clean
from peerd.readers.formats import matrices
from peerd.readers.sources import sources_of

SHOP = [["tea", "jam"], ["jam"], [], ["tea", "jam", "rye"]]
BASKETS = list(map(set, SHOP))
ITEMS = st.one_of(st.text("ab1 é\u0301ā\x01😀", max_size=10), st.integers(-3, 12), st.integers(2**62, 2**65))


@given(st.lists(st.lists(ITEMS, max_size=6), max_size=8))
def test_lists_of_text_and_numbers(rows):
    assert read_sets(rows) == [{clean(str(item)) for item in row} - {""} for row in rows]


@pytest.mark.parametrize("make_item", [int, str, "product {}".format, "größe {}".format, float, np.int64])
def test_threads_agree_on_large_lists(make_item):
    chance = random.Random(1)
    numbers = [chance.choices(range(3000), k=chance.randrange(30)) for _ in range(11_000)]
    name = make_item if isinstance(make_item(0), str) else str
    with using_threads(3):
        assert read_sets([list(map(make_item, row)) for row in numbers]) == [set(map(name, row)) for row in numbers]


def test_missing_values_are_dropped_and_equal_numbers_are_one_item():
    rows = [[7, "7", 7.0, np.int8(7), b"7", np.str_("7"), None, float("nan"), pd.NA, "NA", "007", 1.5, True]]
    assert read_sets(rows) == [{"7", "NA", "007", "1.5", "true"}]


def test_other_collections():
    def reusing_one_list():
        row = []
        for basket in SHOP:
            row[:] = basket
            yield row

    arrays = [np.array(basket) for basket in SHOP]
    for data in tuple(map(tuple, SHOP)), BASKETS, map(iter, SHOP), reusing_one_list(), arrays:
        assert read_sets(data) == BASKETS


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([["a"], "bc"], "position 1"),
        ([["a", ["b"]]], "not a list"),
        ([{"a": 0}], "dict"),
        (7, "int"),
        ([["\ud800"]], "Unicode"),
    ],
)
def test_objects_that_are_not_baskets_are_refused(data, words):
    assert words in refusal(data)


def test_one_hot_frames_as_mlxtend_makes_them():
    encoder = TransactionEncoder().fit(SHOP)
    dense = pd.DataFrame(encoder.transform(SHOP), columns=encoder.columns_)
    sparse_frame = pd.DataFrame.sparse.from_spmatrix(encoder.transform(SHOP, sparse=True), columns=encoder.columns_)
    mixed = dense.astype({"tea": int, "jam": "boolean", "rye": pd.SparseDtype(bool)})
    for frame in (
        dense,
        sparse_frame,
        mixed,
        dense.astype(float).replace(0, np.nan),
        pl.from_pandas(dense),
        pa.table(dense),
    ):
        assert read_sets(frame) == BASKETS
    assert read_sets(sparse_frame.assign(id=[1, 2, 3, 4]), basket_column="id") == BASKETS


@pytest.mark.parametrize("width", [1, 8, 21])
def test_matrices_in_every_storage_format(width, monkeypatch):
    monkeypatch.setattr(matrices, "_CELLS_PER_TASK", 64)
    numbers = np.random.default_rng(width).choice([0, 0, 0, 1, 3, -1], (50, width))
    wanted = [set(map(str, np.flatnonzero(row > 0))) for row in numbers]
    stored = [sparse.csr_matrix(numbers), sparse.csc_array(numbers), sparse.coo_array(numbers > 0)]
    for matrix in *stored, numbers > 0, np.asfortranarray(numbers > 0), (numbers > 0).astype(np.float32):
        assert read_sets(matrix) == wanted
    assert read_sets(numbers, layout="wide") == read_sets(pd.DataFrame(numbers), layout="wide") == wanted
    assert "--layout wide" in refusal(numbers)


def test_a_sparse_matrix_with_duplicates_is_not_modified():
    matrix = sparse.csr_matrix(([1, 1, 0, 1, -1], [1, 1, 0, 0, 0], [0, 3, 5]), shape=(2, 2))
    assert read_sets(matrix, item_names=["a", "b"]) == [{"b"}, set()]
    assert matrix.nnz == 5
    assert "2 columns" in refusal(matrix, item_names=["a"])


def test_list_columns():
    series = pd.Series([*SHOP, None])
    views = pl.DataFrame({"n": range(4), "items": SHOP}).with_columns(pl.col("items").cast(pl.List(pl.Categorical)))
    for data in series, series.to_frame("items"), pa.array([*SHOP, None]), pl.Series(SHOP), views, views.lazy():
        assert read_sets(data) == BASKETS
    assert read_sets(pd.Series([[1, "1", "a"], {2}])) == [{"1", "a"}, {"2"}]
    assert read_sets(pa.table({"id": [1, 2, 1], "item": [["a"], ["b"], ["c", "a"]]}), **LONG) == [{"a", "c"}, {"b"}]


def test_long_frames():
    columns = {"ID": [1, 2, 1, 3], " Item": ["a", "b", "c ", None]}
    frame = pd.DataFrame(columns)
    frames = [frame, frame.set_index("ID"), frame.astype("category"), frame.astype(object), pl.DataFrame(columns)]
    chunked = pa.concat_tables([pa.table(columns)[:1], pa.table(columns)[1:]])
    for data in *frames, chunked, chunked.to_reader():
        assert read_sets(data, **LONG) == [{"a", "c"}, {"b"}]


def test_where_over_categories_and_zones():
    frame = pl.DataFrame({"id": [1, 2, 3], "item": list("abc"), "kind": list("xyx"), "at": [0, 1, 86_400_000_000]})
    frame = frame.cast(
        {"item": pl.Enum(list("abcdefg")), "kind": pl.Categorical, "at": pl.Datetime("us", "Asia/Tokyo")}
    )
    for data in frame, frame.to_pandas():
        assert read_sets(data, **LONG, where="kind = 'x' AND \"at\" < '1970-01-01 12:00'") == [{"a"}]


@pytest.mark.parametrize("where", ["raw = 'y'", "'y' IN tags", "pair[2] = 'y'", "place.town = 'y'", "'y' IN kinds"])
def test_where_over_bytes_lists_and_structs(where):
    columns = {"raw": [b"x", b"y"], "place": [{"town": "x"}, {"town": "y"}]}
    columns |= dict.fromkeys(["tags", "pair", "kinds"], (["x", "x"], ["x", "y"]))
    frame = pl.DataFrame({"id": [1, 2], "item": ["a", "b"], **columns})
    frame = frame.cast({"pair": pl.Array(pl.String, 2), "kinds": pl.List(pl.Categorical)})
    assert read_sets(frame, **LONG, where=where) == [{"b"}]


def test_bins_and_periods_read_as_pandas_shows_them():
    frame = pd.DataFrame({"age": pd.cut([20, 70], [0, 50]), "month": pd.period_range("2024-01", periods=2, freq="M")})
    assert read_sets(frame, layout="table") == [{"age=(0, 50]", "month=2024-01"}, {"month=2024-02"}]


def test_a_masked_cell_is_absent():
    assert read_sets(np.ma.array([[1, 1]], mask=[[0, 1]])) == [{"0"}]


def test_ids_that_pandas_made_floats_or_left_mixed():
    frame = pd.DataFrame({"id": [536365000000.0, 2.0, 2.0, np.nan], "item": [7, "7", 8.0, None]})
    assert read_sets(frame, **LONG) == [{"7"}, {"7", "8"}]
    assert read_sets(frame, basket_column="item", item_column="id") == [{"536365000000", "2"}, {"2"}]


def test_one_source_or_several(tmp_path):
    frame = pd.DataFrame()
    for one in SHOP, [[], ["a"]], [], frame, iter(SHOP), BASKETS, [pd.Series(["a"])]:
        assert [source is one for source in sources_of(one).values()] == [True]
    assert list(sources_of([frame, frame])) == list(sources_of([[], SHOP])) == ["site-1", "site-2"]
    assert list(sources_of(["a/north.csv.gz", "a/south.dat"])) == ["north", "south"]
    assert list(sources_of(["a/x.csv", "b/x.csv"])) == ["a-x", "b-x"]
    assert len(sources_of(["a/x.csv", "a/x.dat"])) == 2
    with pytest.raises(InputError, match="twice"):
        sources_of(["a/x.csv", "a/../a/x.csv"])
