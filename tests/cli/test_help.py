import re
import shlex
from pathlib import Path

import click
import pytest
from commands import run
from real_mesh import RealMesh, shops

import peerd
from peerd.cli import commands, main
from peerd.cli.help import OTHER_OPTIONS

MODULES = sorted(path.stem for path in Path(commands.__file__).parent.glob("[a-z]*.py"))
WITH_HEADINGS = ["mine", "compare", "ingest", "partition", "results", "diff"]


def sections(*command):
    """{heading: the lines that start an entry}"""
    found = re.findall(r"^(\S.*):\n((?:  .*\n)+)", run(*command, "--help")[1], re.M)
    return {heading: re.findall(r"^  (\S.*)", lines, re.M) for heading, lines in found}


def options_of(name):
    command = main.peerd.get_command(click.Context(main.peerd), name)
    return [option for option in command.params if isinstance(option, click.Option)]


def test_every_command_is_under_one_heading():
    shown = sections()
    entries = [line.split(maxsplit=1) for heading in main.COMMANDS for line in shown[heading]]
    assert sorted(name for name, _ in entries) == MODULES
    assert not [text for _, text in entries if text.endswith("...")]


@pytest.mark.parametrize("name", WITH_HEADINGS)
def test_every_option_is_under_one_heading(name):
    shown = sections(name)
    assert shown.pop("Examples")
    assert [line.split("  ")[0] for line in shown.pop(OTHER_OPTIONS)] == ["-h, --help"]
    listed = [line.split()[0] for lines in shown.values() for line in lines]
    assert sorted(listed) == sorted(option.opts[0] for option in options_of(name))
    assert len(shown) > 1


@pytest.mark.parametrize("name", MODULES)
def test_every_option_has_a_help_text(name):
    assert [option.name for option in options_of(name) if not re.match("[A-Za-z]", option.help or "")] == []


def test_resources_are_not_listed_as_part_of_the_query():
    assert [line.split()[0] for line in sections("mine")["Resources"]] == ["--threads", "--memory"]


def test_the_architecture_names_only_files_that_exist():
    root = Path(__file__).parents[2]
    files = [f"/{path}" for folder in ("peerd", "protos", "kernels") for path in (root / folder).rglob("*.*")]
    named = re.findall(r"`([\w/]+\.(?:py|pyx|proto|sh))`", (root / "docs" / "architecture.md").read_text())
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PEERD_HOME", raising=False)
    Path("sales.csv").write_text("invoice,product\n1,tea\n1,milk\n2,tea\n")
    for month in "march", "april":
        Path(f"{month}.dat").write_text(f"tea milk\ntea {month}\n")
        run("mine", f"{month}.dat", "--min-count", 1, "--rules", f"{month}.csv")
    with RealMesh(tmp_path, ["north", "south"]) as mesh:
        mesh.ingest(shops(mesh))
        # `diff --home` needs two rounds that asked the same.
        for command in [], ["mine"], *([name] for name in WITH_HEADINGS):
            for example in sections(*command)["Examples"]:
                program, *words = shlex.split(example)
                status, _, said = run(*words)
                assert (program, status) == ("peerd", 0), f"{example}: {said}"


def test_the_docs_list_every_error_code():
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    assert [code for code in peerd.Code if f"\n| `{code}` |" not in page] == []
