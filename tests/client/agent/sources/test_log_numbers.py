import math
import random

import pytest

from runyard.agent.sources import patterns
from runyard.agent.sources.guesses import TOO_MANY
from runyard.agent.sources.log_numbers import read_log
from runyard.records import LOG, PATTERN, qualified


@pytest.fixture
def read(bench):
    def read(*pieces, patterns=(), next_steps=(), **outlet):
        origin = PATTERN if patterns else LOG
        steps = {qualified(origin, key): step for key, step in dict(next_steps).items()}
        read_log(((7, piece) for piece in pieces), patterns, steps, bench.outlet(**outlet))
        return bench.series(origin)

    return read


def bar(done, total, postfix="", description=""):
    start = f"\r{description}{100 * done // total:3}%|██  | {done}/{total} [00:01<00:02,  9.1it/s"
    return f"{start}{postfix and ', '}{postfix}]"


@pytest.mark.parametrize(
    ("line", "step", "values"),
    [
        ("loss=0.3", 0, {"loss": 0.3}),
        ("step=7 loss=0.3 lr=1e-4 tokens=1,024", 7, {"loss": 0.3, "lr": 1e-4, "tokens": 1024}),
        ("step=7,loss=0.3,acc=1", 7, {"loss": 0.3, "acc": 1}),
        ("step=7 anything=2", 7, {"anything": 2}),
        ("The final loss=0.3.", 0, {"final loss": 0.3}),
        ("2026-01-02 10:11:12,345 INFO:root:train/loss=-.5 rank=3", 0, {"train/loss": -0.5}),
        (
            "\x1b[32mstep 1,200\x1b[0m | loss: \x1b[1m2.5\x1b[0m | mfu: 41.5%",
            1200,
            {"loss": 2.5, "mfu": 41.5},
        ),
        ("step 500: train loss 4.25, val loss 4.5", 500, {"train loss": 4.25, "val loss": 4.5}),
        ("iter 10: loss 3.25, time 100.5ms", 10, {"loss": 3.25}),
        ("Epoch [2/5], Step [100/600], Loss: 0.25", 100, {"Loss": 0.25}),
        ("Epoch 3: val_loss = 0.5", 3, {"val_loss": 0.5}),
        ("Train Epoch: 1 [640/60000 (1%)]\tLoss: 0.5", 640, {"Loss": 0.5}),
        ("val Loss: 0.25 Acc: 0.75", 0, {"val Loss": 0.25, "val Acc": 0.75}),
        ("Test set: Average loss: 0.25, Accuracy: 9900/10000 (99%)", 0, {"Test Average loss": 0.25}),
        ("loss=tensor(0.25, grad_fn=<NllLossBackward0>) acc=np.float64(0.5)", 0, {"loss": 0.25, "acc": 0.5}),
        ("loss: tf.Tensor(0.25, shape=(), dtype=float32)", 0, {"loss": 0.25}),
        ("Epoch 2 done (loss=0.5, acc=0.25)", 2, {"loss": 0.5, "acc": 0.25}),
        ("{'loss': 0.3, 'epoch': 0.5}", 0, {"loss": 0.3, "epoch": 0.5}),
        (
            "{'loss': '0.3', 'grad_norm': '1e+04', 'epoch': '1'}",
            0,
            {"loss": 0.3, "grad_norm": 1e4, "epoch": 1},
        ),
        ("step 4 {'loss': tensor(0.5, device='cuda:0'), 'ok': True}", 4, {"loss": 0.5}),
        ('{"step": 9, "val": {"f1": 0.5}, "all": [1, {"x": 2}], "say": "a \\" y=1"}', 9, {"val/f1": 0.5}),
        ('{"time": 1767225600.5, "epoch": 4, "reward": -Infinity}', 4, {"reward": -math.inf}),
        ("50/50 [======] - 2s 4ms/step - loss: 0.5 - kl: 2.0000e-04", 0, {"loss": 0.5, "kl": 2e-4}),
        ("step=3 loss=0.5 see http://host:80/?acc=1&x=2", 3, {"loss": 0.5}),
    ],
)
def test_line(read, line, step, values):
    assert read(line + "\n") == {key: [(step, value)] for key, value in values.items()}


