"""What refers to blobs, and how a writer keeps the collector away. docs/storage-quotas.md has the rules.

The collector marks a blob that nothing refers to, and removes it if the mark is still there after the grace.
So a blob without a mark is safe for a whole grace, and all that a writer must do is to take the mark off.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import Model, Q

from storage.models.blobs import Blob, Erasure

HASHES_PER_QUERY = 900  # within every SQLite's limit

Finder = Callable[[list[str]], Iterable[str]]  # which of these hashes are referred to


@dataclass(frozen=True)
class Referrer:
    kind: str  # its line in an organization's usage, such as "outputs"
    model: type[Model]
    field: str
    finder_for: Callable[[str], Finder]  # takes an organization's id


REFERRERS: list[Referrer] = []


def register_rows(
    model: type[Model], *, kind: str, organization: str, field: str = "sha256", where: Q | None = None
) -> None:
    """Each row keeps a blob. `organization` is the lookup from the row. Index `field`; call from `ready`."""

    def finder_for(organization_id: str) -> Finder:
        rows: Any = model._base_manager.filter(where or Q(), **{organization: organization_id}).order_by()
        return lambda hashes: rows.filter(**{f"{field}__in": hashes}).values_list(field, flat=True).distinct()

    REFERRERS.append(Referrer(kind, model, field, finder_for))


def is_referenced(organization_id: str, sha256: str) -> bool:
    return any(sha256 in referrer.finder_for(organization_id)([sha256]) for referrer in REFERRERS)


def touch(organization_id: str, hashes: Iterable[str]) -> None:
    """Call it BEFORE looking whether they are stored. Those that then are, stay for a whole grace."""
    marked = Blob.objects.filter(organization_id=organization_id, unreferenced_at__isnull=False)
    for some in in_batches(hashes):
        # Read first: on SQLite even an update of nothing takes the write lock.
        if (found := marked.filter(sha256__in=some)).exists():
            found.update(unreferenced_at=None)


def places_for(organization_id: str, hashes: Collection[str]) -> dict[str, str]:
    """The key to write each to, and to record in its `Blob.key`: never one that the collector may empty."""
    touch(organization_id, hashes)
    places = {sha256: usual_key(organization_id, sha256) for sha256 in hashes}
    for some in in_batches(hashes):
        wanted = Q(organization_id=organization_id, sha256__in=some)
        # In this order, because a blob turns into an erasure in one transaction.
        stored = dict(Blob.objects.filter(wanted).values_list("sha256", "key"))
        for sha256, number in Erasure.objects.filter(wanted).order_by("pk").values_list("sha256", "pk"):
            places[sha256] = f"{usual_key(organization_id, sha256)}-{number}"
        places |= {sha256: key or usual_key(organization_id, sha256) for sha256, key in stored.items()}
    return places


def usual_key(organization_id: str, sha256: str) -> str:
    return f"{organization_id}/{sha256[:2]}/{sha256}"


def in_batches(hashes: Iterable[str]) -> Iterator[list[str]]:
    ordered = sorted(set(hashes))
    return (ordered[start : start + HASHES_PER_QUERY] for start in range(0, len(ordered), HASHES_PER_QUERY))
