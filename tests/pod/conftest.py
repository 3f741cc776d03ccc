"""Run by `./dev pod`, which makes the pieces and the network namespace that these checks need."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "system"), str(TESTS / "deploy")]
pytest.register_assert_rewrite("support", "rig", "lab")

from lab.guest import HOST, Guest
from lab.kubernetes import Kubernetes
from lab.namespace import Namespace
from rig.charts import Charts
from support.opa import Opa, Tap
from support.server import Server


@pytest.fixture(scope="session")
def lasting():
    """A folder and a list of things to undo, for the whole run."""
    with tempfile.TemporaryDirectory() as path, ExitStack() as stack:
        yield Path(path), stack


@pytest.fixture(scope="session")
def guest(lasting):
    return Guest(*lasting)


@pytest.fixture(scope="session")
def cluster(lasting, guest):
    return Kubernetes(*lasting, guest)


@pytest.fixture(scope="session")
def charts(tmp_path_factory):
    return Charts(tmp_path_factory.mktemp("charts"))


@pytest.fixture(scope="session")
def opa(lasting):
    folder, cleanup = lasting
    running = Opa(folder)
    cleanup.callback(running.stop)
    return running


@pytest.fixture
def pdp(guest, opa):
    opa.set_facts()
    server = Tap(opa, address=(HOST, 0))
    yield server
    server.stop()


class Upstream(Server):
    """Where a pod's nginx sends every request. `peers` has the address of each one's pod."""

    def __init__(self, address):
        self.peers = []
        super().__init__(address=address)

    def receive(self, request):
        self.peers.append(request.socket.getpeername()[0])
        return super().receive(request)


@pytest.fixture
def upstream(guest):
    server = Upstream(address=(HOST, 8081))
    yield server
    server.stop()


@pytest.fixture
def namespace(cluster, charts, pdp):
    made = Namespace(cluster, charts, pdp)
    yield made
    made.remove()