JUNK = """\
+ python train.py loss=N
python train.py model.loss=N lr=N
torchrun --nproc=N train.py --loss=N
export MAX_LOSS=N
Namespace(epochs=N, loss=N, lr=0.N)
Args: Config(loss=0.N, layers=N)
  (fc): Linear(in_features=N, out_features=N, bias=True)
Fetching https://example.org/get?score=N&loss=0.N
Collecting accuracy==N.2
Requirement already satisfied: loss>=N.0 in /usr/lib (from x==N.1)
   ━━━━━━━━━━ N.2/9.2 MB N.1 MB/s eta 0:00:0N
train.py:N: UserWarning: loss=0.N is deprecated
Traceback (most recent call last):
  File "train.py", line N, in <module>
    loss = 0.N
ValueError: expected loss=N
[rank0]: Traceback (most recent call last):
[rank0]:     acc = N.5
[rank0]: KeyboardInterrupt
Listening on localhost:808N with cuda:N, pid=N rank=N
Found: N files
Saved epoch=N-step=1N.ckpt and model-loss=0.N.pt
loss=[0.N, 0.2] losses=tensor([0.N, 0.5]) loss=N.2.3 loss=Nx loss: N/10
loss_weight=0.5 dropout=0.1 epochs=10
{"hidden_size": 768, "loss_scale": 128}
  "loss": 0.N,
"""


def test_what_is_no_metric(read):
    assert read(JUNK.replace("N", "1").replace("1amespace", "Namespace"), JUNK.replace("=N", "=2")) == {}


def test_unknown_name_is_a_metric_once_it_changes_and_its_setting_is_not(read):
    found = read("temperature=9 seeds=3\n", "temperature=1.5\n" * 2, "temperature=0.5\n")
    assert found == {"temperature": [(0, 1.5), (1, 1.5), (2, 0.5)]}


def test_nan_is_a_point(read):
    assert math.isnan(read("step 3 loss: nan\n")["loss"][0][1])


def test_keras_gives_each_epochs_last_frame(read):
    def frame(done, rest):
        return f"\b\b\b\r\x1b[1m{done}/8\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m1s\x1b[0m 18ms/step - {rest}"

    found = read(
        *(
            "Epoch 1/2\n",
            frame(1, "loss: 9.0"),
            frame(8, "loss: 3.0"),
            frame(8, "loss: 2.5 - val_loss: 2.0\n"),
        ),
        "Epoch 2/2\n8/8 - 0s - 37ms/step - loss: 1.5 - val_loss: 1.0\n",
        frame(8, "loss: 0.5\n"),
    )
    assert found == {"loss": [(1, 2.5), (2, 1.5)], "val_loss": [(1, 2.0), (2, 1.0)], "eval/loss": [(0, 0.5)]}


def test_trainers_lines_take_the_step_of_its_bar(read):
    found = read(
        *(bar(0, 16), "\r   \r{'loss': '0.5', 'epoch': '0.375'}\n", bar(3, 16), bar(8, 16)),
        *("\n", bar(0, 4), "\x1b[A\r  \r\n\r  \r\x1b[A{'eval_loss': '0.25', 'epoch': '1'}\n"),
        *("\n", bar(4, 4), "\x1b[A", bar(8, 16)),
    )
    assert found == {"loss": [(3, 0.5)], "eval_loss": [(8, 0.25)], "epoch": [(3, 0.375), (8, 1)]}


def test_bars_go_on_over_epochs_and_what_they_merely_go_on_showing_is_left_out(read):
    frames = [
        *((0, 0, ""), (0, 1, "loss=9"), (0, 1, "loss=8"), (0, 2, "loss=7"), (0, 2, "loss=7, val_loss=5")),
        *((0, 0, "loss=7, val_loss=5"), (1, 0, "loss=7, val_loss=5"), (1, 1, "loss=6, val_loss=5")),
        (1, 2, "v_num=0, loss=4, val_loss=3"),
    ]
    validation = "".join(bar(done, 2, description="Validation: ") for done in (0, 2))
    found = read(*(bar(done, 2, postfix, f"Epoch {epoch}: ") + validation for epoch, done, postfix in frames))
    assert found == {"loss": [(1, 8), (2, 7), (3, 6), (4, 4)], "val_loss": [(2, 5), (4, 3)]}


def test_line_printed_after_a_bar_is_one_of_its_own(read):
    assert read(bar(1, 9, "acc=0.5"), "step 70 loss=2\n") == {"acc": [(1, 0.5)], "loss": [(70, 2)]}


