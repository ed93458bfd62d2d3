import os
import sys
from pathlib import Path

import pytest

from tests.support.no_way_out import no_way_out
from tests.support.server import Server
from tests.training_templates.harness import FASHION_MNIST, HOME, MODELS, Trainer, prepare, share_packages

# A template finds the shared code beside its own.
sys.path.append(str(Path(__file__).parents[2] / "training_templates"))


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("template"):
            item.add_marker(pytest.mark.timeout(3000))


@pytest.fixture(scope="session")
def cache():
    return Path(os.environ.get("RUNYARD_TEST_CACHE", HOME / "cache"))


@pytest.fixture
def trainer(request, tmp_path, cache):
    MODELS.mkdir(parents=True, exist_ok=True)
    server = Server(tmp_path / "home", cache=cache, migrated=True)
    with server.start():
        share_packages(server, cache)
        for folder in (MODELS, FASHION_MNIST):
            assert folder.is_dir(), "Install Debian's dataset-fashion-mnist."
            server.post("/host-folders", path=str(folder))
        for slug in request.node.get_closest_marker("template").args:
            prepare(server, slug)
    with no_way_out(), server.start():
        yield Trainer(server)
