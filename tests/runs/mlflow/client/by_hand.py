"""The calls that a script makes itself. It checks what it can read back."""

import math
import os
from pathlib import Path

import mlflow
import numpy as np

print("token", os.environ["MLFLOW_TRACKING_TOKEN"])
mlflow.set_experiment("My own experiment")
mlflow.set_experiment_tag("team", "vision")
client = mlflow.MlflowClient()

with mlflow.start_run(run_name="main", tags={"stage": "dev"}) as run:
    run_id = run.info.run_id
    mlflow.log_params({"lr": 0.1, "layers": [64, 32]})
    mlflow.log_param("note", "")
    for step in range(3):
        mlflow.log_metric("loss", 1 / (step + 1), step=step)
    mlflow.log_metrics({"odd": math.nan, "high": math.inf}, step=1)
    for step in range(50):
        mlflow.log_metric("queued", step, step=step, synchronous=False)
    mlflow.flush_async_logging()
    mlflow.set_tag("dropped", "soon")
    mlflow.delete_tag("dropped")

    mlflow.log_text("naïve", "notes/read me.txt")
    mlflow.log_text("", "empty.txt")
    mlflow.log_dict({"a": 1}, "config.json")
    for row in range(2):
        mlflow.log_table({"row": [row]}, "table.json")
    Path("weights.bin").write_bytes(bytes(range(256)) * 12_000)
    mlflow.log_artifact("weights.bin", "checkpoints")
    mlflow.log_image(np.zeros((8, 8, 3), np.uint8), key="val/mask", step=2)

    for rate in (0.1, 0.2):
        with mlflow.start_run(run_name=f"lr={rate}", nested=True):
            mlflow.log_param("lr", rate)
            mlflow.log_metric("loss", rate)

with mlflow.start_run(run_name="test"):
    mlflow.log_metric("accuracy", 0.9)

read = client.get_run(run_id)
assert (read.info.status, read.info.run_name, read.data.params["lr"]) == ("FINISHED", "main", "0.1"), read
assert read.data.tags["stage"] == "dev" and "dropped" not in read.data.tags, read
assert [each.value for each in client.get_metric_history(run_id, "loss")] == [1, 1 / 2, 1 / 3]
assert client.get_metric_history(run_id, "high")[0].value == math.inf
assert [each.path for each in client.list_artifacts(run_id, "notes")] == ["notes/read me.txt"]
assert mlflow.artifacts.load_text(f"runs:/{run_id}/notes/read me.txt") == "naïve"
assert mlflow.artifacts.load_dict(f"runs:/{run_id}/table.json")["data"] == [[0], [1]]
try:
    client.get_run("0" * 32)
except mlflow.MlflowException as error:
    print("refused", error.error_code)
