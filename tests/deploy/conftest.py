"""The package and the image, each built once, from a copy of the working tree."""

import os
import shutil
import sys

import pytest
from containers import unique_name
from shipping import TOP, need, run

DEBIAN_WITH_PYTHON = {(3, 11): "bookworm", (3, 13): "trixie"}


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A git repository with the files that a commit of the working tree would have."""
    need("git")
    if not (TOP / ".git").exists():
        pytest.skip("this is no git checkout")
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=TOP).stdout.split("\0"):
        if (TOP / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(TOP / name, folder / name)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for arguments in ["init"], ["add", "."], ["commit", "--message=all"]:
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="session")
def wheels(source, tmp_path_factory):
    """The wheels of all that the image needs. pip builds peerd's from the sdist, as it would to install."""
    sdists, folder = tmp_path_factory.mktemp("sdist"), tmp_path_factory.mktemp("wheels")
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", sdists, source)
    [sdist] = sdists.iterdir()
    run(sys.executable, "-m", "pip", "wheel", "--wheel-dir", folder, f"{sdist}[excel,metrics]")
    return folder


@pytest.fixture(scope="session")
def base_image():
    """One with this Python. Made from Debian's packages, so that no registry is needed, and kept for the next run."""
    need("docker")
    if sys.platform != "linux" or run("docker", "info", check=False).returncode:
        pytest.skip("there is no Docker engine on a Linux host")
    if named := os.environ.get("PEERD_TEST_BASE"):
        return named
    suite = DEBIAN_WITH_PYTHON.get(sys.version_info[:2]) or pytest.skip("set PEERD_TEST_BASE to python:3.X-slim")
    name = f"peerd-test-base:{suite}"
    if run("docker", "image", "inspect", name, check=False).returncode:
        need("mmdebstrap", root=True)
        make = f"mmdebstrap --quiet --variant=apt --include=python3-venv {suite} - http://deb.debian.org/debian"
        run("bash", "-o", "pipefail", "-c", f"{make} | docker import - {name}")
    return name


@pytest.fixture(scope="session")
def image(base_image, source, wheels):
    name = unique_name()
    shutil.copytree(wheels, source / "docker" / "wheels")
    offline = "--network=none", f"--build-arg=BASE={base_image}", "--build-arg=WHEELS=docker/wheels"
    build = "docker", "build", "--force-rm", "--file=docker/Dockerfile", *offline
    # The first stage gets a name only so that it can be removed.
    run(*build, "--target=build", f"--tag={name}:build", ".", cwd=source)
    try:
        run(*build, f"--tag={name}", ".", cwd=source)
        yield name
    finally:
        run("docker", "image", "rm", name, f"{name}:build", check=False)
