from difflib import get_close_matches

from accounts.errors import NotFound
from accounts.models import User
from jobstore.models import JobVersion, Template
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


def find_file(version: JobVersion, path: str) -> FileEntry:
    for file in version.files:
        if file.path == path:
            return file
    raise NotFound.because("The code has no such file.")
