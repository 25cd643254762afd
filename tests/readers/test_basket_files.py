import bz2
import csv
import gzip
import io
import lzma
import random
import subprocess
import sys
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import read_sets, refusal, saved

from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.mining.naming import clean
from peerd.readers.read import read
from peerd.readers.text import lines

SHOP = "tea,jam\njam\ntea,jam,rye loaf\n"
BASKETS = [{"tea", "jam"}, {"jam"}, {"tea", "jam", "rye loaf"}]


@pytest.fixture
def tiny_chunks(monkeypatch):
    for name, size in ("FIRST_BYTES", 16), ("CHUNK_BYTES", 16), ("_CHUNKS_PER_THREAD", 3):
        monkeypatch.setattr(lines, name, size)


@pytest.mark.parametrize("seed", range(12))
def test_csv_round_trips_across_chunk_boundaries(tmp_path, tiny_chunks, seed):
    chance = random.Random(seed)
    letters = ["a", "b", "é", "e\u0301", ",", '"', "\n", " ", "\xa0", "longer than a word"]
    rows = [
        ["".join(chance.choices(letters, k=chance.randrange(4))) for _ in range(chance.randrange(6))]
        for _ in range(200)
    ]
    text = io.StringIO(newline="")
    quoting = csv.QUOTE_ALL if seed % 3 == 2 else csv.QUOTE_MINIMAL
    csv.writer(text, lineterminator=["\n", "\r\n", "\r"][seed % 3], quoting=quoting).writerows(rows)
    with using_threads(1 + seed % 4):
        found = read_sets(saved(tmp_path, "b.csv", text.getvalue()), layout="baskets", separator=",")
    assert found == [basket for row in rows if (basket := set(map(clean, row)) - {""})]


@pytest.mark.parametrize("seed", range(6))
def test_dat_round_trips_across_chunk_boundaries(tmp_path, tiny_chunks, seed):
    chance = random.Random(seed)
    text = "".join(chance.choices(["a", "0", '"', "1234567", " ", " ", "\t", "\n", "\r\n", "\r"], k=3000))
    with using_threads(1 + seed % 3):
        reading = read_sets(saved(tmp_path, "b.dat", text))
    assert reading == [set(line.split()) for line in text.splitlines() if line.split()]


@given(
    st.lists(st.sampled_from([b"a", b'"', b",", b";", b" ", b"\n", b"\r", b"\t", b"1", b"\xff", b"\0"]), max_size=40)
)
def test_any_bytes_give_baskets_or_an_input_error(tmp_path_factory, fragments):
    path = saved(tmp_path_factory.getbasetemp(), "noise.csv", b"".join(fragments))
    for options in {}, {"layout": "baskets"}, {"layout": "table"}, {"basket_column": "a", "item_column": "1"}:
        try:
            assert all(isinstance(basket, set) for basket in read_sets(path, **options))
        except InputError as error:
            assert "noise.csv" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        SHOP.replace(",", ";"),
        SHOP.replace(",", "\t"),
        SHOP.replace(",", " , "),
        "\ufeff" + SHOP.replace("\n", "\r\n"),
        SHOP.replace("\n", "\r"),
        SHOP.rstrip(),
        "sep=|\n" + SHOP.replace(",", "|"),
        "\n" + SHOP.replace("\n", "\n \n,,\n", 1),
        SHOP.replace("tea", '" tea"'),
    ],
)
def test_variants_of_one_basket_file(tmp_path, text):
    assert read_sets(saved(tmp_path, "shop.CSV", text)) == BASKETS


