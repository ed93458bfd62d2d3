from django.urls import path

from runs.pages import library
from storage.kinds import KINDS

_PROJECT = "p/<str:organization>/<str:project>"

urlpatterns = [
    path("runs/<str:id>/release", library.release, name="run-release"),
    path("runs/<str:id>/dataset", library.make_dataset, name="run-dataset"),
    path(
        f"{_PROJECT}/models/<str:name>/versions/<str:number>/source",
        library.model_source,
        name="model-source",
    ),
]
for kind in KINDS:
    named, given = f"{_PROJECT}/{kind.noun}s/<str:name>", {"kind": kind}
    version = f"{named}/versions/<str:number>"
    urlpatterns += [
        path(f"{named}/delete", library.delete, given, name=f"{kind.noun}-delete"),
        path(f"{version}/delete", library.delete, given, name=f"{kind.noun}-version-delete"),
        path(f"{version}/runs", library.version_runs, given, name=f"{kind.noun}-runs"),
    ]
