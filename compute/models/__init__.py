from compute.models.claims import Allocation, Forecast, QueueEntry, Usage
from compute.models.clusters import (
    Cluster,
    CustomEnvironment,
    HostFolder,
    ProjectEnvironment,
    RegistryCredential,
    SimulatedNode,
)
from compute.models.groups import Autoscale, InstanceType, NodeSetting, Quota, ResourceGroup

__all__ = [
    "Allocation",
    "Autoscale",
    "Cluster",
    "CustomEnvironment",
    "Forecast",
    "HostFolder",
    "InstanceType",
    "NodeSetting",
    "ProjectEnvironment",
    "QueueEntry",
    "Quota",
    "RegistryCredential",
    "ResourceGroup",
    "SimulatedNode",
    "Usage",
]
