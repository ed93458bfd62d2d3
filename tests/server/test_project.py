import io
import subprocess
import sys

from django.core.management import call_command


def test_openapi_schema_is_valid_and_has_no_warnings():
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=(schema := io.StringIO()))
    assert "/api/v1/runs/{id}/metrics/series" in schema.getvalue()


def test_migrations_are_up_to_date(db):
    call_command("makemigrations", "--check", "--dry-run", stdout=(report := io.StringIO()))
    assert report.getvalue() == "No changes detected\n"


def test_job_schema_is_public(client):
    assert "command" in client.get("/api/v1/job-schema").json()["properties"]


def test_server_with_no_cluster_or_bucket_loads_neither_client(tmp_path):
    script = (
        "import sys, runyard_server.asgi, runyard_server.urls, runs.tasks\n"
        "print(sorted({'kubernetes', 'botocore', 'numpy'} & set(sys.modules)))"
    )
    env = {"RUNYARD_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "['numpy']\n"
