"""What others would see of a version, with a default for all that its publisher leaves out."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

from django.utils.text import Truncator
from markdown_it import MarkdownIt

from accounts.models import Organization
from jobstore.models import CATEGORIES, Category, JobVersion, Review, Template, spec_json
from jobstore.spec import JobSpec
from storage.downloads import text_of
from storage.models import Snapshot

MAX_TITLE = 100
MAX_DESCRIPTION = 50_000
TEXT_FIELDS = ("title", "category", "description")
_READMES = ("readme.md", "readme.markdown", "readme.txt", "readme")
_FRAMEWORKS = {
    "pytorch": "PyTorch",
    "tensorflow": "TensorFlow",
    "ray": "Ray",
    "mpi": "MPI",
    "scikit-learn": "scikit-learn",
}


@dataclass(frozen=True)
class Listing:
    spec_json: str
    snapshot: Snapshot
    title: str
    category: str
    description: str

    @classmethod
    def by_default(cls, spec: JobSpec, snapshot: Snapshot) -> Self:
        description = (_readme(snapshot) or spec.description).replace("\r\n", "\n").strip()
        return cls(spec_json(spec), snapshot, spec.name or "", _category(spec), description[:MAX_DESCRIPTION])

    @classmethod
    def of(cls, record: Template | Review) -> Self:
        content = record.version if isinstance(record, Template) else record
        return cls(content.spec_json, content.snapshot, record.title, record.category, record.description)

    def with_choices_of(self, earlier: "Listing") -> Self:
        """What the publisher once typed stays. What was a default follows the job."""
        default = Listing.by_default(earlier.version.spec, earlier.snapshot)
        typed = (field for field in TEXT_FIELDS if getattr(earlier, field) != getattr(default, field))
        return replace(self, **{field: getattr(earlier, field) for field in typed})

    @cached_property
    def version(self) -> JobVersion:
        """Not saved."""
        return JobVersion(spec_json=self.spec_json, snapshot=self.snapshot)

    def card(self, publisher: Organization) -> dict[str, str]:
        """A template's text fields."""
        spec = self.version.spec
        return {
            "title": self.title,
            "summary": _first_paragraph(self.description),
            "description": self.description,
            "publisher": publisher.name,
            "tab": next(tab for tab, categories in CATEGORIES.items() if self.category in categories),
            "category": self.category,
            "framework": _FRAMEWORKS.get(spec.framework)
            or _FRAMEWORKS.get(spec.environment_name or "", "Custom" if spec.image else "Python"),
            "hardware": _hardware(spec),
        }


def _readme(snapshot: Snapshot) -> str | None:
    files = {file.path.lower(): file for file in snapshot.files}
    return next((text_of(snapshot.organization_id, files[name]) for name in _READMES if name in files), None)


def _size(spec: JobSpec) -> tuple[int, float]:
    """Replicas, and their GPUs together."""
    roles = spec.resolved_roles().values()
    return sum(role.replicas for role in roles), sum(role.replicas * role.resources.gpus for role in roles)


def _category(spec: JobSpec) -> str:
    replicas, gpus = _size(spec)
    if replicas > 1 or gpus > 1:
        return Category.DISTRIBUTED.value
    return (Category.SINGLE_GPU if gpus else Category.GENERAL).value


def _hardware(spec: JobSpec) -> str:
    replicas, gpus = _size(spec)
    cards = f"{gpus:g} GPU{'s' if gpus > 1 else ''}" if gpus else "CPU"
    return f"{replicas} nodes, {cards}" if replicas > 1 else cards


def _first_paragraph(markdown: str) -> str:
    """As plain text. A line of badges has none, so it is passed over."""
    for opening, inline in pairwise(MarkdownIt().parse(markdown[:5000])):
        if opening.type == "paragraph_open":
            pieces = (
                " " if child.type.endswith("break") else child.content
                for child in inline.children or ()
                if child.type not in ("image", "html_inline")
            )
            if words := "".join(pieces).split():
                return Truncator(" ".join(words)).chars(200)
    return ""