def zipped(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("shop.csv", data)
    return file.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": zipped,
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_read_whole_or_not_at_all(tmp_path, suffix):
    packed = PACKERS[suffix](SHOP.encode() * 50)
    assert read_sets(saved(tmp_path, f"shop.csv.{suffix}", packed)) == BASKETS * 50
    message = refusal(saved(tmp_path, f"cut.csv.{suffix}", packed[:-9]))
    assert "damaged or truncated" in message or "cannot be opened" in message


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    path = saved(tmp_path, "shop.csv", "käse,brot\nbrot\n".encode(encoding))
    assert "--encoding" in refusal(path)
    assert read_sets(path, encoding=encoding) == [{"käse", "brot"}, {"brot"}]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('a,b\n"two\nlines",c\nd\ne,"open\nf\n', ["line 5", "quote"]),
        ('a\nb,"open\nc\n"nuts, salted",d\n', ["line 2", "quote"]),
        ("brot;milch 1,5%\nmilch 1,5%\nbrot;ei;tee\n", ["--separator"]),
        ("March sales,,\n,,\n" + SHOP * 5, ["line 1, 'March sales'", "--skip-lines 2"]),
        ("tea,jam\n", ["--layout baskets"]),
        ("ticket,article\n1,a\n1,b\n", ["'ticket'", "--item-column"]),
        ("Sales\n\nticket,article\n1,a\n1,b\n", ["'ticket'", "--item-column"]),
        ("a,b\n" + "x" * 5000 + "\n", ["4,096 bytes"]),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, words):
    message = refusal(saved(tmp_path, "bad.csv", text))
    assert all(word in message for word in words), message


def test_a_parse_error_in_a_late_chunk_names_its_line(tmp_path, tiny_chunks):
    assert "line 301:" in refusal(saved(tmp_path, "b.csv", SHOP.replace("\n", "\r\n") * 100 + 'a,"b\r\nc\r\n'))


def test_numbered_baskets_that_end_in_ones_and_zeros_are_not_a_wide_table(tmp_path):
    assert read_sets(saved(tmp_path, "b.csv", "5\n3,4,7\n1\n0,1\n")) == [{"5"}, {"3", "4", "7"}, {"1"}, {"0", "1"}]


def test_quotes_inside_a_name_are_text(tmp_path):
    path = saved(tmp_path, "b.csv", '12" pizza,"Best" tea\ncola\n')
    assert read_sets(path) == [{'12" pizza', '"Best" tea'}, {"cola"}]


def test_quotes_decide_the_separator(tmp_path):
    path = saved(tmp_path, "b.csv", '"nuts, salted";cola\ncola\n"nuts, salted"\n')
    assert read_sets(path) == [{"nuts, salted", "cola"}, {"cola"}, {"nuts, salted"}]


@pytest.mark.parametrize(
    ("above", "lines"), [("\nfirst,second\n", 2), ("March sales\n", 1), ("Shop 4\nby Ann\n\n", 3), ("#sales\n", 1)]
)
@pytest.mark.parametrize("layout", [None, "baskets"])
def test_a_title_or_header_is_refused_by_default(tmp_path, above, lines, layout):
    path = saved(tmp_path, "b.csv", above + SHOP * 5)
    assert f"--skip-lines {lines} " in refusal(path, layout=layout)
    assert read_sets(path, layout=layout, skip_lines=lines) == BASKETS * 5
    assert len(read_sets(path, layout=layout, header=False)) == 15 + len(above.strip().splitlines())


def test_a_header_is_skipped_on_request(tmp_path):
    assert read_sets(saved(tmp_path, "b.csv", "\nfirst,second\n" + SHOP * 5), header=True) == BASKETS * 5


def test_an_isolated_first_basket_is_kept_if_numeric_or_if_others_are_isolated_too(tmp_path):
    assert len(read_sets(saved(tmp_path, "b.dat", "98 99\n" + "1 2\n" * 20))) == 21
    for first in "saffron", "saffron caviar", "SKU17 SKU18":
        assert len(read_sets(saved(tmp_path, "b.dat", f"{first}\n" + "tea jam\n" * 20))) == 21
    assert "--skip-lines 1 " in refusal(saved(tmp_path, "b.dat", "Sales of March\n" + "tea jam\n" * 20))
    assert len(read_sets(saved(tmp_path, "b.csv", "caviar\n" + SHOP * 5 + "saffron\n"))) == 17


