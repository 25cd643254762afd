import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from reading import LONG, read_sets, reading_of, records_of, saved, sets_of

from peerd.cli.main import peerd
from peerd.errors import InputError
from peerd.kernels.parallel import using_threads
from peerd.mesh.partition import SPLITS, SiteAssigner, deal, site_positions
from peerd.mining.baskets import Baskets
from peerd.readers.quest import Quest
from peerd.readers.read import read, read_blocks
from peerd.readers.text import lines


def invoke(*arguments):
    return CliRunner().invoke(peerd, list(map(str, arguments)), catch_exceptions=False)


@given(st.integers(0, 300), st.integers(1, 20), st.sampled_from(SPLITS), st.integers(0, 5))
def test_parts_are_disjoint_complete_and_balanced(baskets, sites, split, seed):
    parts = list(site_positions(baskets, sites, split, seed))
    joined = np.concatenate(parts).tolist()
    assert (joined if split == "contiguous" else sorted(joined)) == list(range(baskets))
    assert len(parts) == sites and np.ptp(list(map(len, parts))) <= 1
    for stratum in site_positions(baskets, sites, "contiguous", 0) if split == "stratified" else ():
        assert np.ptp([np.isin(part, stratum).sum() for part in parts]) <= 1


def test_the_seed_determines_the_partition():
    baskets = read([[n] for n in range(100)]).baskets
    first, again, other = ([sets_of(part) for part in deal(baskets, 11, "stratified", s).values()] for s in (1, 1, 2))
    assert first == again != other
    assert list(deal(baskets, 11)) == sorted(deal(baskets, 11))


def test_stratifying_takes_the_skew_out_of_sorted_data(tmp_path):
    path = saved(tmp_path, "sorted.dat", "a\n" * 50 + "b\n" * 50)
    for split, skew in ("contiguous", "1.0000"), ("stratified", "0.0000"):
        said = invoke("partition", path, "--sites", 2, "--split", split, "--out", tmp_path / "out").stdout
        assert f"skew {skew}, balance 1.0000" in said
    assert "skew null" in invoke("partition", path, "--sites", 1, "--out", tmp_path / "one").stdout
    with pytest.raises(InputError, match="left from another split"):
        invoke("partition", path, "--sites", 1, "--out", tmp_path / "out")
    with pytest.raises(InputError, match="would overwrite the input"):
        invoke("partition", tmp_path / "out" / "site-1.dat", "--sites", 2, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('"a b","c,d"\n"two\nlines"\n"""",=1,007\n', {"layout": "baskets"}),
        ('BZh91AY&SY,"sep=;"\n{\né,"""",#\n', {"layout": "baskets", "separator": ","}),
        ("a,b\n1,0\n0,0\n0,0\n1,1\n", {}),
        ("id,item,name,at\n1,7,Mug,2024-01-01\n2,8,Pot,\n", {**LONG, "label_column": "name", "time_column": "at"}),
    ],
)
def test_parts_read_back_as_the_same_baskets(tmp_path, text, options):
    path = saved(tmp_path, "in.csv", text)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    invoke("partition", path, "--sites", 3, "--split", "contiguous", "--out", tmp_path / "out", *flags)
    whole = reading_of(path, **options).baskets
    joined = Baskets.concatenate([read(part).baskets for part in sorted((tmp_path / "out").iterdir())])
    assert sets_of(joined) == sets_of(whole)
    assert joined.labels == whole.labels
    assert np.array_equal(joined.times, whole.times)


@pytest.mark.parametrize(("name", "size"), [("T10I4D120K", 10), ("t20.i6.d0.06M", 20)])
def test_quest_has_the_stated_shape_on_any_number_of_threads(name, size):
    quest = Quest.named(name, patterns=500)
    rows = quest.baskets().rows
    assert len(rows) == 1_200_000 // size
    assert rows.lengths().min() >= 1 and rows.lengths().mean() == pytest.approx(size, rel=0.05)
    assert set(np.flatnonzero(np.diff(rows.values.astype(int)) <= 0) + 1) <= set(rows.offsets.tolist())
    with using_threads(1):
        assert np.array_equal(quest.baskets().rows.values, rows.values)
    assert Quest.named(name, patterns=500, seed=1).baskets().rows.slice(0, 5).tolist() != rows.slice(0, 5).tolist()


