import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("compute", "0004_groups_and_usage"),
        ("jobstore", "0003_publishing"),
        ("runs", "0004_tags_and_packages"),
    ]

    operations = [
        migrations.CreateModel(
            name="RunParameter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=250)),
                ("text", models.TextField()),
                ("number", models.FloatField(null=True)),
                ("is_logged", models.BooleanField(default=False)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="series",
            name="series_key",
        ),
        migrations.AddField(
            model_name="metricbatch",
            name="name_lines",
            field=models.TextField(default=""),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="series",
            name="is_metric",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="series",
            name="origin",
            field=models.CharField(default="sdk", max_length=12),
        ),
        migrations.AddField(
            model_name="series",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="accounts.project",
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="group",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="compute.resourcegroup",
            ),
        ),
        migrations.AlterField(
            model_name="run",
            name="version",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="runs",
                to="jobstore.jobversion",
            ),
        ),
        migrations.AddIndex(
            model_name="series",
            index=models.Index(
                condition=models.Q(("is_metric", True)),
                fields=["project", "key", "last_value", "run"],
                name="series_by_last_value",
            ),
        ),
        migrations.AddConstraint(
            model_name="series",
            constraint=models.UniqueConstraint(fields=("run", "key", "origin"), name="series_key"),
        ),
        migrations.AddField(
            model_name="runparameter",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="accounts.project",
            ),
        ),
        migrations.AddField(
            model_name="runparameter",
            name="run",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="parameter_rows",
                to="runs.run",
            ),
        ),
        migrations.AddIndex(
            model_name="runparameter",
            index=models.Index(fields=["project", "name", "number", "run"], name="parameters_by_number"),
        ),
        migrations.AddConstraint(
            model_name="runparameter",
            constraint=models.UniqueConstraint(fields=("run", "name"), name="parameter_name"),
        ),
    ]
