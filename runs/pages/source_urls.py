from django.urls import include, path

from runs.pages import connections, imports

in_project = [
    path("connections", connections.connections, name="connections"),
    path("connections/<str:name>/delete", connections.delete, name="connection-delete"),
    path("import-dataset", imports.import_dataset, name="dataset-import"),
]

urlpatterns = [path("p/<str:organization>/<str:project>/", include(in_project))]
