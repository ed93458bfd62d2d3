from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0016_data_and_access")]

    operations = [
        migrations.AddField(
            model_name="run", name="preset", field=models.CharField(blank=True, max_length=30)
        ),
        migrations.AddField(model_name="run", name="stage_ids", field=models.JSONField(default=list)),
        migrations.AddField(
            model_name="run", name="has_later_stage", field=models.BooleanField(default=False)
        ),
    ]
