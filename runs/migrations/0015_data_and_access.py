from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0014_notifications"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="port_count",
            field=models.IntegerField(default=1),
        ),
    ]
