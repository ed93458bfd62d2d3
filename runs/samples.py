"""Logged images and text. They are outputs under samples/, whose paths say what they are."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, F, Func, Max, Q, QuerySet, TextField, Value
from django.db.models.functions import StrIndex, Substr

from runs.models import OutputFile, Run
from runyard.rasters import MAX_IMAGE_BYTES, MEDIA_TYPES, suffix_of
from runyard.samples import (
    CAPTION,
    MAX_AT_A_STEP,
    MAX_CAPTION_CHARS,
    MAX_TEXT_CHARS,
    TEXT,
    key_folder,
    key_of_folder,
    parse_file_name,
)
from storage.blobs import blob_keys
from storage.stores import file_store

FOLDER = "samples/"
_IMAGE_SUFFIXES = (*MEDIA_TYPES, ".jpeg")
_SUFFIXES = (*_IMAGE_SUFFIXES, TEXT)
_FILE_NAME_CHARS = "abcdefghijklmnopqrstuvwxyz0123456789._-"


@dataclass(frozen=True)
class SampleKey:
    key: str
    count: int
    updated_at: datetime


@dataclass(frozen=True)
class Sample:
    replica: str | None  # None in a run of one
    position: int
    caption: str | None
    text: str | None
    image_sha256: str | None


class _Place(NamedTuple):
    role: str
    number: int
    position: int

    @property
    def replica(self) -> str | None:
        return f"{self.role}-{self.number}" if self.role else None


def has_samples(run: Run) -> bool:
    return _samples(run).exists()


def sample_keys(run: Run) -> list[SampleKey]:
    """The database groups them, as an open page asks each second."""
    folder = Func(F("inner"), Value(_FILE_NAME_CHARS), function="RTRIM", output_field=TextField())
    rows = _samples(run).order_by().values_list(folder).annotate(Count("pk"), Max("updated_at"))
    found = [
        SampleKey(key, count, updated_at)
        for path, count, updated_at in rows
        if (key := key_of_folder(path.removeprefix(FOLDER)[:-1]))
    ]
    return sorted(found, key=lambda each: each.key)


def steps_of(run: Run, key: str) -> list[int]:
    start = f"{FOLDER}{key_folder(key)}/"
    paths = _starting(_samples(run), start).order_by().values_list(F("inner"), flat=True)
    return sorted({parts[0] for path in paths if (parts := parse_file_name(path[len(start) :]))})


def samples_at(run: Run, key: str, step: int, replica: str | None = None) -> tuple[int, list[Sample]]:
    """How many there are, and the first MAX_AT_A_STEP of them by replica and position."""
    start = f"{FOLDER}{key_folder(key)}/"
    files = list(_starting(_files(run), f"{start}{step}_").order_by("updated_at"))
    contents: dict[_Place, OutputFile] = {}
    captions: dict[_Place, OutputFile] = {}
    for file in _of_last_attempt(run, files):
        owner, _, name = file.path.partition(start)
        role, _, number = owner.rstrip("/").rpartition("-")
        if (parts := parse_file_name(name)) and parts[2] in (*_SUFFIXES, CAPTION):
            place = _Place(role, int(number or 0), parts[1])
            (captions if parts[2] == CAPTION else contents)[place] = file
    places = sorted(place for place in contents if replica in (None, place.replica))
    shown = places[:MAX_AT_A_STEP]
    texts = {place: contents[place] for place in shown if contents[place].path.endswith(TEXT)}
    captions = {place: captions[place] for place in shown if place in captions}
    stored = blob_keys(
        run.project.organization_id, [file.sha256 for file in (*texts.values(), *captions.values())]
    )

    def read(file: OutputFile | None, chars: int) -> str | None:
        return _beginning(stored[file.sha256], 4 * chars).decode(errors="replace")[:chars] if file else None

    return len(places), [
        Sample(
            place.replica,
            place.position,
            read(captions.get(place), MAX_CAPTION_CHARS),
            read(texts.get(place), MAX_TEXT_CHARS),
            None if place in texts else contents[place].sha256,
        )
        for place in shown
    ]


def as_raster(run: Run, file: OutputFile) -> tuple[str, bytes] | None:
    """The media type, which comes from the bytes alone, and the bytes."""
    if file.size > MAX_IMAGE_BYTES:
        return None
    data = _beginning(blob_keys(run.project.organization_id, [file.sha256])[file.sha256], MAX_IMAGE_BYTES)
    suffix = suffix_of(data)
    return (MEDIA_TYPES[suffix], data) if suffix else None


def _files(run: Run) -> QuerySet[OutputFile]:
    """`inner` is the path without the replica's name, which it has in a run of several."""
    several = not run.is_external and sum(role.replicas for role in run.spec.resolved_roles().values()) > 1
    inner = Substr("path", StrIndex("path", Value("/")) + 1) if several else F("path")
    return _starting(run.outputs.alias(inner=inner), FOLDER)


def _samples(run: Run) -> QuerySet[OutputFile]:
    return _files(run).filter(Q(*(("path__endswith", suffix) for suffix in _SUFFIXES), _connector=Q.OR))


def _starting(files: QuerySet[OutputFile], start: str) -> QuerySet[OutputFile]:
    # Not `startswith`, which ignores case on SQLite.
    return files.alias(start=Substr("inner", 1, len(start))).filter(start=start)


def _of_last_attempt(run: Run, files: list[OutputFile]) -> list[OutputFile]:
    """An attempt that logs a step again replaces all of it. `files` are oldest first."""
    if run.attempt <= 1 or not files:
        return files
    began = run.attempts.filter(created_at__lte=files[-1].updated_at).aggregate(at=Max("created_at"))["at"]
    return [file for file in files if began is None or file.updated_at >= began]


def _beginning(stored_key: str, size: int) -> bytes:
    data = bytearray()
    for chunk in file_store().read(stored_key):
        data += chunk
        if len(data) >= size:
            break
    return bytes(data[:size])
