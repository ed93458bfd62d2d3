"""The job spec: every key of job.yaml, typed."""

import json
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from jobstore.spec.buckets import BucketFolder, ConnectionName, code_conflicts, code_in
from jobstore.spec.faults import Fault, Invalid, collecting, invalid, refusing, suggestion
from jobstore.spec.mounts import Mount, MountPath, consistent_mounts
from jobstore.spec.multiples import unknown_factors
from jobstore.spec.overlays import RIVALS, Overlay, Preset, Presets, Roles, Stage, Stages, overlaid
from jobstore.spec.panels import Panel, Panels
from jobstore.spec.parameters import (
    Parameter,
    ParameterName,
    checked_values,
    with_distinct_aliases,
    with_values,
)
from jobstore.spec.patterns import MetricPatterns
from jobstore.spec.roles import MAX_REPLICAS, DeclaredRole, Replicas, Resources, Role, Script
from jobstore.spec.runtime import (
    Framework,
    Image,
    MinSlice,
    Packages,
    Price,
    Restarts,
    StopGrace,
    TimeLimit,
    VariableName,
    Variables,
)
from jobstore.spec.scalars import as_bool, is_null, resolved, shown
from jobstore.spec.section import (
    AS_WRITTEN,
    WITHOUT_REPEATS,
    Section,
    line,
    list_of_at_most,
    mapping_of_at_most,
    one_of,
    paragraphs,
    whole_number,
    words_or_list,
)
from jobstore.spec.units import format_bytes, format_duration
from jobstore.spec.yaml_writer import dump_yaml

DEFAULT_ENVIRONMENT = "python"
NO_COMMAND = "<command>"
MAX_SPEC_BYTES = 128 * 1024

Platform = Literal["fedml", "oicm", "ngc", "tione", "tfjob", "pytorchjob", "mpijob", "skypilot"]
Priority = Literal["low", "normal", "high"]
Name = Annotated[str, line(100), AfterValidator(lambda name: unicodedata.normalize("NFC", name))]
Port = Annotated[int, Field(ge=1, le=65535), whole_number(1, 65535)]


