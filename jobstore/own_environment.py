from accounts.models import Project
from compute.environments import find_environment
from jobstore.spec import JobSpec


def with_environment_spelled_out(spec: JobSpec, project: Project) -> JobSpec:
    """For other projects, which do not have this one's environments."""
    presets = {}
    for name, preset in spec.presets.items():
        # A preset's packages replace the job's, and its environment keeps them, so each is spelled out whole.
        whole = _spelled_out(sized := spec.with_preset(name), project)
        changes_it = preset.environment or preset.image or preset.pip is not None
        if changes_it and (whole != sized or _spelled_out(spec, project) != spec):
            keys = {"environment": whole.environment_name, "image": whole.image, "pip": whole.pip}
            preset = preset.model_copy(update=keys)
        presets[name] = preset
    return _spelled_out(spec, project).model_copy(update={"presets": presets})


def _spelled_out(spec: JobSpec, project: Project) -> JobSpec:
    own = project.environments.filter(name=spec.environment_name or "").first()
    if own is None:
        return spec
    pip = find_environment(own.name, project).packages_with(spec.pip)
    return spec.model_copy(update={"environment": own.base or None, "image": own.image or None, "pip": pip})
