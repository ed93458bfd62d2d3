import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("compute", "0006_data_and_access"),
        ("runs", "0015_data_and_access"),
        ("storage", "0003_data_and_access"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="runmount",
            name="dataset_version",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="run_mounts",
                to="storage.datasetversion",
            ),
        ),
        migrations.AddField(
            model_name="runmount",
            name="model_version",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="run_mounts",
                to="storage.modelversion",
            ),
        ),
        migrations.AddField(
            model_name="runmount",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="mounts", to="runs.run"
            ),
        ),
        migrations.AddField(
            model_name="workspace",
            name="created_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="workspace",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="workspaces", to="accounts.project"
            ),
        ),
        migrations.AddField(
            model_name="workspacefile",
            name="workspace",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.workspace"
            ),
        ),
        migrations.AddField(
            model_name="workspacepiece",
            name="file",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="pieces", to="runs.workspacefile"
            ),
        ),
        migrations.AddField(
            model_name="workspacevolume",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="compute.cluster"
            ),
        ),
        migrations.AddField(
            model_name="workspace",
            name="destination",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="awaited",
                to="runs.workspacevolume",
            ),
        ),
        migrations.AddField(
            model_name="workspace",
            name="home",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="resident",
                to="runs.workspacevolume",
            ),
        ),
        migrations.AddConstraint(
            model_name="commit",
            constraint=models.UniqueConstraint(
                fields=("run", "attempt", "rank", "ordinal"), name="commit_ordinal"
            ),
        ),
        migrations.AddIndex(
            model_name="commitfile",
            index=models.Index(fields=["sha256"], name="commit_file_hash"),
        ),
        migrations.AddConstraint(
            model_name="commitfile",
            constraint=models.UniqueConstraint(fields=("commit", "path"), name="commit_file_path"),
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="connection_name"),
        ),
        migrations.AddIndex(
            model_name="workspacefile",
            index=models.Index(fields=["workspace", "parent"], name="runs_worksp_workspa_82254b_idx"),
        ),
        migrations.AddConstraint(
            model_name="workspacefile",
            constraint=models.UniqueConstraint(fields=("workspace", "draft", "key"), name="workspace_path"),
        ),
        migrations.AddConstraint(
            model_name="workspace",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="workspace_name"),
        ),
    ]