class JobSpec(Section):
    """A Runyard job. Only command is required."""

    name: Name | None = Field(default=None, description="The job's name, in any script.")
    description: Annotated[str, paragraphs(10_000)] = Field(default="", description="What the job does.")
    code: Annotated[str, BeforeValidator(code_in)] | None = Field(
        default=".", description="The folder of code, relative to this file or in S3; null for no code."
    )
    code_connection: ConnectionName | None = Field(
        default=None, description="With code: s3://BUCKET/FOLDER, the project's connection that opens it."
    )
    environment: Annotated[str, line(100)] | None = Field(
        default=None, description="A named environment, such as pytorch. The default is python."
    )
    image: Image | None = Field(default=None, description="A container image, instead of an environment.")
    pip: Packages = Field(
        default=(), description="Packages to add to the environment, such as einops==0.8.0."
    )
    bootstrap: Script | None = Field(default=None, description="Shell commands to run before the command.")
    command: Script | None = Field(default=None, description="The shell command that each replica runs.")
    framework: Framework = Field(default="none", description="How the replicas find each other.")
    nodes: Replicas = Field(default=1, description='The number of replicas of a single role, "worker".')
    roles: Roles = Field(default_factory=dict, description="Roles by name, instead of nodes.")
    resources: Resources = Field(default_factory=Resources, description="What each replica reserves.")
    parameters: Annotated[
        dict[ParameterName, Parameter], mapping_of_at_most(200), AfterValidator(with_distinct_aliases)
    ] = Field(
        default_factory=dict, description="Values chosen at launch, read by the code as runyard.params."
    )
    env: Variables = Field(
        default_factory=dict, description="Environment variables. Values are kept as written."
    )
    secrets: Annotated[tuple[VariableName, ...], list_of_at_most(100), WITHOUT_REPEATS] = Field(
        default=(), description="Secrets of the project to set as environment variables."
    )
    mounts: Annotated[tuple[Mount, ...], list_of_at_most(32), AfterValidator(consistent_mounts)] = Field(
        default=(), description="Datasets, models, workspaces and other storage to mount."
    )
    ports: Annotated[tuple[Port, ...], list_of_at_most(16), WITHOUT_REPEATS] = Field(
        default=(), description="Ports on which the job serves."
    )
    after: Annotated[tuple[Annotated[str, line(100)], ...], words_or_list(32), WITHOUT_REPEATS] = Field(
        default=(), description="Runs of the project, by number or id, that must succeed before this starts."
    )
    max_restarts: Restarts = Field(default=0, description="How often a run that fails is started again.")
    stall_limit: TimeLimit | None = Field(
        default=None, description="No new step and no log line for this long, such as 20m, counts as a hang."
    )
    idle_limit: TimeLimit | None = Field(
        default=None, description="Stop a run that nobody uses and that computes nothing for this long."
    )
    time_limit: TimeLimit | None = Field(default=None, description="How long a run may take, such as 10h.")
    stop_grace: StopGrace = Field(
        default=30, description="The time between TERM and KILL on a stop: 30s by default, up to 1h."
    )
    priority: Annotated[Priority, one_of(*get_args(Priority))] = Field(
        default="normal", description="The run's priority in the queue."
    )
    preemptible: Annotated[bool, BeforeValidator(as_bool)] = Field(
        default=False, description="It may be stopped and queued again for another run, and may borrow quota."
    )
    min_slice: MinSlice = Field(
        default=300,
        description="How long an attempt is safe from preemption: 5m by default, up to 2h.",
    )
    tags: Annotated[tuple[Annotated[str, line(50)], ...], list_of_at_most(32), WITHOUT_REPEATS] = Field(
        default=(), description="Labels to find the job and its runs by."
    )
    panels: Panels = Field(default=(), description="The panels that a run's Metrics tab opens with.")
    metric_patterns: MetricPatterns = Field(
        default=None, description="Regular expressions that find numbers in the log, in place of the default."
    )
    log_destinations: Annotated[tuple[Annotated[str, line(63)], ...], list_of_at_most(8), WITHOUT_REPEATS] = (
        Field(default=(), description="The project's destinations to which its runs also ship their log.")
    )
    max_price_per_hour: Price | None = Field(
        default=None, description="A launch that would cost more, for all replicas together, is refused."
    )
    platform: Annotated[Platform, one_of(*get_args(Platform))] | None = Field(
        default=None, description="The job gets the variables and paths that this platform would give it."
    )
    fedml_config: Annotated[str, paragraphs(65_536)] | None = Field(
        default=None, description="On platform fedml: YAML 1.1 sections to lay over config/fedml_config.yaml."
    )
    output_path: MountPath | None = Field(
        default=None, description="A second path of the output folder, such as /results."
    )
    output_to: BucketFolder | None = Field(
        default=None, description="A folder in S3 that also gets each replica's output and model."
    )
    stages: Stages = Field(
        default_factory=dict, description="A launch makes one run for each, to start after the one before."
    )
    presets: Presets = Field(
        default_factory=dict,
        description="Sizes of the job, smallest first. A launch takes the last that its group can ever run.",
    )
    unfinished: Annotated[tuple[Annotated[str, line(500)], ...], list_of_at_most(500), WITHOUT_REPEATS] = (
        Field(
            default=(),
            description="What a converted job still lacks. It cannot be launched until this is removed.",
        )
    )

    @property
    def environment_name(self) -> str | None:
        return None if self.image else self.environment or DEFAULT_ENVIRONMENT

    @property
    def code_folder(self) -> str | None:
        """The folder that a launch sends. Replicas fetch code in S3 themselves."""
        return None if self.code_connection else self.code

    @property
    def last_stage(self) -> "JobSpec":
        """The job itself if it has no stages."""
        return list(self.resolved_stages().values())[-1]

    def resolved_stages(self) -> dict[str, "JobSpec"]:
        """What each run of a launch gets. Without stages there is one, with no name."""
        if not self.stages:
            return {"": self}
        whole = self.model_copy(update={"stages": {}, "presets": {}})
        # `multiple_of` counts the processes of the last stage.
        free = {name: each.model_copy(update={"multiple_of": ()}) for name, each in self.parameters.items()}
        early, last = whole.model_copy(update={"parameters": free}), list(self.stages)[-1]
        return {
            name: overlaid(whole if name == last else early, stage) for name, stage in self.stages.items()
        }

    @classmethod
    def of_stages(cls, stages: Mapping[str, "JobSpec"]) -> "JobSpec":
        """The way back from `resolved_stages`."""
        shared = list(stages.values())[-1].changed()
        own = {
            name: Stage.model_construct(
                **{k: v for k, v in spec.changed().items() if k in Stage.model_fields}
            )
            for name, spec in stages.items()
        }
        return cls.model_construct(
            stages=own, **{k: v for k, v in shared.items() if k not in Stage.model_fields}
        )

    def resolved_roles(self) -> dict[str, Role]:
        """With stages, those of the last."""
        if self.stages:
            return self.last_stage.resolved_roles()
        declared = self.roles or {"worker": DeclaredRole(replicas=self.nodes)}
        return {
            name: Role(
                replicas=role.replicas,
                command=role.command or self.command,
                resources=role.resources or self.resources,
                group=role.group,
            )
            for name, role in declared.items()
        }

    def parameter_values(self) -> dict[str, object]:
        """Each parameter's default. After `with_parameters`, none is missing."""
        return {
            name: parameter.default for name, parameter in self.parameters.items() if not parameter.required
        }

    def with_parameters(self, values: Mapping[str, object]) -> "JobSpec":
        """This spec with `values`, as text or typed, for its defaults. Every parameter must have one."""
        with refusing():
            return _within_size(self.model_copy(update={"parameters": with_values(self.parameters, values)}))

    def with_preset(self, name: str) -> "JobSpec":
        """This spec at that size, with no presets left to choose from."""
        if name not in self.presets:
            cure = f"Choose from {', '.join(self.presets)}." if self.presets else "It has none."
            with refusing():
                raise Invalid([Fault(f"The job has no preset {shown(name)}.", cure, ("preset",))])
        preset = self.presets[name]
        valued = {
            key: self.parameters[key].model_copy(update={"default": value})
            for key, value in preset.parameters.items()
        }
        staged = {key: overlaid(self.stages[key], stage) for key, stage in preset.stages.items()}
        merged = {"parameters": self.parameters | valued, "stages": self.stages | staged, "presets": {}}
        return overlaid(self, preset).model_copy(update=merged)

    def with_settings(self, settings: Mapping[str, object]) -> "JobSpec":
        """This spec with top-level keys replaced. `resources` and `env` merge; None or "" clears a key.

        A key that the last stage has for itself is replaced there, where it would otherwise have no effect.
        """
        data = self.to_data()
        stages = list(data.get("stages", {}).values())
        last = stages[-1] if stages else {}
        changes = _blanks_as_none(settings)
        for key, rival in (("image", "environment"), ("environment", "image")):
            if changes.get(key) is not None:
                data.pop(rival, None)
        for key, value in changes.items():
            holder = last if key != "env" and last.keys() & {key, RIVALS.get(key)} else data
            if key == "resources" and isinstance(value, Mapping):
                value = holder.get(key, {}) | _blanks_as_none(value)
            elif key == "env" and isinstance(value, Mapping):
                for stage in stages:
                    stage[key] = {k: v for k, v in stage.get(key, {}).items() if k not in value}
                value = {k: v for k, v in {**self.env, **value}.items() if v is not None}
            holder[key] = value
            if value is None:
                data[key] = None
        return spec_from_data(data)

    def to_data(self) -> dict[str, Any]:
        """JSON as a user would write it, without the defaults."""
        return _keys_written(self)

    def to_yaml(self) -> str:
        return dump_yaml(self.to_data())

    @classmethod
    def given(cls, data: object) -> dict[str, object]:
        given = super().given(data)
        if isinstance(data, Mapping) and "code" in data and is_null(data["code"]):
            given["code"] = None
        return given

    @classmethod
    def conflicts(cls, given: Mapping[str, object]) -> Iterator[Fault]:
        roles = given.get("roles")
        yield from Overlay.conflicts(given)
        yield from code_conflicts(given)
        env, secrets = given.get("env"), given.get("secrets")
        if isinstance(env, Mapping) and isinstance(secrets, list | tuple):
            for name in env:
                if name in map(resolved, secrets):
                    yield Fault("This variable is also listed in secrets.", "Keep one.", ("env", name))
        if "command" in given or given.get("stages"):  # each stage is checked as a job of its own
            return
        if not roles:
            yield Fault("The job has no command.", "Add one, such as: command: python train.py", ("command",))
        elif isinstance(roles, Mapping):
            for name, role in roles.items():
                fields = dict(role) if isinstance(role, Mapping | DeclaredRole) else {}
                if is_null(fields.get("command")):
                    cure = "Give it one, or give the job one for all its roles."
                    yield Fault("The role has no command.", cure, ("roles", name, "command"))


