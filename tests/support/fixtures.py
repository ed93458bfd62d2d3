import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from compute.actions import create_local_group
from jobstore.builtin import list_builtin_template
from tests.support.server import Server


@pytest.fixture(scope="session")
def environment_cache(tmp_path_factory):
    """Shared by every server of a test run, so that each environment is installed once."""
    if kept := os.environ.get("RUNYARD_TEST_CACHE"):
        return Path(kept)
    own = tmp_path_factory.getbasetemp()
    return (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"


@pytest.fixture(scope="session")
def _shared_server(tmp_path_factory, environment_cache):
    home = tmp_path_factory.mktemp("server") / "home"
    with Server(home, cache=environment_cache, migrated=True).start() as server:
        yield server


@pytest.fixture
def server(_shared_server):
    """A running server with nothing live on it. Other tests' finished runs are there."""
    yield _shared_server
    _shared_server.stop_everything()


@pytest.fixture
def new_server(tmp_path, environment_cache):
    """`new_server(env=…)` starts one of the test's own, to kill or to reconfigure."""
    with ExitStack() as servers:

        def start(home=tmp_path / "home", migrated=True, **options):
            server = Server(home, cache=environment_cache, migrated=migrated, **options)
            return servers.enter_context(server.start())

        yield start


@pytest.fixture
def store(db):
    """Two of the built-in templates, for tests in this process that need not change when more are added."""
    list_builtin_template("digits")
    list_builtin_template("fashion-mnist")


@pytest.fixture
def local_group(organization):
    """For tests that run in this process. No background work runs there, so a launch stays queued."""
    return create_local_group(organization)


@pytest.fixture
def sandbox_assumed(monkeypatch):
    """Lets members launch in this process, whether or not the machine has bubblewrap."""
    monkeypatch.setattr("compute.backends.local.backend.LocalBackend.restriction", lambda self: None)
