from django.urls import path

from runs.api import library
from storage.api import version_serializers as shapes
from storage.kinds import DATASETS, MODELS

urlpatterns = [
    path("runs/<str:id>/release", library.Release.as_view(), name="api-run-release"),
    path("runs/<str:id>/dataset", library.OutputDataset.as_view(), name="api-run-dataset"),
]
for kind, of_named, of_version in (
    (DATASETS, shapes.DatasetSerializer, shapes.DatasetVersionSerializer),
    (MODELS, shapes.ReleasedModelSerializer, shapes.ModelVersionSerializer),
):
    named, name = f"{kind.noun}s/<str:name>", f"api-{kind.noun}"
    version = f"{named}/versions/<str:number>"
    urlpatterns += [
        path(named, library.Named.as_view(kind=kind, serializer_class=of_named), name=name),
        path(
            version, library.Version.as_view(kind=kind, serializer_class=of_version), name=f"{name}-version"
        ),
        path(f"{version}/runs", library.Uses.as_view(kind=kind), name=f"{name}-runs"),
    ]
