import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0011_packed_columns"),
    ]

    operations = [
        migrations.AlterField(
            model_name="metricbatch",
            name="run",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"
            ),
        ),
        migrations.AddIndex(
            model_name="metricbatch",
            index=models.Index(fields=["run", "id"], name="batches_in_order"),
        ),
    ]
