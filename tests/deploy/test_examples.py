import os
import sys
from pathlib import Path

from shipping import LEAST, SHOPS, TOP, itemsets_in, right_itemsets, run


def demo(scratch, *arguments, **options):
    scratch.mkdir()
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "TMPDIR": scratch}
    done = run(TOP / "examples" / "demo.sh", *arguments, env=env, cwd=scratch.parent, **options)
    assert not list(scratch.iterdir())
    return done


def test_the_demo_prints_rules_of_all_three_shops(tmp_path):
    shown = demo(tmp_path / "scratch").stdout.rpartition("==")[2]
    assert "2,700" in shown and "charcoal" in shown and "flour" in shown and "tonic" in shown


def test_the_demo_finds_the_pooled_answer(tmp_path):
    demo(tmp_path / "scratch", "--min-count", LEAST, "--itemsets", "found.jsonl")
    assert itemsets_in((tmp_path / "found.jsonl").read_text()) == right_itemsets()


def test_the_shops_are_what_their_script_makes(tmp_path):
    run(sys.executable, TOP / "examples" / "make_shops.py", tmp_path)
    assert {path.stem: path.read_text() for path in tmp_path.iterdir()} == {
        shop: path.read_text() for shop, path in SHOPS.items()
    }
