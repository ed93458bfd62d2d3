import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import accounts.ids


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("jobstore", "0003_publishing"),
        ("runs", "0014_notifications"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Commit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("attempt", models.PositiveSmallIntegerField()),
                ("rank", models.PositiveSmallIntegerField()),
                ("ordinal", models.BigIntegerField()),
                ("name", models.CharField(max_length=1024)),
                ("count", models.BigIntegerField()),
                ("how", models.CharField(max_length=10)),
                ("is_folder", models.BooleanField()),
                ("size", models.BigIntegerField()),
                ("is_stored", models.BooleanField(default=False)),
                ("is_latest", models.BooleanField(default=False)),
                ("was_whole", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="CommitFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(max_length=1024)),
                ("sha256", models.CharField(max_length=64)),
                ("size", models.BigIntegerField()),
                ("executable", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="Connection",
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
                ("endpoint", models.CharField(blank=True, max_length=500)),
                ("region", models.CharField(max_length=63)),
                ("keys_ciphertext", models.TextField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="FetchedCode",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="fetched_code",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("files", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Importer",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="importer",
                        serialize=False,
                        to="jobstore.jobversion",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunMount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(max_length=1000)),
                ("kind", models.CharField(max_length=20)),
                ("name", models.CharField(max_length=1000)),
                ("version", models.PositiveIntegerField(null=True)),
                ("read_only", models.BooleanField()),
                ("source_id", models.CharField(blank=True, db_index=True, max_length=32)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Workspace",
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
                ("name", models.CharField(max_length=200)),
                ("size", models.BigIntegerField(null=True)),
                ("moved_bytes", models.BigIntegerField(default=0)),
                ("delay", models.TextField(blank=True)),
                ("fault", models.TextField(blank=True)),
                ("used_bytes", models.BigIntegerField(default=0)),
                ("file_count", models.BigIntegerField(default=0)),
                ("measured_at", models.DateTimeField(null=True)),
                ("changed_at", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("lease", models.UUIDField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="WorkspaceFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.BinaryField()),
                ("parent", models.BinaryField()),
                ("draft", models.CharField(default="", max_length=64)),
                ("is_folder", models.BooleanField(default=False)),
                ("size", models.BigIntegerField(default=0)),
                ("modified_ns", models.BigIntegerField(default=0)),
                ("executable", models.BooleanField(default=False)),
                ("stamp", models.CharField(max_length=12)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="WorkspacePiece",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("offset", models.BigIntegerField()),
                ("length", models.IntegerField()),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                ("start", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="WorkspaceVolume",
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
                ("organization_id", models.CharField(max_length=12)),
                ("size", models.BigIntegerField()),
                ("node_selector", models.JSONField(default=dict)),
                ("is_made", models.BooleanField(default=False)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="attempt",
            name="port_count",
            field=models.IntegerField(default=1),
        ),
        migrations.AddField(
            model_name="attempt",
            name="used_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="replica",
            name="channel_port",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="replica",
            name="checkpoint",
            field=models.TextField(blank=True, default=""),
        ),
        migrations.AlterField(
            model_name="event",
            name="kind",
            field=models.CharField(
                choices=[
                    ("state", "State"),
                    ("stop_requested", "Stop Requested"),
                    ("waiting", "Waiting"),
                    ("replica", "Replica"),
                    ("warning", "Warning"),
                    ("checkpoint", "Checkpoint"),
                    ("exec", "Exec"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddIndex(
            model_name="outputfile",
            index=models.Index(fields=["sha256"], name="output_hash"),
        ),
        migrations.AddField(
            model_name="commit",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="commits",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="commitfile",
            name="commit",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="files",
                to="runs.commit",
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="connections", to="accounts.project"
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="updated_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
    ]
