"""The layout of a run's panels: what its job file ships, under what its project has saved for the job."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from django.db import transaction
from pydantic import BeforeValidator, Field

from accounts.access import require_role
from accounts.errors import Conflict
from accounts.models import Role, User
from jobstore.spec.faults import Fault, Invalid, collecting, invalid, refusing
from jobstore.spec.panels import MetricKey, Panel, Panels
from jobstore.spec.scalars import shown
from jobstore.spec.section import WITHOUT_REPEATS, Section, list_of_at_most
from runs.models import Run
from runs.models.layouts import SavedLayout
from runyard.agent.wire import MAX_RUN_KEYS

MAX_EDITED = 500


def _by_key(value: object) -> object:
    if not isinstance(value, Mapping):
        raise invalid(f"Expected a mapping, but found {shown(value)}.", 'Write {"KEY": PANEL}.')
    if len(value) > MAX_EDITED:
        raise invalid(f"{len(value):,} automatic panels are edited.", f"Keep at most {MAX_EDITED}.")
    return value


Keys = Annotated[tuple[MetricKey, ...], list_of_at_most(MAX_RUN_KEYS), WITHOUT_REPEATS]


class Arrangement(Section):
    """All but `panels` are about the automatic panels, which go by their keys."""

    panels: Panels | None = None  # None follows the job file
    edited: Annotated[dict[MetricKey, Panel], BeforeValidator(_by_key)] = Field(default_factory=dict)
    removed: Keys = ()
    order: Keys = ()

    def to_data(self) -> dict[str, Any]:
        return {
            "panels": None if self.panels is None else [panel.to_data() for panel in self.panels],
            "edited": {key: panel.to_data() for key, panel in self.edited.items()},
            "removed": list(self.removed),
            "order": list(self.order),
        }


@dataclass(frozen=True)
class Layout:
    panels: list[dict[str, Any]]
    edited: dict[str, dict[str, Any]]
    removed: list[str]
    order: list[str]
    is_saved: bool
    revision: str


def layout_of(run: Run) -> Layout:
    return _layout(
        run, SavedLayout.objects.filter(**_owner(run)).values_list("layout_json", flat=True).first()
    )


def save_layout(run: Run, data: object, *, revision: str | None, actor: User) -> Layout:
    """With a `revision`, only if the layout is still the one that was read."""
    require_role(actor, run.project, Role.MEMBER)
    arrangement = _checked(data)
    if arrangement.panels == run.spec.panels:  # so that a later version's panels still arrive
        arrangement = arrangement.model_copy(update={"panels": None})
    with transaction.atomic():
        saved, _ = SavedLayout.objects.select_for_update().get_or_create(**_owner(run))
        if revision not in (None, _layout(run, saved.layout_json).revision):
            raise Conflict.because(
                "The layout has changed since it was read.", field="revision", cure="Read it again."
            )
        if arrangement.changed():
            saved.layout_json = json.dumps(arrangement.to_data())
            saved.save(update_fields=["layout_json"])
            return _layout(run, saved.layout_json)
        saved.delete()
    return _layout(run, None)


def reset_layout(run: Run, *, actor: User) -> Layout:
    return save_layout(run, {}, revision=None, actor=actor)


def _owner(run: Run) -> dict[str, Any]:
    if run.is_external:
        return {"project_id": run.project_id, "job_id": None, "run_name": run.name}
    return {"project_id": run.project_id, "job_id": run.launched_version.job_id, "stage": run.stage or ""}


def _layout(run: Run, layout_json: str | None) -> Layout:
    data = json.loads(layout_json) if layout_json else Arrangement().to_data()
    if data["panels"] is None:
        data["panels"] = [panel.to_data() for panel in run.spec.panels]
    revision = hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]
    return Layout(**data, is_saved=bool(layout_json), revision=revision)


def _checked(data: object) -> Arrangement:
    faults: list[Fault] = []
    with refusing():
        with collecting(faults):
            return Arrangement.model_validate(data)
        raise Invalid(faults)
