"""The panels with which a job's runs open."""

from typing import Annotated

from pydantic import Field

from jobstore.spec.section import Section, line, list_of_at_most


class Panel(Section):
    """A chart over one or more metric keys."""

    keys: Annotated[tuple[Annotated[str, line(250)], ...], list_of_at_most(20)] = Field(
        default=(), description="Its keys."
    )

    def to_data(self) -> dict[str, object]:
        return {"keys": list(self.keys)}


Panels = Annotated[tuple[Panel, ...], list_of_at_most(200)]
