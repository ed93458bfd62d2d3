import json
import re
from contextlib import suppress

import psutil
import pytest

from tests.support.server import eventually, processes_of
from tests.training_templates.harness import PATIENCE

SLUG = "gpt-pretrain"
# These run with the template's packages, after the README's block has loaded `model` and `tokenizer`.
CHECKS = """
import json, torch
from common.stdlib_corpus import library_texts
from model import SIZES, build_model

tokens = torch.tensor([t for text in library_texts("validation") for t in tokenizer(text).input_ids])
tokens = tokens[: len(tokens) // 64 * 64].view(-1, 64)[::30]
with torch.no_grad():
    loss = model(tokens, labels=tokens).loss.item()
with torch.device("meta"):
    shapes = {size: build_model(size, vocabulary=50257, sequence_length=1024, end_id=0) for size in SIZES}
print("FOUND", json.dumps([loss, {size: each.num_parameters() for size, each in shapes.items()}]))
"""


def stages_of(trainer, run):
    return {stage["name"]: stage["id"] for stage in trainer.server.run(run)["stages"]}


def wait_for(trainer, run, pattern):
    def found():
        ended = trainer.server.run(run)["ended_at"]
        match = re.search(pattern, log := trainer.log(run))
        assert match or not ended, (trainer.server.run(run)["failure"], log[-3000:])
        return match

    return eventually(found, PATIENCE)


def kill_one_trainer(run):
    trainers = []
    for process in processes_of(run):
        with suppress(psutil.NoSuchProcess):
            if "LOCAL_WORLD_SIZE" in process.environ() and "train.py" in process.cmdline():
                trainers.append(process)
    max(trainers, key=psutil.Process.create_time).kill()


def checkpoints_of(trainer, run):
    folder = re.search(r"under (train/\w+)", trainer.log(run))[1]
    [workspace] = trainer.server.get("/workspaces", name=SLUG)["results"]
    listing = trainer.server.http.get(f"/workspaces/{workspace['id']}/files", params={"path": folder})
    return {int(step) for step in re.findall(r"step-(\d+)", listing.text)}


@pytest.mark.template("gpt-pretrain")
def test_one_launch_prepares_the_corpus_and_trains(trainer):
    server = trainer.server
    refusal = server.http.post("/runs", json={"template": SLUG, "parameters": {"global_batch": 24}})
    assert refusal.status_code == 400
    assert "24 is not a multiple of micro_batch (8) × processes (2)" in str(refusal.json())

    run = trainer.start(SLUG)
    *preparing, _ = (stages := stages_of(trainer, run)).values()
    assert list(stages) == ["download", "extract", "tokenize", "train"]
    for stage, files in zip(preparing, (5, 3, 3), strict=True):
        trainer.finish(stage)
        assert trainer.log(stage).count("Made ") == files
    documents = trainer.values(stages["extract"], "extract/documents")
    assert sorted(documents) == sorted(trainer.values(stages["tokenize"], "tokenize/documents"))
    assert len(documents) == 3 and min(documents) > 10

    wait_for(trainer, run, "step 100/")
    kill_one_trainer(run)
    trainer.finish(run)
    assert re.search(r"Resuming from step [1-9]", trainer.log(run))
    assert set(trainer.values(run, "world_size")) == {2}
    series = server.series(run, "validation/loss")
    losses = dict(zip(series["step"], series["value"], strict=True))
    best = sorted(losses, key=losses.get)
    assert losses[0] > 5 and losses[300] < 2.5
    assert checkpoints_of(trainer, run) == {*best[:2], 300}

    loss, parameters = json.loads(re.search(r"FOUND (.*)", trainer.use_model(run, CHECKS))[1])
    assert loss == pytest.approx(losses[best[0]], abs=0.15)  # on other sequences of the held-out text
    del parameters["tiny"]
    named = {size: float(size[:-1]) * {"m": 1e6, "b": 1e9}[size[-1]] for size in parameters}
    assert parameters == pytest.approx(named, rel=0.03)

    # Another training on the same corpus, which cannot end in time, and saves only when it must.
    endless = {"steps": 10**7, "evaluate_every": 10**7}
    limited = trainer.start(SLUG, parameters=endless, settings={"time_limit": "45s"})
    ended = server.wait(limited, timeout=PATIENCE)
    assert ended["failure"]["cause"] == "time_limit"
    *preparing, _ = stages_of(trainer, limited).values()
    for stage, files in zip(preparing, (5, 3, 3), strict=True):
        assert (trainer.log(stage).count("Kept "), trainer.log(stage).count("Made ")) == (files, 0)
    assert "Resuming" not in trainer.log(limited)
    step = int(wait_for(trainer, limited, r"Stopped at step (\d+)")[1])
    ahead, seconds = wait_for(trainer, limited, r"Saved step (\d+), (\S+) s before the time limit").groups()
    assert int(ahead) < step and 0 < int(seconds) <= 15
    assert checkpoints_of(trainer, limited) == {step}
    assert checkpoints_of(trainer, run) == {*best[:2], 300}

    going_on = trainer.start(SLUG, parameters=endless, settings={"nodes": 1})
    wait_for(trainer, going_on, rf"Resuming from step {step}\b")
    assert min(eventually(lambda: logged_steps(server, going_on), PATIENCE)) == step // 10 * 10 + 10
    assert trainer.values(going_on, "world_size") == [1]
    server.stop(going_on)
    server.wait(going_on, "stopped", timeout=PATIENCE)


def logged_steps(server, run):
    return server.http.get(f"/runs/{run}/metrics/series", params={"key": "train/loss"}).json().get("step")
