from django.urls import URLPattern, path, re_path

from storage.api import drafts, versions, views
from storage.api.serializers import SHA256_PATTERN
from storage.kinds import DATASETS, MODELS, Kind

_UPLOAD = f"^uploads/(?P<sha256>{SHA256_PATTERN})"


def _contents(kind: Kind) -> list[URLPattern]:
    version, name = f"{kind.noun}s/<str:name>/versions/<str:number>", f"api-{kind.noun}"
    return [
        path(f"{version}/files", versions.Files.as_view(kind=kind), name=f"{name}-files"),
        path(f"{version}/files/<file_path:path>", versions.File.as_view(kind=kind), name=f"{name}-file"),
        path(f"{version}/archive", versions.Archive.as_view(kind=kind), name=f"{name}-archive"),
        path(f"{version}/bundle", versions.Bundle.as_view(kind=kind), name=f"{name}-bundle"),
    ]


urlpatterns = [
    path("uploads", views.Uploads.as_view(), name="api-uploads"),
    path("uploads/bundle", views.UploadBundle.as_view(), name="api-upload-bundle"),
    re_path(f"{_UPLOAD}$", views.Upload.as_view(), name="api-upload"),
    re_path(f"{_UPLOAD}/parts$", views.UploadParts.as_view(), name="api-upload-parts"),
    re_path(f"{_UPLOAD}/pieces$", views.UploadPieces.as_view(), name="api-upload-pieces"),
    path("dataset-drafts", drafts.Drafts.as_view(), name="api-dataset-drafts"),
    path("dataset-drafts/<str:draft_id>/files", drafts.DraftFiles.as_view(), name="api-draft-files"),
    path("dataset-drafts/<str:draft_id>/finish", drafts.DraftFinish.as_view(), name="api-draft-finish"),
    path("datasets", versions.Datasets.as_view(), name="api-datasets"),
    path("datasets/<str:name>/versions", versions.DatasetVersions.as_view(), name="api-dataset-versions"),
    *_contents(DATASETS),
    path("models", versions.Models.as_view(), name="api-models"),
    path("models/<str:name>/versions", versions.ModelVersions.as_view(), name="api-model-versions"),
    path("models/<str:name>/versions/<str:number>/code", versions.ModelCode.as_view(), name="api-model-code"),
    *_contents(MODELS),
]
