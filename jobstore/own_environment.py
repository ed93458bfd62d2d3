from accounts.models import Project
from compute.environments import find_environment
from jobstore.spec import JobSpec


def with_environment_spelled_out(spec: JobSpec, project: Project) -> JobSpec:
    """For other projects, which do not have this one's environments."""
    own = project.environments.filter(name=spec.environment_name or "").first()
    if own is None:
        return spec
    pip = find_environment(own.name, project).packages_with(spec.pip)
    return spec.model_copy(update={"environment": own.base or None, "image": own.image or None, "pip": pip})