@pytest.mark.parametrize(
    ("name", "text", "baskets"),
    [
        ("b.csv", f"# Till 4\n{SHOP}# April, tea week,\n{SHOP}", BASKETS * 2),
        ("b.csv", f"```csv\n{SHOP}```\n", BASKETS),
        ("b.dat", "# 2 baskets\n1 2\n#\n2\n", [{"1", "2"}, {"2"}]),
        ("b.txt", "@CONVERTED_FROM_TEXT\n@ITEM=1=rye loaf\n1\n", [{"1"}]),
        ("b.dat", "# a\na #\n#1\n", [{"#", "a"}, {"#", "a"}, {"#1"}]),
        ("b.csv", "# 2 pencil\nink,# 2 pencil\n", [{"# 2 pencil"}, {"ink", "# 2 pencil"}]),
    ],
)
def test_comments_are_not_baskets(tmp_path, name, text, baskets):
    assert read_sets(saved(tmp_path, name, text)) == baskets


@pytest.mark.parametrize(("mark", "name"), [(",", "comma"), (", ", "comma"), (";", "semicolon"), ("\t", "tab")])
def test_a_txt_file_with_another_separator_is_refused_by_default(tmp_path, mark, name):
    path = saved(tmp_path, "b.txt", SHOP.replace(",", mark) * 2)
    assert f"--separator {name}," in refusal(path)
    assert read_sets(path, separator=name) == BASKETS * 2
    assert "loaf" in read_sets(path, separator="space")[2]


def test_punctuation_inside_the_items_of_a_txt_file_is_kept(tmp_path):
    assert read_sets(saved(tmp_path, "b.txt", "1,5% tea\n1,5%\tjam\n" * 2)) == [{"1,5%", "tea"}, {"1,5%", "jam"}] * 2


def test_a_huge_basket_and_many_names(tmp_path):
    rows = [range(100_000), range(50_000, 150_000), [7]]
    path = saved(tmp_path, "b.dat", "\n".join(" ".join(f"item{n}" for n in row) for row in rows))
    assert read_sets(path) == [{f"item{n}" for n in row} for row in rows]


def test_the_summary_and_the_progress(tmp_path):
    path, steps = saved(tmp_path, "b.dat", "a b\n\nb\n"), []
    reading = read(path, on_progress=lambda *step: steps.append(step))
    assert str(reading.summary) == f"{path}: 2 baskets, 2 items, layout baskets; skipped 1 row with no item"
    assert steps[-1] == (7, 7)


def test_missing_files_and_folders_are_refused(tmp_path):
    assert "no such file" in refusal(tmp_path / "absent.dat")
    assert "folder" in refusal(tmp_path)


def test_plain_inputs_import_no_heavy_library(tmp_path):
    script = f"""
import sys
from peerd.cli.input_options import ReadOptions
from peerd.readers.read import read
read({str(saved(tmp_path, "b.csv", SHOP))!r}), read([["a", 1]])
table = {str(saved(tmp_path, "l.csv", "id,item,qty" + chr(10) + "1,a,2"))!r}
read(table, ReadOptions(basket_column="id", item_column="item"))
print([name for name in ("pyarrow", "duckdb", "pandas", "rich") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize("seed", range(6))
def test_quoted_fields_read_the_same_wherever_a_chunk_ends(tmp_path, monkeypatch, seed):
    for name in "FIRST_BYTES", "CHUNK_BYTES":
        monkeypatch.setattr("peerd.readers.text.lines." + name, 300 + seed)
    chance = random.Random(seed)
    fields = {'"tea"': "tea", '" jam "': "jam", '"a\n,\nb"': "a\n,\nb", '"x""\ny"': 'x"\ny', "cola": "cola", '""': ""}
    if seed % 2:
        fields |= {'12" pizza': '12" pizza', ' "c\nd" ': "c\nd"}
    rows = [['"tea"', *chance.choices(list(fields), k=chance.randrange(5))] for _ in range(500)]
    path = saved(tmp_path, "b.csv", "".join(",".join(row) + chance.choice(["\n", "\r\n"]) for row in rows))
    found = read_sets(path, layout="baskets", separator=",", header=False)
    assert found == [{fields[field] for field in row} - {""} for row in rows]
