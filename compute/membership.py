"""Which nodes are a group's."""

from compute.backends import backend_for
from compute.models import ResourceGroup
from compute.scheduler import Node


def nodes_of(group: ResourceGroup) -> tuple[Node, ...]:
    """Asks the backend, so call it outside a transaction."""
    return tuple(backend_for(group.cluster).inventory(group.node_selector))
