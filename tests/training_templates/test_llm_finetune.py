import json
import re
from pathlib import Path

import pytest

from tests.support.data import upload_dataset
from tests.support.server import eventually
from tests.training_templates.harness import PATIENCE

pytestmark = pytest.mark.template("llm-finetune")

SAMPLE = Path(__file__).parents[2] / "training_templates/llm-finetune/sample"
ONE_THREAD = {"env": {"OMP_NUM_THREADS": "1"}, "resources": {"cpus": 1}}

# The loss on the answers of `chats`, worked out from ChatML's own tokens and none of the template's code.
LOSS = """
import torch
total = count = 0
for chat in chats:
    for turn in range(1, len(chat), 2):
        asked = tokenizer.apply_chat_template(chat[:turn], add_generation_prompt=True)["input_ids"]
        answer = tokenizer(chat[turn]["content"] + "<|im_end|>")["input_ids"]
        with torch.no_grad():
            logits = model(torch.tensor([asked + answer])).logits[0, len(asked) - 1 : -1]
        total += torch.nn.functional.cross_entropy(logits, torch.tensor(answer), reduction="sum").item()
        count += len(answer)
print("loss", total / count)
"""
TINY_MODEL = """
import os
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
sizes = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2)
model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), tie_word_embeddings=True, **sizes))
for part in (model, tokenizer):
    part.save_pretrained(os.environ["RUNYARD_MODEL_DIR"])
"""


def loss_of_saved_model(trainer, run, conversations):
    chats = [
        [{"role": ("user", "assistant")[turn % 2], "content": text} for turn, text in enumerate(texts)]
        for texts in conversations
    ]
    printed = trainer.use_model(run, f"chats = {chats!r}\n{LOSS}")
    return float(re.search(r"^loss (\S+)", printed, re.MULTILINE)[1])


def generations(trainer, run, step):
    found = trainer.server.get(f"/runs/{run}/samples/at", key="generations", step=step)["samples"]
    return [re.search(r"Model:\n(.*)\n\nExpected:", each["text"], re.DOTALL)[1] for each in found]


def make_tiny_model(trainer):
    job = {"bootstrap": None, "command": 'python -c "$SCRIPT"', "env": {"SCRIPT": TINY_MODEL}}
    trainer.server.post(f"/runs/{trainer.train('llm-finetune', settings=job)}/release", name="tiny")


def test_it_lowers_the_held_out_loss_of_a_pretrained_model(trainer):
    run = trainer.start("llm-finetune", settings=ONE_THREAD)
    trainer.kill_after_checkpoint(run)
    trainer.finish(run)

    losses = trainer.values(run, "validation/loss")
    assert losses[0] > 3 > 1.2 > losses[-1]
    assert re.search("Resuming from step (12|24)", trainer.log(run))
    assert "world size 1" in trainer.log(run)
    triaged = re.compile(r"Team: \w+\nUrgency: \w+\nSummary: ")
    assert [bool(triaged.match(answer)) for answer in generations(trainer, run, 0)] == [False] * 3
    assert [bool(triaged.match(answer)) for answer in generations(trainer, run, 34)] == [True] * 3

    rows = map(json.loads, (SAMPLE / "validation.jsonl").read_text().splitlines())
    held_out = [(f"{row['instruction']}\n{row['input']}", row["output"]) for row in rows]
    assert loss_of_saved_model(trainer, run, held_out) == pytest.approx(losses[-1], abs=1e-3)


def test_zero_3_on_two_replicas_with_a_mounted_model_and_tione_names(trainer):
    make_tiny_model(trainer)
    chats = json.loads((SAMPLE / "follow_ups.json").read_text())[:5]  # five, so one process runs out first
    too_long = json.dumps({"instruction": "Please " * 300, "output": "No."})
    files = {
        "train.jsonl": f"{too_long}\n{(SAMPLE / 'tickets.jsonl').read_text()}",
        "test.json": json.dumps(chats),
    }
    upload_dataset(trainer.server, "mine", files)
    tione = {
        "Epoch": "3",
        "LearningRate": "0.02",
        "FinetuningType": "Full",
        "Step": "10",
        "MaxSequenceLength": "192",
        "UseTilearn": "true",
    }
    tione |= {"BatchSize": "1", "GradienAccumulationSteps": "2", "GradientCheckPointing": "True"}
    run = trainer.start(
        "llm-finetune",
        parameters={"model": "/base", "sample_tokens": 2, **tione},
        settings={"nodes": 2, **ONE_THREAD},
        mounts={"/base": "model:tiny", "/data": "dataset:mine"},
    )
    trainer.kill_after_checkpoint(run)
    trainer.finish(run)

    log = trainer.log(run)
    assert "45 steps at ZeRO stage 3, world size 2" in log
    assert "Resuming from step" in log
    assert "UseTilearn has no effect" in log
    assert re.search(r"Of 61 training rows.* leaves 1 without .*train.jsonl, line 1\.", log)
    losses = trainer.values(run, "validation/loss")
    assert losses[0] > 10 > 7 > losses[-1]
    held_out = [[turn["value"] for turn in chat["conversations"]] for chat in chats]
    assert loss_of_saved_model(trainer, run, held_out) == pytest.approx(losses[-1], abs=1e-3)


def test_an_output_folder_is_resumed_refused_or_overwritten(trainer):
    make_tiny_model(trainer)
    server = trainer.server
    server.post("/workspaces", name="kept")

    def start(**parameters):
        return trainer.start(
            "llm-finetune",
            parameters={"model": "/base", "output_dir": "/kept/tuning", "samples": 0, **parameters},
            settings={"max_restarts": 0, **ONE_THREAD},
            mounts={"/base": "model:tiny", "/kept": "workspace:kept"},
        )

    first = start(epochs=1000, save_steps=100_000)
    eventually(lambda: "Step 34:" in trainer.log(first) or server.run(first)["ended_at"], PATIENCE)
    server.stop(first)
    server.wait(first)
    step = int(re.search(r"Stopped at step (\d+)", trainer.log(first))[1])

    server.wait(refused := start(resume=False), "failed", timeout=PATIENCE)
    assert "is not empty, and resume is off" in trainer.log(refused)

    trainer.finish(resumed := start(epochs=step // 34 + 1))
    assert server.series(resumed, "train/loss")["step"][0] == step + 1

    trainer.finish(afresh := start(resume=False, overwrite_output_dir=True))
    assert trainer.values(afresh, "validation/loss")[0] == trainer.values(first, "validation/loss")[0]


def test_a_bad_row_ends_the_run_before_any_model_is_looked_for(trainer):
    rows = '[\n{"instruction": "Hi", "output": "Hello"},\n\n{"instruction": "Hi"}\n]'
    upload_dataset(trainer.server, "mine", {"rows.json": rows})
    run = trainer.start(
        "llm-finetune",
        parameters={"model": "/absent", "data_dir": "/mine/rows.json"},
        settings={"max_restarts": 0},
        mounts={"/mine": "dataset:mine"},
    )
    trainer.server.wait(run, "failed")
    assert 'rows.json, line 4: the row has no "output"' in trainer.log(run)
