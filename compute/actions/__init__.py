from compute.actions.groups import create_local_group

__all__ = ["create_local_group"]
