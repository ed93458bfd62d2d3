"""What templates/storage/file_browser.html shows."""

from collections.abc import Callable, Mapping
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet, Value

from storage.downloads import text_of
from storage.models import Tree

ENTRIES_PER_PAGE = 100
MAX_TRAIL = 50  # each step repeats the path before it, and an address may hold thousands

Address = Callable[[str], str]  # from a path to where it is downloaded


def trail_to(path: str) -> list[tuple[str, str]]:
    """The name and path of each step down to `path`."""
    names = path.split("/", MAX_TRAIL) if path else []
    return [(name, "/".join(names[:depth])) for depth, name in enumerate(names, 1)]


def browse(tree: Tree, query: Mapping[str, Any], of_file: Address, of_folder: Address) -> dict[str, Any]:
    """The file or the folder that a page's query names."""
    if path := query.get("file"):
        shown = {"path": path, "trail": trail_to(path)}
        if file := tree.files.filter(path=path).first():
            shown |= {
                "file": file,
                "text": text_of(tree.organization_id, file.entry),
                "download": of_file(path),
            }
        return shown
    path = query.get("folder", "").strip("/")
    page = Paginator(_entries(tree, path), ENTRIES_PER_PAGE).get_page(query.get("page"))
    for entry in page:
        entry["name"] = entry["path"].rpartition("/")[2]
        entry["download"] = (of_folder if entry["is_folder"] else of_file)(entry["path"])
    return {"path": path, "trail": trail_to(path), "entries": page, "download": page and of_folder(path)}


def _entries(tree: Tree, folder: str) -> QuerySet[Any, Any]:
    """Folders, then files."""
    columns = ("path", "size", "file_count", "is_folder")
    folders = tree.folders.filter(folder=folder).annotate(is_folder=Value(True)).values(*columns)
    files = tree.files.filter(folder=folder).annotate(file_count=Value(0), is_folder=Value(False))
    return folders.union(files.values(*columns), all=True).order_by("-is_folder", "path")
