from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("compute", "0004_groups_and_usage"),
    ]

    operations = [
        migrations.AddField(
            model_name="nodesetting",
            name="failed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="nodesetting",
            name="failures",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="nodesetting",
            name="last_failure",
            field=models.TextField(blank=True),
        ),
    ]
