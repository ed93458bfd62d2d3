from django.urls import path, re_path

from runs.agent_api import mounts, s3, views
from runs.agent_api.commits import urlpatterns as commit_routes
from runs.agent_api.peers import Peers
from storage.api.serializers import SHA256_PATTERN

urlpatterns = [
    path("assignment", views.Assignment.as_view(), name="agent-assignment"),
    path("stall", views.Stall.as_view(), name="agent-stall"),
    *mounts.urlpatterns,
    *s3.urlpatterns,
    path("peers", Peers.as_view(), name="agent-peers"),
    path("code", views.Code.as_view(), name="agent-code"),
    re_path(f"^files/(?P<sha256>{SHA256_PATTERN})$", views.File.as_view(), name="agent-file"),
    path("uploads", views.Uploads.as_view(), name="agent-uploads"),
    re_path(f"^uploads/(?P<sha256>{SHA256_PATTERN})$", views.Upload.as_view(), name="agent-upload"),
    re_path(
        f"^uploads/(?P<sha256>{SHA256_PATTERN})/parts$",
        views.UploadParts.as_view(),
        name="agent-upload-parts",
    ),
    *commit_routes,
    path("outputs", views.Outputs.as_view(), name="agent-outputs"),
]
