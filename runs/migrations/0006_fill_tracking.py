import json
import math
import struct
from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery


def fill(apps: Any, _: Any) -> None:
    run_model, parameter = apps.get_model("runs", "Run"), apps.get_model("runs", "RunParameter")
    project = run_model.objects.filter(pk=OuterRef("run")).values("project")
    apps.get_model("runs", "Series").objects.update(project=Subquery(project))
    for batch in apps.get_model("runs", "MetricBatch").objects.iterator(100):
        batch.name_lines = "\n".join(["", *batch.keys, ""])
        batch.columns = struct.pack("<Iqq4s", len(batch.columns) // 28, 0, 0, b"Iqqd") + batch.columns
        batch.save()
    for run in run_model.objects.only("project", "parameters_json"):
        for name, value in json.loads(run.parameters_json).items():
            is_number = type(value) in (int, float) and math.isfinite(value)
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            parameter.objects.create(
                run=run, project_id=run.project_id, name=name, text=text, number=value if is_number else None
            )


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_tracking")]
    operations = [migrations.RunPython(fill)]
