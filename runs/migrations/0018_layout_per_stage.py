from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0017_presets_and_stages")]

    operations = [
        migrations.RemoveConstraint(model_name="savedlayout", name="one_layout_per_job"),
        migrations.AddField(
            model_name="savedlayout", name="stage", field=models.CharField(blank=True, max_length=30)
        ),
        migrations.AddConstraint(
            model_name="savedlayout",
            constraint=models.UniqueConstraint(fields=("project", "job", "stage"), name="one_layout_per_job"),
        ),
    ]
