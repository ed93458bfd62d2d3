"""Datasets and workspaces, and where replicas see them."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BeforeValidator, Field

from jobstore.spec.faults import Fault, Invalid, invalid
from jobstore.spec.scalars import as_bool, shown
from jobstore.spec.section import Section, line, one_line


def _mount_path(value: object) -> str:
    text = one_line(value, 1000)
    path = PurePosixPath("/", text.lstrip("/"))
    if not text.startswith("/") or ".." in path.parts or not path.name:
        raise invalid(f"Nothing can be mounted at {shown(text)}.", "Give an absolute path such as /data.")
    return str(path)


MountPath = Annotated[str, BeforeValidator(_mount_path)]


class Mount(Section):
    """A dataset or a workspace, seen at a path."""

    dataset: Annotated[str, line(200)] | None = Field(default=None, description="The dataset's name.")
    workspace: Annotated[str, line(200)] | None = Field(default=None, description="The workspace's name.")
    path: MountPath = Field(default="", description="The absolute path at which replicas see it.")
    read_only: Annotated[bool, BeforeValidator(as_bool)] = Field(
        default=False, description="Forbid writing to a workspace. A dataset is always read-only."
    )

    @classmethod
    def given(cls, data: object) -> dict[str, object]:
        given = super().given(data)
        return {"read_only": "dataset" in given} | given

    @classmethod
    def conflicts(cls, given: Mapping[str, object]) -> Iterator[Fault]:
        if ("dataset" in given) == ("workspace" in given):
            yield Fault("A mount names one dataset or one workspace.", "Write {dataset: NAME, path: /data}.")
        if "path" not in given:
            yield Fault("The mount has no path.", "Add one, such as path: /data.", ("path",))

    def to_data(self) -> dict[str, object]:
        data = self.changed()
        if self.dataset:
            del data["read_only"]
        return data


def consistent_mounts(mounts: tuple[Mount, ...]) -> tuple[Mount, ...]:
    faults = []
    for index, mount in enumerate(mounts):
        if mount.dataset and not mount.read_only:
            faults.append(Fault("A dataset is read-only.", "Use a workspace to write.", (index, "read_only")))
        if any(mount.path == earlier.path for earlier in mounts[:index]):
            faults.append(Fault(f"Two mounts use {shown(mount.path)}.", "Move one.", (index, "path")))
    if faults:
        raise Invalid(faults)
    return mounts
