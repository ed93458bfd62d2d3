from django.urls import path

from runs.api import connections, imports

urlpatterns = [
    path("connections", connections.Connections.as_view(), name="api-connections"),
    path("connections/<str:name>", connections.ConnectionDetail.as_view(), name="api-connection"),
    path("runs/<str:id>/fetched-code", connections.RunFetchedCode.as_view(), name="api-run-fetched-code"),
    path("dataset-imports", imports.DatasetImports.as_view(), name="api-dataset-imports"),
]
