from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0012_batches_in_order"),
    ]

    operations = [
        migrations.AddField(
            model_name="replica",
            name="advanced_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="awaited",
            field=models.ManyToManyField(related_name="awaited_by", to="runs.run"),
        ),
        migrations.AddField(
            model_name="run",
            name="held_until",
            field=models.DateTimeField(null=True),
        ),
    ]
