import pytest

from storage import stores
from tests.storage.bucket import Bucket


@pytest.fixture
def configure(settings, monkeypatch):
    """Points this process at the store that a server's variables name."""

    def use(env):
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        settings.STORAGE_URL, settings.STORAGE_FOLDER = env["RUNYARD_STORAGE_URL"], None
        stores._s3_store.cache_clear()

    return use


@pytest.fixture
def bucket(s3, configure):
    configure(env := s3.new_bucket())
    return Bucket(s3, env)
