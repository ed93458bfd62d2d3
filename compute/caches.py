"""What a cluster's nodes keep of what they have staged."""

from compute.backends.volumes import Cache
from compute.environments import BASE, environments
from compute.models import CacheSetting, Cluster


def cache_of(cluster: Cluster) -> Cache:
    setting = CacheSetting.objects.filter(cluster=cluster).first()
    if setting is None:
        return Cache()
    return Cache(setting.size, setting.storage_class, environments()[BASE].image)
