from django.http import HttpResponse
from django.urls import path

urlpatterns = [path("runs/<str:id>", lambda request, id: HttpResponse(), name="run")]
