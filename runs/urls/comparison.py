from django.urls import path

from runs.api import comparison
from runs.pages import compare

api = [
    path("comparison", comparison.Comparison.as_view(), name="api-comparison"),
    path("comparison/keys", comparison.ComparedKeys.as_view(), name="api-compared-keys"),
    path("run-columns", comparison.RunColumns.as_view(), name="api-run-columns"),
    path("runs/<str:id>/diff", comparison.RunDiff.as_view(), name="api-run-diff"),
]
root = [path("p/<str:organization>/<str:project>/compare", compare.compare, name="compare")]