def spec_from_data(data: Mapping[str, object]) -> JobSpec:
    """Read an API body, or what `to_data` gave."""
    with refusing():
        return checked_spec(data)


def checked_spec(data: object) -> JobSpec:
    """`spec_from_data` for readers, which add a file and line to each fault."""
    faults: list[Fault] = []
    with collecting(faults):
        spec = JobSpec.model_validate(data, context=AS_WRITTEN)
    if faults:
        raise Invalid(faults)
    presets = {}
    for name, preset in spec.presets.items():
        with collecting(faults, "presets", name):
            presets[name] = _fitted(preset, spec)
    spec = spec.model_copy(update={"presets": presets})
    # A fault of the job itself is not repeated for each preset.
    faults += [*unknown_factors(spec.parameters), *_faults_when_laid_over(spec)] or [
        fault.under("presets", name)
        for name in presets
        for fault in _faults_when_laid_over(spec.with_preset(name))
    ]
    if faults:
        raise Invalid(faults)
    return _within_size(spec)


def _fitted(preset: Preset, spec: JobSpec) -> Preset:
    """With its values in the types of the job's parameters."""
    known = f"It has {', '.join(spec.stages)}." if spec.stages else "It has none."
    faults = [
        Fault(f"The job has no stage {shown(name)}.", suggestion(name, spec.stages, known), ("stages", name))
        for name in preset.stages
        if name not in spec.stages
    ]
    with collecting(faults):
        values = checked_values(spec.parameters, preset.parameters)
    if faults:
        raise Invalid(faults)
    return preset.model_copy(update={"parameters": values})


