"""Trains templates through a real server, in a network with no way out.

    @pytest.mark.template("digits")           # its packages and model are fetched first, while there is a way
    def test_it_learns(trainer):
        run = trainer.start("digits")         # the Quick preset, as the platform picks it here
        trainer.kill_after_checkpoint(run)    # optional
        trainer.finish(run)
        assert trainer.values(run, "test/accuracy")[-1] > 0.95
        assert "[0 1 2" in trainer.use_model(run, "print(model.predict(...))")

`trainer.server` is a tests.support.server.Server, for anything else.
"""

import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.server import eventually, processes_of

HOME = Path("/var/tmp/runyard-tests/templates")
MODELS = HOME / "models"
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
HUB_CLIENT = "huggingface_hub==2.8.0"
PATIENCE = 1500
_FETCH = """
import sys
from huggingface_hub import snapshot_download
snapshot_download(sys.argv[1], cache_dir=sys.argv[2], allow_patterns=sys.argv[3:], ignore_patterns="*/*")
"""


def share_packages(server, cache):
    """A job's packages are kept for each organization, and each test's server has a new one."""
    (shared := cache / "environments/tests").mkdir(parents=True, exist_ok=True)
    for organization in server.get("/organizations")["results"]:
        shared.with_name(organization["id"]).symlink_to(shared)


def fetch_model(name):
    client = HOME / HUB_CLIENT
    if not client.exists():
        pip = [sys.executable, "-m", "pip", "install", "-qq", "--target", client, HUB_CLIENT]
        subprocess.run(pip, check=True)
    files = ["*.json", "*.txt", "*.jinja", "*.safetensors"]
    script = f"import sys; sys.path.insert(0, {str(client)!r})\n{_FETCH}"
    subprocess.run([sys.executable, "-c", script, name, MODELS, *files], check=True)


def prepare(server, slug):
    """Has the platform install what the template's Quick preset needs, without starting its framework."""
    preview = server.post("/runs/preview", template=slug, preset="quick")
    runtime = {key: preview["spec"][key] for key in ("environment", "pip") if key in preview["spec"]}
    server.wait(server.launch("true", **runtime), "succeeded", timeout=PATIENCE)
    if re.fullmatch(r"[\w.-]+/[\w.-]+", model := str(preview["parameters"].get("model", ""))):
        fetch_model(model)


class Trainer:
    def __init__(self, server):
        self.server = server
        self.env = {"HF_HUB_CACHE": str(MODELS), "HF_HUB_OFFLINE": "1"}

    def start(self, slug, *, parameters=None, settings=None, **body):
        """Returns the run's id, which for a pipeline is its last stage's."""
        settings = {**(settings or {}), "env": self.env | (settings or {}).get("env", {})}
        request = {"preset": "quick", "parameters": parameters or {}, "settings": settings, **body}
        return self.server.post("/runs", template=slug, **request)["id"]

    def finish(self, run):
        """Waits for its success. A failure shows the end of the log."""
        ended = self.server.wait(run, timeout=PATIENCE)
        assert ended["state"] == "succeeded", f"{ended['failure']}\n{self.log(run)[-6000:]}"
        return ended

    def train(self, slug, **options):
        self.finish(run := self.start(slug, **options))
        return run

    def values(self, run, key):
        return self.server.series(run, key)["value"]

    def log(self, run, **filters):
        return "\n".join(self.server.log(run, **filters))

    def kill_after_checkpoint(self, run, script="train.py"):
        """Kills one Python process that runs `script`, once a whole checkpoint is stored."""

        def stored():
            assert not self.server.run(run)["ended_at"], self.log(run)[-6000:]
            return self.server.http.get(f"/runs/{run}/checkpoints").text.count('"latest"')

        eventually(stored, PATIENCE, longest_pause=0.25)  # some have only seconds left to train
        trainers = []
        for process in processes_of(run):
            with suppress(psutil.NoSuchProcess):
                if "python" in process.name() and script in process.cmdline():
                    trainers.append(process)
        max(trainers, key=psutil.Process.create_time).kill()

    def use_model(self, run, then=""):
        """Runs the README's block under "Use the model" and `then`, and returns what they print.

        It is a run with the template's code and packages, and with the model's files in its folder.
        """
        slug = self.server.run(run)["template"]
        readme = self.server.get(f"/templates/{slug}")["description"]
        block = re.search(r"## Use the model.*?```python\n(.*?)```", readme, re.DOTALL)[1]
        self.server.post(f"/runs/{run}/release", name=run)
        spec = self.server.post("/runs/preview", template=slug, preset="quick")["spec"]
        job = {
            **{key: spec[key] for key in ("environment", "pip") if key in spec},
            "env": self.env | {"SCRIPT": f"{block}\n{then}", "OMP_NUM_THREADS": "1"},
            "mounts": [{"model": run, "path": "/saved"}],
            "command": 'cp -R /saved/. . && python -c "$SCRIPT"',
        }
        self.finish(using := self.server.post("/runs", template=slug, job=job)["id"])
        return self.log(using)
