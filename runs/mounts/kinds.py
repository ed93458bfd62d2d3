"""The module of each kind of mount. The package's docstring describes them."""

from importlib import import_module
from typing import Protocol, cast

from accounts.models import Project
from compute.backends.volumes import Source
from compute.models import ResourceGroup
from jobstore.spec import Mount
from runs.models import RunMount


class Kind(Protocol):
    def find(self, project: Project, mount: Mount, record: RunMount) -> None: ...

    def check(self, project: Project, record: RunMount, group: ResourceGroup) -> None: ...

    def source(self, record: RunMount) -> Source: ...

    def choices(self, project: Project) -> list[str]: ...

    def url(self, record: RunMount) -> str | None: ...


def kind_named(name: str) -> Kind:
    """`name` is one of the spec's SOURCE_KINDS."""
    return cast(Kind, import_module(f"runs.mounts.{name}"))
