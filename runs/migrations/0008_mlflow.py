import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import accounts.ids


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("runs", "0007_require_tracking"),
    ]

    operations = [
        migrations.CreateModel(
            name="MlflowExperiment",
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
                ("name", models.CharField(max_length=500)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MlflowRun",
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
                ("label", models.CharField(blank=True, max_length=60)),
                ("is_apart", models.BooleanField(default=False, null=True)),
                ("status", models.CharField(default="RUNNING", max_length=10)),
                ("ended_at", models.DateTimeField(null=True)),
                ("heard_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("digests", models.BinaryField(default=b"")),
                (
                    "experiment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.mlflowexperiment",
                    ),
                ),
                (
                    "replica",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.replica",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="mlflow_runs", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MlflowModel",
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
                ("folder", models.CharField(max_length=250)),
                ("status", models.CharField(default="LOGGED_MODEL_PENDING", max_length=30)),
                ("tags", models.JSONField(default=dict)),
                ("params", models.JSONField(default=dict)),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="logged_models",
                        to="runs.mlflowrun",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="MlflowTag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.CharField(blank=True, max_length=60)),
                ("key", models.CharField(max_length=250)),
                ("value", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mlflow_tags",
                        to="runs.run",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="mlflowexperiment",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="mlflow_experiment_name"),
        ),
        migrations.AddConstraint(
            model_name="mlflowrun",
            constraint=models.UniqueConstraint(fields=("replica", "label"), name="mlflow_run_label"),
        ),
        migrations.AddConstraint(
            model_name="mlflowtag",
            constraint=models.UniqueConstraint(fields=("run", "label", "key"), name="mlflow_tag_key"),
        ),
    ]