def _faults_when_laid_over(spec: JobSpec) -> Iterator[Fault]:
    for name, stage in spec.resolved_stages().items():
        faults = list(JobSpec.conflicts(stage.changed()))
        if (replicas := sum(role.replicas for role in stage.roles.values())) > MAX_REPLICAS:
            faults += [
                Fault(f"The roles have {replicas} replicas.", f"Keep at most {MAX_REPLICAS}.", ("roles",))
            ]
        yield from (fault.under("stages", name) if name else fault for fault in faults)


def _within_size(spec: JobSpec) -> JobSpec:
    if len(json.dumps(spec.to_data(), ensure_ascii=False).encode()) > MAX_SPEC_BYTES:
        raise invalid(
            f"The job's settings take more than {format_bytes(MAX_SPEC_BYTES)}B.",
            "Move long scripts and values into files in the code folder.",
        )
    return spec


def _blanks_as_none(fields: Mapping[str, object]) -> dict[str, object]:
    return {k: None if isinstance(v, str) and not v.strip() else v for k, v in fields.items()}


def _keys_written(section: JobSpec | Overlay) -> dict[str, Any]:
    data: dict[str, Any] = {key: _written(value) for key, value in section.changed().items()}
    for key in data.keys() & {"stall_limit", "idle_limit", "time_limit", "stop_grace", "min_slice"}:
        data[key] = format_duration(data[key])
    return {"help": data["help"]} | data if "help" in data else data


def _written(value: object) -> object:
    if isinstance(value, Overlay):
        return _keys_written(value)
    if isinstance(value, Resources | DeclaredRole | Parameter | Mount | BucketFolder | Panel):
        return value.to_data()
    if isinstance(value, dict):
        return {key: _written(item) for key, item in value.items()}
    return [_written(item) for item in value] if isinstance(value, tuple | list) else value
