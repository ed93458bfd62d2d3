import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0006_fill_tracking")]

    operations = [
        migrations.RemoveField(
            model_name="metricbatch",
            name="keys",
        ),
        migrations.AlterField(
            model_name="series",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="accounts.project",
            ),
        ),
    ]
