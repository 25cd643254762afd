"""peerd works where a user installs it: outside the checkout, with only the dependencies that it declares."""

import shutil
import sys
from pathlib import Path

import pytest
from shipping import LEAST, SHOPS, itemsets_in, right_itemsets, run

pytestmark = pytest.mark.timeout(1200)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["a wheel built from the sdist", "a git URL"])
def test_peerd_mines_when_installed_from(origin, source, wheels, programs, tmp_path):
    outside = {"cwd": tmp_path, "env": {"PYTHONPATH": ""}}
    pip = sys.executable, "-m", "pip", "--python", programs / "python"
    run(*pip, "uninstall", "--yes", "peerd", **outside)
    assert not (programs / "peerd").exists()
    package = f"git+{source.as_uri()}" if "git" in origin else next(wheels.glob("peerd-*.whl"))
    run(*pip, "install", "--no-compile", "--find-links", wheels, package, **outside)

    place = run(programs / "python", "-c", "import peerd; print(peerd.__file__)", **outside).stdout
    assert Path(place).is_relative_to(programs.parent)
    for shops in ["north"], list(SHOPS):
        files = [SHOPS[shop] for shop in shops]
        run(programs / "peerd", "mine", *files, "--min-count", LEAST, "--itemsets", "found.jsonl", **outside)
        assert itemsets_in((tmp_path / "found.jsonl").read_text()) == right_itemsets(shops)
    assert "charcoal" in run(programs / "peerd", "mine", SHOPS["south"], "--min-support", "5%", **outside).stdout
    refused = run(programs / "peerd", "mine", *files, "--min-count=1", "--ray=auto", check=False, **outside)
    assert refused.returncode == 2 and "peerd[ray]" in refused.stderr


def test_the_wheel_has_every_file_of_the_package(source, wheels):
    listed = run(sys.executable, "-m", "zipfile", "--list", next(wheels.glob("peerd-*.whl"))).stdout.split()
    assert set(run("git", "ls-files", "peerd", cwd=source).stdout.split()) <= set(listed)


def build_one_kernel(folder, **env):
    command = sys.executable, "setup.py", "build_ext", "--inplace", "--build-lib=build/lib"
    return run(*command, cwd=folder, env={"PEERD_KERNELS": "cpu", **env}, check=False)


def test_a_build_removes_the_modules_of_kernels_that_are_gone(source, tmp_path):
    shutil.copytree(source, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git", "wheels"))
    folders = tmp_path / "peerd/kernels", tmp_path / "build/lib/peerd/kernels"
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        for name in "renamed", "renamed_avx2", "search":
            (folder / f"{name}.abi3.so").touch()
    assert build_one_kernel(tmp_path).returncode == 0
    for folder in folders:
        assert {module.name.partition(".")[0] for module in folder.glob("*.so")} == {"_cython", "cpu", "search"}


def test_a_build_names_the_compiler_that_it_needs(source, tmp_path):
    shutil.copytree(source, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git", "wheels"))
    # Stands in for the C++ library of GCC 10, which formats only integers.
    (tmp_path / "charconv").write_text("namespace std { void to_chars(char*, char*, double) = delete; }\n")
    done = build_one_kernel(tmp_path, CPLUS_INCLUDE_PATH=tmp_path)
    assert done.returncode and "GCC 11 or later" in done.stderr.splitlines()[-1]
