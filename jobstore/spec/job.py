"""The job spec: every key of job.yaml, typed."""

import json
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from jobstore.spec.buckets import BucketFolder, ConnectionName, code_conflicts, code_in
from jobstore.spec.faults import Fault, Invalid, collecting, invalid, refusing
from jobstore.spec.mounts import Mount, MountPath, consistent_mounts
from jobstore.spec.panels import Panel, Panels
from jobstore.spec.parameters import Parameter, ParameterName, with_values
from jobstore.spec.patterns import MetricPatterns
from jobstore.spec.roles import MAX_REPLICAS, DeclaredRole, Replicas, Resources, Role, RoleName, Script
from jobstore.spec.runtime import (
    MinSlice,
    PipRequirement,
    Price,
    StopGrace,
    TimeLimit,
    VariableName,
    VariableValue,
)
from jobstore.spec.scalars import as_bool, is_null, resolved
from jobstore.spec.section import (
    AS_WRITTEN,
    WITHOUT_REPEATS,
    Section,
    line,
    list_of_at_most,
    mapping_of_at_most,
    matching,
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

Framework = Literal["none", "pytorch", "tensorflow", "ray", "mpi"]
Platform = Literal["fedml", "oicm", "ngc", "tione", "tfjob", "pytorchjob", "mpijob", "skypilot"]
Priority = Literal["low", "normal", "high"]
Image = Annotated[
    str, matching(r"[A-Za-z0-9][A-Za-z0-9_.:/@-]*", "an image", "Write it as registry/name:tag.", limit=500)
]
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
    pip: Annotated[tuple[PipRequirement, ...], list_of_at_most(200), WITHOUT_REPEATS] = Field(
        default=(), description="Packages to add to the environment, such as einops==0.8.0."
    )
    bootstrap: Script | None = Field(default=None, description="Shell commands to run before the command.")
    command: Script | None = Field(default=None, description="The shell command that each replica runs.")
    framework: Annotated[Framework, one_of(*get_args(Framework))] = Field(
        default="none", description="How the replicas find each other."
    )
    nodes: Replicas = Field(default=1, description='The number of replicas of a single role, "worker".')
    roles: Annotated[dict[RoleName, DeclaredRole], mapping_of_at_most(16)] = Field(
        default_factory=dict, description="Roles by name, instead of nodes."
    )
    resources: Resources = Field(default_factory=Resources, description="What each replica reserves.")
    parameters: Annotated[dict[ParameterName, Parameter], mapping_of_at_most(200)] = Field(
        default_factory=dict, description="Values chosen at launch, read by the code as runyard.params."
    )
    env: Annotated[dict[VariableName, VariableValue], mapping_of_at_most(200)] = Field(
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
    max_restarts: Annotated[int, Field(ge=0, le=10), whole_number(0, 10)] = Field(
        default=0, description="How often a run that fails is started again."
    )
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

    def resolved_roles(self) -> dict[str, Role]:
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

    def with_settings(self, settings: Mapping[str, object]) -> "JobSpec":
        """This spec with top-level keys replaced. `resources` and `env` merge; None or "" clears a key."""
        data = self.to_data()
        changes = _blanks_as_none(settings)
        for key, rival in (("image", "environment"), ("environment", "image")):
            if changes.get(key) is not None:
                data.pop(rival, None)
        for key, value in changes.items():
            if key == "resources" and isinstance(value, Mapping):
                value = data.get(key, {}) | _blanks_as_none(value)
            elif key == "env" and isinstance(value, Mapping):
                value = {k: v for k, v in {**self.env, **value}.items() if v is not None}
            data[key] = value
        return spec_from_data(data)

    def to_data(self) -> dict[str, Any]:
        """JSON as a user would write it, without the defaults."""
        data: dict[str, Any] = {key: _written(value) for key, value in self.changed().items()}
        for key in data.keys() & {"stall_limit", "idle_limit", "time_limit", "stop_grace", "min_slice"}:
            data[key] = format_duration(data[key])
        return data

    def to_yaml(self) -> str:
        return dump_yaml(self.to_data())

    @classmethod
    def given(cls, data: object) -> dict[str, object]:
        given = super().given(data)
        if isinstance(data, Mapping) and "code" in data and is_null(data["code"]):
            given["code"] = None
        if isinstance(roles := given.get("roles"), Mapping):
            given["roles"] = {name: {} if is_null(role) else role for name, role in roles.items()}
        return given

    @classmethod
    def conflicts(cls, given: Mapping[str, object]) -> Iterator[Fault]:
        roles = given.get("roles")
        if "environment" in given and "image" in given:
            yield Fault("A job has an environment or an image, not both.", "Remove one.", ("image",))
        if "nodes" in given and roles:
            yield Fault("A job has nodes or roles, not both.", "Give each role its replicas.", ("nodes",))
        yield from code_conflicts(given)
        env, secrets = given.get("env"), given.get("secrets")
        if isinstance(env, Mapping) and isinstance(secrets, list | tuple):
            for name in env:
                if name in map(resolved, secrets):
                    yield Fault("This variable is also listed in secrets.", "Keep one.", ("env", name))
        if "command" in given:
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
    if (replicas := sum(role.replicas for role in spec.roles.values())) > MAX_REPLICAS:
        raise Invalid(
            [Fault(f"The roles have {replicas} replicas.", f"Keep at most {MAX_REPLICAS}.", ("roles",))]
        )
    return _within_size(spec)


def _within_size(spec: JobSpec) -> JobSpec:
    if len(json.dumps(spec.to_data(), ensure_ascii=False).encode()) > MAX_SPEC_BYTES:
        raise invalid(
            f"The job's settings take more than {format_bytes(MAX_SPEC_BYTES)}B.",
            "Move long scripts and values into files in the code folder.",
        )
    return spec


def _blanks_as_none(fields: Mapping[str, object]) -> dict[str, object]:
    return {k: None if isinstance(v, str) and not v.strip() else v for k, v in fields.items()}


def _written(value: object) -> object:
    if isinstance(value, Resources | DeclaredRole | Parameter | Mount | BucketFolder | Panel):
        return value.to_data()
    if isinstance(value, dict):
        return {key: _written(item) for key, item in value.items()}
    return [_written(item) for item in value] if isinstance(value, tuple) else value
