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
from compute.models.storage import CacheSetting, RegisteredStorage, StorageGrant

__all__ = [
    "Allocation",
    "Autoscale",
    "CacheSetting",
    "Cluster",
    "CustomEnvironment",
    "Forecast",
    "HostFolder",
    "InstanceType",
    "NodeSetting",
    "ProjectEnvironment",
    "QueueEntry",
    "Quota",
    "RegisteredStorage",
    "RegistryCredential",
    "ResourceGroup",
    "SimulatedNode",
    "StorageGrant",
    "Usage",
]