@pytest.mark.parametrize(
    ("starts", "earlier", "steps"),
    [
        (["Epoch 1 Step 5/10", "Epoch 1 Step 10/10", "Epoch 1", "Epoch 2 Step 5/10"], 0, [5, 10, 10, 15]),
        (["epoch 1 step 5", "epoch 2 step 10", "epoch 3 step 10", "step 2"], 0, [5, 10, 10, 2]),
        (["epoch 1 batch 9", "epoch 2 batch 0", "epoch 1 batch 9", "epoch 2 batch 1"], 0, [9, 10, 9, 11]),
        (["[5/10]", "[2/12]", "[4/12]"], 0, [5, 6, 8]),
        (["", ""], 40, [40, 41]),
        (["step 30"], 40, [30]),
        (["epoch 4 step 31"], 40, [31]),
        (["epoch 4 step 1/10"], 40, [41]),
        (["[1/10]"], 40, [41]),
    ],
)
def test_steps_over_epochs_and_attempts(read, starts, earlier, steps):
    found = read(*(f"{start} loss=1\n" for start in starts), next_steps={"loss": earlier})
    assert [step for step, _ in found["loss"]] == steps


def test_it_does_not_matter_where_the_log_is_cut(read):
    log = "".join(f"{bar(n, 50, f'acc={n}')}\r\x1b[Kstep {n} loss={n}.5\r\n" for n in range(1, 50))
    cuts = sorted(random.Random(1).sample(range(len(log)), 900))
    found = read(*(log[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)))
    assert found == {"acc": [(n, n) for n in range(1, 50)], "loss": [(n, n + 0.5) for n in range(1, 50)]}


def test_line_with_a_gap_or_without_end_is_passed_over(read):
    found = read("loss=0.", "\0" + "25\n", "loss=1 " + "x" * 20_000, " loss=2\nloss=3")
    assert found == {"loss": [(0, 3)]}


def test_no_text_breaks_the_guesses(read, bench):
    words = [
        *"{}[]()'\":=,|/%\r\n \\.-\x1b",
        "loss",
        "step ",
        "epoch",
        "1",
        "9" * 40,
        "nan",
        "tensor(",
        "٣",
        "²",
    ]
    chance = random.Random(2)
    found = read(
        "".join(chance.choices([*words, "{'loss': ", bar(1, 2)], k=40_000)), "\n\nend\nstep 1 last=2\n"
    )
    assert found["last"][0][1] == 2


def test_at_most_a_hundred_keys(read, bench):
    assert len(read(*(f"loss_{n}=1\n" for n in range(150)))) == 100
    assert bench.warnings() == [TOO_MANY]


def test_secrets_are_neither_keys_nor_values(read):
    log = "loss=12\x1b[0m345678\nloss=0.12\x1b[0m345678\nstep=1 hun\x1b[1mter2=3\nloss=1\n"
    assert read(log, secrets=["12345678", "hunter2"]) == {"loss": [(0, 1)]}


def test_patterns_share_a_lines_step_and_replace_the_guesses(read):
    own = [r"#(?P<step>[\d,]+)", r"L (?P<train__loss>\S+)(?: A (?P<acc>\S+))?"]
    found = read("#1,200 L 0.5 A 91%\nloss=3\n#1300 L 1e-2\nL 7\n", patterns=own, prefix="worker-1/")
    assert found == {
        "worker-1/train/loss": [(1200, 0.5), (1300, 0.01), (1300, 7)],
        "worker-1/acc": [(1200, 91)],
    }


def test_pattern_tells_of_what_is_not_a_number(read, bench):
    found = read("1 low\n1.5 2\n2 3\r2 3\r2 3\n", patterns=[r"(?P<step>\S+) (?P<loss>\S+)"])
    assert found == {"loss": [(2, 3)]}
    first, second = bench.warnings()
    assert "group loss" in first
    assert "step" in second


def test_catastrophic_pattern_is_given_up_and_the_others_go_on(read, bench, monkeypatch):
    monkeypatch.setattr(patterns, "CPU_SECONDS", 0.03)
    log = f"{'a' * 60}! x1\n" * 5
    assert len(read(log, patterns=[r"(?P<bad>(a+)+)$", r"x(?P<x>\d)"])["x"]) == 5
    assert "is no longer used" in bench.warnings()[-1]
