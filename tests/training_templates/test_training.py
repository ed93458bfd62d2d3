"""The templates, trained for real in their own environments."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.server import BIN, eventually, processes_of

DATA = Path("/usr/share/datasets/fashion-mnist")

pytestmark = [pytest.mark.services, pytest.mark.full, pytest.mark.timeout(1500)]


def test_fashion_mnist_resumes_after_a_crash_and_reaches_88_percent(new_server, tmp_path):
    assert DATA.is_dir(), "Install Debian's dataset-fashion-mnist."
    server = new_server()
    server.post("/host-folders", path=str(DATA))

    def runyard(*arguments):
        env = {"RUNYARD_URL": server.url, "RUNYARD_TOKEN": server.token, "RUNYARD_PROJECT": server.project}
        return subprocess.run([BIN / "runyard", *arguments], env=env, check=True, capture_output=True).stdout

    run = json.loads(runyard("launch", "store:fashion-mnist", "--yes", "--json"))["id"]
    checkpoint = f"/runs/{run}/outputs/output/checkpoint.pt"
    eventually(lambda: server.http.get(checkpoint).is_success or server.run(run)["ended_at"], timeout=1200)
    (trainer,) = (
        each for each in processes_of(run) if each.cmdline()[-1:] == ["train.py"] and "python" in each.name()
    )
    trainer.kill()

    assert server.wait(run, "succeeded", timeout=1200)["attempt"] == 2
    assert any("Resum" in line for line in server.log(run, attempt=2))
    assert server.series(run, "test/accuracy")["value"][-1] >= 0.88
    steps = server.series(run, "train/loss")["step"]
    assert steps == sorted(set(steps))
    runyard("download", run, tmp_path / "files")
    assert any(file.stat().st_size > 100_000 for file in (tmp_path / "files/model").iterdir())
