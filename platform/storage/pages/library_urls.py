from django.urls import path

from storage.kinds import KINDS
from storage.pages import library

_PROJECT = "p/<str:organization>/<str:project>"

urlpatterns = [path(f"{_PROJECT}/upload-dataset", library.upload, name="dataset-upload")]
for kind in KINDS:
    every, given = f"{_PROJECT}/{kind.noun}s", {"kind": kind}
    urlpatterns += [
        path(every, library.listing, given, name=f"{kind.noun}s"),
        path(f"{every}/<str:name>/versions/<str:number>", library.version_page, given, name=kind.noun),
    ]
