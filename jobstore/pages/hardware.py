"""What a job, its presets and its stages reserve, in words."""

from dataclasses import dataclass

from jobstore.spec import JobSpec, Role, format_bytes


@dataclass(frozen=True)
class PresetRow:
    name: str
    help: str
    hardware: str
    parameters: list[tuple[str, str]]  # those that it sets


def preset_rows(job: JobSpec) -> list[PresetRow]:
    return [
        PresetRow(
            name,
            preset.help,
            hardware_of(job.with_preset(name)),
            [(key, job.parameters[key].to_text(value)) for key, value in preset.parameters.items()],
        )
        for name, preset in job.presets.items()
    ]


def hardware_of(spec: JobSpec) -> str:
    roles = spec.resolved_roles()
    if len(roles) > 1:
        words = "; ".join(f"{role.replicas} × {name} with {_reserved(role)}" for name, role in roles.items())
    else:
        (role,) = roles.values()
        words = (
            _reserved(role) if role.replicas == 1 else f"{role.replicas} nodes, each with {_reserved(role)}"
        )
    return f"{len(spec.stages)} stages; the last has {words}" if len(spec.stages) > 1 else words


def _reserved(role: Role) -> str:
    asked = role.resources
    model = f"{asked.gpu_type} " if asked.gpu_type else ""
    parts = (
        asked.gpus and f"{asked.gpus:g} {model}GPU{'s' * (asked.gpus > 1)}",
        asked.cpus and f"{asked.cpus:g} CPU{'s' * (asked.cpus > 1)}",
        asked.memory and f"{format_bytes(asked.memory)}B",
        asked.instance_type and f"the instance type {asked.instance_type}",
    )
    return ", ".join(part for part in parts if part) or "nothing reserved"
