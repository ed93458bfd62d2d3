"""A job file mostly lies in its own code folder, and its inline secrets must not be kept with the code."""

import hashlib
import io
from dataclasses import replace

from runs.models import OutputFile
from storage.blobs import erase_blob, store_blob
from storage.manifest import FileEntry
from storage.models import Snapshot


def with_copies_blanked(
    organization_id: str, files: list[FileEntry], text: str, blanked: str
) -> list[FileEntry]:
    """`files` with `blanked` in place of each copy of `text`, whose upload is erased."""
    found = {file.sha256 for file in files} & _hashes_as_saved(text) if blanked != text else set()
    if not found:
        return files
    content = blanked.encode()
    store_blob(organization_id, sha256 := hashlib.sha256(content).hexdigest(), io.BytesIO(content))
    for copy in found:
        if not _is_in_use(organization_id, copy):
            erase_blob(organization_id, copy)
    return [
        replace(file, sha256=sha256, size=len(content)) if file.sha256 in found else file for file in files
    ]


def _hashes_as_saved(text: str) -> set[str]:
    """Reading a file as text may have changed its line ends, and dropped its first and last marks."""
    plain = text.removeprefix("\ufeff").replace("\r\n", "\n")
    bodies = [body.replace("\n", end) for body in (plain, plain + "\n") for end in ("\n", "\r\n", "\r")]
    saved = (mark + body for body in (text, *bodies) for mark in ("", "\ufeff"))
    return {hashlib.sha256(each.encode()).hexdigest() for each in saved}


def _is_in_use(organization_id: str, sha256: str) -> bool:
    """A version never changes, even one that holds a secret."""
    return (
        Snapshot.objects.filter(organization_id=organization_id, manifest__icontains=sha256).exists()
        or OutputFile.objects.filter(run__project__organization_id=organization_id, sha256=sha256).exists()
    )