def test_corruption_breaks_patterns_up():
    def distinct(corruption):
        quest = Quest(1, 6, 5000, patterns=20, corruption=corruption)
        return len(set(map(tuple, quest.baskets().rows.tolist())))

    assert distinct(0.6) > 2 * distinct(0)


def test_quest_ends_when_the_patterns_cannot_fill_a_basket():
    assert set(Quest(50, 1, 100, patterns=1, corruption=1).baskets().rows.lengths()) == {1}


def test_every_output_holds_the_same_baskets(tmp_path):
    wanted = sets_of(Quest.named("T5I2D300", patterns=50).baskets())
    for name in "q.dat", "q.parquet":
        invoke("generate", "T5I2D300", "--patterns", 50, "--out", tmp_path / name)
        assert read_sets(tmp_path / name) == wanted
    printed = invoke("generate", "T5I2D300", "--patterns", 50, "--out", "-").stdout
    assert [set(line.split()) for line in printed.splitlines()] == wanted


@pytest.mark.parametrize(
    "arguments", [["T10"], ["T0I4D1K"], ["T10I4D1K", "--items=5"], ["T10I4D1K", "--corruption=nan"]]
)
def test_bad_settings(arguments):
    with pytest.raises(InputError):
        invoke("generate", *arguments, "--out", "-")


def test_a_seed_gives_the_same_split_in_every_release():
    assert [part.tolist() for part in site_positions(10, 3, "stratified", 5)] == [[1, 3, 6, 7], [2, 5, 9], [0, 4, 8]]


@given(st.integers(0, 200), st.integers(1, 9), st.integers(1, 30))
def test_smaller_strata_keep_the_sites_balanced(baskets, sites, max_shuffled):
    assigner = SiteAssigner(baskets, sites, "stratified", 0, max_shuffled)
    assigned = np.concatenate([assigner.take(baskets // 3), assigner.take(baskets - baskets // 3)])
    assert len(assigned) == baskets and np.ptp(np.bincount(assigned, minlength=sites)) <= 1


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("skew", [(), ("--min-count", 20)])
@pytest.mark.parametrize("columns", [(), ("--basket-column", "id", "--item-column", "item", "--time-column", "at")])
def test_an_input_in_many_blocks_gives_the_same_parts(tmp_path, monkeypatch, split, skew, columns):
    rows = [f"{row // 3},i{row * row % 11 + row // 300},2024-01-{row // 40 + 1:02}\n" for row in range(900)]
    baskets = [f"a{row % 5} b{row % 3} c{row // 100}\n" for row in range(900)]
    path = (
        saved(tmp_path, "in.csv", "id,item,at\n" + "".join(rows))
        if columns
        else saved(tmp_path, "in.dat", "".join(baskets))
    )

    def parts():
        said = invoke(
            "partition", path, "--sites", 4, "--split", split, *skew, *columns, "--out", tmp_path / "out"
        ).stdout
        return said, [records_of(read(file).baskets) for file in sorted((tmp_path / "out").iterdir())]

    whole, blocks = parts(), []

    def in_small_blocks(source, options, on_block, memory_bytes, *rest):
        return read_blocks(source, options, lambda block: (blocks.append(block), on_block(block)), 9000)

    for name in "FIRST_BYTES", "CHUNK_BYTES":
        monkeypatch.setattr(lines, name, 512)
    monkeypatch.setattr("peerd.api.inputs.read_blocks", in_small_blocks)
    assert parts() == whole and len(blocks) > 3
