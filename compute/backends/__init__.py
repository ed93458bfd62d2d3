import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from accounts.encryption import decrypt
from accounts.errors import Refused
from compute.backends.base import Backend, Unreachable
from compute.backends.local.backend import LocalBackend
from compute.backends.simulated import SimulatedBackend
from compute.models import Cluster

if TYPE_CHECKING:
    from compute.backends.kubernetes.backend import KubernetesBackend

_connecting = threading.Lock()


def backend_for(cluster: Cluster) -> Backend:
    """May raise Unreachable."""
    if cluster.is_simulated:
        return SimulatedBackend()
    return LocalBackend() if cluster.kind == Cluster.Kind.LOCAL else kubernetes_backend(cluster)


def kubernetes_backend(cluster: Cluster) -> "KubernetesBackend":
    with _connecting:
        return _connected(cluster.pk, cluster.name, cluster.kubeconfig_ciphertext)


@lru_cache(maxsize=256)
def _connected(cluster_id: str, name: str, ciphertext: str) -> "KubernetesBackend":
    """One for each process, since it holds the watches. A server with no cluster never loads the client."""
    from compute.backends.kubernetes.backend import KubernetesBackend

    try:
        kubeconfig = ciphertext and decrypt(ciphertext, f"The kubeconfig of the cluster {name}")
    except Refused as refused:
        raise Unreachable(str(refused)) from None
    return KubernetesBackend(cluster_id, name, kubeconfig)
