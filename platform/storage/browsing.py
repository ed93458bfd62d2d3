"""What templates/storage/file_browser.html shows."""

MAX_TRAIL = 50  # each step repeats the path before it, and an address may hold thousands


def trail_to(path: str) -> list[tuple[str, str]]:
    """The name and path of each step down to `path`."""
    names = path.split("/", MAX_TRAIL) if path else []
    return [(name, "/".join(names[:depth])) for depth, name in enumerate(names, 1)]
