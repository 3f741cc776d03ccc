import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS), str(TESTS / "system")]
# First, so that the pinned helm and kubectl outrank any that the machine has.
os.environ["PATH"] = f"{TESTS.parent / '.tools/bin'}:{os.environ['PATH']}"
pytest.register_assert_rewrite("rig")

import system.conftest
from rig.charts import Charts
from rig.cluster import Cluster

# The system tests' fixtures, which pytest would otherwise offer only inside their own folder.
for name, fixture in vars(system.conftest).items():
    if not name.startswith(("_", "pytest_")):
        globals()[name] = fixture


@pytest.fixture(scope="session")
def charts(tmp_path_factory):
    return Charts(tmp_path_factory.mktemp("charts"))


@pytest.fixture(scope="session")
def cluster():
    with tempfile.TemporaryDirectory(prefix="holdfast-") as path, ExitStack() as stack:
        yield Cluster(Path(path), stack)
