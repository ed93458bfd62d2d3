from django.urls import path, re_path

from storage.api import views
from storage.api.serializers import SHA256_PATTERN

urlpatterns = [
    path("uploads", views.Uploads.as_view(), name="api-uploads"),
    re_path(f"^uploads/(?P<sha256>{SHA256_PATTERN})$", views.Upload.as_view(), name="api-upload"),
    re_path(
        f"^uploads/(?P<sha256>{SHA256_PATTERN})/parts$", views.UploadParts.as_view(), name="api-upload-parts"
    ),
]
