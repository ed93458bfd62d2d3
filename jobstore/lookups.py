import unicodedata
from difflib import get_close_matches

from django.db.models import Exists, OuterRef

from accounts.access import find
from accounts.errors import NotFound
from accounts.models import Project, User
from jobstore.models import Job, JobVersion, Template
from jobstore.models.jobs import JobQuerySet
from storage.manifest import FileEntry


def find_template(user: User, slug: str) -> Template:
    visible = Template.objects.visible_to(user)
    if found := visible.select_related("version__snapshot").filter(slug=slug).first():
        return found
    near = get_close_matches(slug[:100], list(visible.values_list("slug", flat=True)), n=1)
    raise NotFound.because(
        f"The Job Store has no template {slug[:100]!r}.",
        field="template",
        cure=f"Did you mean {near[0]!r}?" if near else None,
    )


def find_job(user: User, project: Project, name: str) -> Job:
    jobs = Job.objects.visible_to(user).select_related("project__organization").filter(project=project)
    if "\0" not in name and (found := jobs.filter(name=unicodedata.normalize("NFC", name)).first()):
        return found
    near = get_close_matches(name[:100], list(jobs.values_list("name", flat=True)), n=1)
    raise NotFound.because(
        f"{project.name} has no job {name[:100]!r}.",
        field="job",
        cure=f"Did you mean {near[0]!r}?" if near else None,
    )


def find_job_by_id(user: User, job_id: str, project: Project | None = None) -> Job:
    jobs = visible_jobs(user)
    return find(jobs.filter(project=project) if project else jobs, "job", pk=job_id)


def visible_jobs(user: User) -> JobQuerySet:
    """With all that a list shows of them."""
    jobs = Job.objects.visible_to(user).select_related(
        "project__organization", "template", "template_version"
    )
    listed = Template.objects.visible_to(user).filter(pk=OuterRef("template"))
    return jobs.with_latest().annotate(template_is_listed=Exists(listed))


def find_version(job: Job, number: int | None) -> JobVersion:
    """With no number, the latest."""
    versions = job.versions.select_related("snapshot")
    latest = versions.latest("number")
    if number is None or number == latest.number:
        return latest
    if not 1 <= number < latest.number:
        raise NotFound.because(
            f"{job.name} has no such version.", field="version", cure=f"Its latest is {latest.number}."
        )
    return versions.get(number=number)


def find_file(version: JobVersion, path: str) -> FileEntry:
    for file in version.files:
        if file.path == path:
            return file
    raise NotFound.because("The code has no such file.")
