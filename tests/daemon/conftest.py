import pytest
import rigged_daemon
from real_mesh import OPEN, RealMesh, shops


@pytest.fixture(scope="module")
def rigged(tmp_path_factory):
    """Three rigged daemons that hold `shops("abc")`."""
    with RealMesh(tmp_path_factory.mktemp("mesh"), "abc", OPEN, rigged_daemon.COMMAND) as mesh:
        mesh.ingest(shops("abc"))
        yield mesh
