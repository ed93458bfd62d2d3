"""Looking through a listing for credentials. A problem names the place, and never the value."""

import json
from collections.abc import Iterator, Mapping
from itertools import chain, islice

from accounts.actions.secrets import reveal_secrets
from accounts.errors import Problem
from accounts.models import Project
from jobstore.publishing.credentials import credentials_in, is_named_like_a_credential
from jobstore.spec import JobSpec
from jobstore.spec.credentials import MIN_TELLING_LENGTH, is_credential
from jobstore.spec.overlays import sections_in
from storage.blobs import blob_keys
from storage.manifest import FileEntry
from storage.models import Snapshot
from storage.stores import file_store

MAX_FILE_BYTES = 4 * 2**20
MAX_BYTES = 32 * 2**20
MAX_FILES = 2000
MAX_PROBLEMS = 20
_PATHS_NAMED = 5
_ARCHIVES = (".zip", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".whl", ".jar")
_CURE = "Take it out, save a new version, and list its name under secrets."


class Scanner:
    def __init__(self, project: Project) -> None:
        secrets = reveal_secrets(project, project.secrets.values_list("name", flat=True))
        values = {name: value.strip().encode().replace(b"\r", b"") for name, value in secrets.items()}
        self._secrets = {name: value for name, value in values.items() if len(value) >= MIN_TELLING_LENGTH}

    def in_text(self, texts: Mapping[str, str]) -> Iterator[Problem]:
        for field, text in texts.items():
            for line, message in self._findings(text.encode()):
                yield Problem(message.format(f"Line {line}"), field, "Take it out.")

    def in_spec(self, spec: JobSpec) -> Iterator[Problem]:
        for path, section in sections_in(spec.to_data()):
            values = section.get("parameters", {}) if path else spec.parameter_values()
            settings = {("env", name): value for name, value in section.get("env", {}).items()}
            settings |= {
                ("parameters", name): value for name, value in values.items() if isinstance(value, str)
            }
            for key, value in section.items():
                if key in ("stages", "presets"):  # each has its own turn
                    continue
                for name, part in value.items() if isinstance(value, dict) else [("", value)]:
                    field = ".".join(map(str, filter(None, (*path, key, name))))
                    yield from self._in_setting(field, name, part, settings.get((key, name)))

    def _in_setting(self, field: str, name: str, written: object, value: str | None) -> Iterator[Problem]:
        text = written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)
        if findings := self._findings(text.encode()):
            line, message = findings[0]
            yield Problem(message.format(f"Line {line}" if "\n" in text else "This"), field, _CURE)
        elif value is not None and is_credential(name, value):
            yield Problem("This looks like a credential.", field, _CURE)

    def in_code(self, snapshot: Snapshot, unstored: Mapping[str, str] | None = None) -> list[Problem]:
        files = snapshot.files
        named = {file.path for file in files if file.size and is_named_like_a_credential(file.path)}
        cure = "Delete it or list it in .runyardignore, and save a new version."
        by_name = (
            Problem("A file of this name holds credentials.", None, cure, path, 1) for path in sorted(named)
        )
        readable = [file for file in _within_bounds(files) if file.path not in named]
        by_content = self._in_files(snapshot.organization_id, readable, unstored or {})
        return list(islice(chain(by_name, by_content), MAX_PROBLEMS))

    def _in_files(
        self, organization_id: str, files: list[FileEntry], unstored: Mapping[str, str]
    ) -> Iterator[Problem]:
        keys, store = blob_keys(organization_id, [file.sha256 for file in files]), file_store()
        for file in files:
            content = unstored.get(file.path, "").encode() or b"".join(store.read(keys[file.sha256]))
            for line, message in self._findings(content):
                yield Problem(message.format("This line"), None, _CURE, file.path, line)

    def _findings(self, content: bytes) -> list[tuple[int, str]]:
        """One for each line, with {} for the place."""
        content = content.translate(None, b"\0\r")  # so UTF-16 and CRLF read like the rest
        own = [
            (at, f"{{}} holds the value of the project's secret {name}.")
            for name, value in self._secrets.items()
            if (at := content.find(value)) >= 0
        ]
        shaped = ((at, f"{{}} holds what looks like {kind}.") for at, kind in credentials_in(content))
        by_line: dict[int, str] = {}
        for at, message in islice(chain(own, shaped), MAX_PROBLEMS):
            by_line.setdefault(content.count(b"\n", 0, at) + 1, message)
        return sorted(by_line.items())


def unscanned(files: list[FileEntry]) -> str | None:
    """What `in_code` knows only by its name, in words."""
    read = {file.path for file in _within_bounds(files)}
    if not (left := [file.path for file in files if file.size and file.path not in read]):
        return None
    more = f" and {len(left) - _PATHS_NAMED:,} more" if len(left) > _PATHS_NAMED else ""
    return (
        f"Not scanned for credentials: {', '.join(left[:_PATHS_NAMED])}{more}. The scan opens no archive"
        f" and no file over {MAX_FILE_BYTES >> 20} MiB,"
        f" and ends at {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB."
    )


def _within_bounds(files: list[FileEntry]) -> Iterator[FileEntry]:
    """Those near the top first, and then the small: credentials are seldom in the depths of a data set."""
    plain = (
        file
        for file in files
        if 0 < file.size <= MAX_FILE_BYTES and not file.path.lower().endswith(_ARCHIVES)
    )
    left = MAX_BYTES
    for file in sorted(plain, key=lambda file: (file.path.count("/"), file.size, file.path))[:MAX_FILES]:
        if file.size <= left:
            left -= file.size
            yield file
