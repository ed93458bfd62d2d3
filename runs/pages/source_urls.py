from django.urls import include, path

from runs.pages import connections

in_project = [
    path("connections", connections.connections, name="connections"),
    path("connections/<str:name>/delete", connections.delete, name="connection-delete"),
]

urlpatterns = [path("p/<str:organization>/<str:project>/", include(in_project))]
