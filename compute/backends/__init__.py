from compute.backends.base import Backend
from compute.backends.local.backend import LocalBackend
from compute.models import Cluster


def backend_for(cluster: Cluster) -> Backend:
    return LocalBackend()
