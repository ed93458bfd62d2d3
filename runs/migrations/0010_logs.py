from typing import Any

import django.db.models.deletion
import django.utils.timezone
import orjson
import zstandard
from django.conf import settings
from django.db import migrations, models

import accounts.ids
from runs.logs.chunks import encode, joined


def convert_chunks(apps: Any, schema_editor: Any) -> None:
    """Their retention begins now, as nothing says when they were stored."""
    chunks, now = apps.get_model("runs", "LogChunk").objects, django.utils.timezone.now()
    earlier = apps.get_model("runs", "JsonLogChunk").objects.select_related("replica__attempt")
    for old in earlier.iterator(chunk_size=100):
        times, texts = zip(*orjson.loads(zstandard.decompress(old.data)), strict=True)
        fields = encode(old.first_line, joined(texts), times, [f"{old.replica.role}-{old.replica.index}"])
        chunks.create(run_id=old.run_id, attempt=old.replica.attempt.number, stored_at=now, **fields)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("runs", "0009_layouts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint("logchunk", "log_chunk_lines"),
        migrations.RenameModel("LogChunk", "JsonLogChunk"),
        migrations.CreateModel(
            name="LogRetention",
            fields=[
                (
                    "organization",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="accounts.organization",
                    ),
                ),
                ("days", models.PositiveSmallIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="LogState",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("packed_lines", models.BigIntegerField(default=0)),
                ("expired_lines", models.BigIntegerField(default=0)),
                ("expired_at", models.DateTimeField(null=True)),
                ("oldest_at", models.DateTimeField(db_index=True, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="AllowedRange",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=accounts.ids.new_id,
                        editable=False,
                        max_length=12,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("network", models.CharField(max_length=43, unique=True)),
                ("note", models.CharField(blank=True, max_length=200)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="LogDestination",
            fields=[
                (
                    "id",
                    models.CharField(
                        default=accounts.ids.new_id,
                        editable=False,
                        max_length=12,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("name", models.CharField(max_length=63)),
                (
                    "protocol",
                    models.CharField(choices=[("otlp", "OTLP/HTTP"), ("s3", "S3 archive")], max_length=4),
                ),
                ("url", models.CharField(max_length=1000)),
                ("region", models.CharField(blank=True, max_length=63)),
                ("credentials_ciphertext", models.TextField(blank=True)),
                ("all_runs", models.BooleanField()),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lease", models.UUIDField(null=True)),
                ("most_lines", models.IntegerField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                ("failed_at", models.DateTimeField(null=True)),
                ("shipped_at", models.DateTimeField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="log_destinations",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Shipment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cursor", models.BigIntegerField(default=0)),
                ("expired", models.BigIntegerField(default=0)),
                ("rejected", models.BigIntegerField(default=0)),
                ("rejected_after", models.BigIntegerField(null=True)),
                ("tried_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("is_open", models.BooleanField(default=True)),
                (
                    "destination",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="shipments",
                        to="runs.logdestination",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LogChunk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_line", models.BigIntegerField()),
                ("last_line", models.BigIntegerField()),
                ("attempt", models.PositiveSmallIntegerField()),
                ("replicas", models.TextField()),
                ("stored_at", models.DateTimeField()),
                ("size", models.IntegerField()),
                ("first_error", models.BigIntegerField(null=True)),
                ("trigrams", models.BinaryField(null=True)),
                ("stamps", models.BinaryField()),
                ("text", models.BinaryField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("first_error__isnull", False)),
                        fields=["run", "last_line"],
                        name="log_chunk_errors",
                    ),
                    models.Index(
                        condition=models.Q(("trigrams__isnull", True)),
                        fields=["run", "stored_at"],
                        name="log_chunk_loose",
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("run", "last_line"), name="log_chunk_lines")],
            },
        ),
        migrations.AddConstraint(
            model_name="logdestination",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="log_destination_name"),
        ),
        migrations.AddIndex(
            model_name="shipment",
            index=models.Index(
                condition=models.Q(("is_open", True)), fields=["destination"], name="shipment_open"
            ),
        ),
        migrations.AddConstraint(
            model_name="shipment",
            constraint=models.UniqueConstraint(fields=("destination", "run"), name="shipment_run"),
        ),
        migrations.RunPython(convert_chunks),
        migrations.DeleteModel("JsonLogChunk"),
    ]
