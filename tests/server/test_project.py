import io

from django.core.management import call_command


def test_openapi_schema_is_valid_and_has_no_warnings():
    call_command("spectacular", "--validate", "--fail-on-warn", stdout=(schema := io.StringIO()))
    assert "/api/v1/runs/{id}/metrics/series" in schema.getvalue()


def test_migrations_are_up_to_date(db):
    call_command("makemigrations", "--check", "--dry-run", stdout=(report := io.StringIO()))
    assert report.getvalue() == "No changes detected\n"


def test_job_schema_is_public(client):
    assert "command" in client.get("/api/v1/job-schema").json()["properties"]
