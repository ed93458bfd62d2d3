from celery import Celery

SWEEP_SECONDS = 0.5

app = Celery("runyard", include=["runs.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
