import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from peerd.kernels.tiers import SUPPORTED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

TIERS = ("portable", "avx2", "avx512")
MISSING_TIER = "this CPU lacks the tier"


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("PEERD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "expected.tsv").exists():
        pytest.skip("the public data sets are absent: set PEERD_DATA to their folder")
    return folder


@pytest.fixture(params=TIERS)
def tier(request, monkeypatch):
    """Runs the test once on each CPU tier."""
    if request.param not in SUPPORTED:
        pytest.skip(f"{MISSING_TIER} {request.param}")
    monkeypatch.setenv("PEERD_CPU", request.param)
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test is a failed one, unless the CPU lacks a tier."""
    report = yield
    if report.skipped and os.environ.get("CI") and MISSING_TIER not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def rigged(tmp_path_factory):
    """Three rigged daemons that hold `shops("abc")`."""
    import rigged_daemon
    from real_mesh import OPEN, RealMesh, shops

    with RealMesh(tmp_path_factory.mktemp("mesh"), "abc", OPEN, rigged_daemon.COMMAND) as mesh:
        mesh.ingest(shops("abc"))
        yield mesh
