import pytest

from runs.metrics.folding import fold_run

TRAINER = {
    "log": ["loss", "grad_norm", "learning_rate", "epoch", "eval_loss"],
    "tensorboard": ["train/loss", "train/grad_norm", "train/epoch", "eval/loss", "weights/spread"],
    "mlflow": ["loss", "grad_norm", "epoch", "eval_loss", "train_loss"],
}


def shown(api, viewer, run, **query):
    found = api(viewer).get(f"/api/v1/runs/{run.pk}/metrics", query).json()["results"]
    return {each["key"]: each["origin"] for each in found}


@pytest.mark.parametrize("order", [list(TRAINER), list(reversed(TRAINER))])
def test_a_quantity_is_shown_once_from_its_most_trusted_origin(api, viewer, run, report, series, order):
    for origin in order:
        report(run, points=[(f"{origin}\t{key}", 1, len(origin)) for key in TRAINER[origin]])
    for _ in ("in the tail", "folded"):
        assert shown(api, viewer, run) == {
            **dict.fromkeys(TRAINER["mlflow"], "mlflow"),
            "weights/spread": "tensorboard",
            "learning_rate": "log",
        }
        assert series("loss")["value"] == [len("mlflow")]
        fold_run(run.pk)


def test_a_pattern_gives_way_only_to_its_own_quantity(api, viewer, run, report):
    report(run, points=[("pattern\tspeed", 1, 1), ("pattern\tval_acc", 1, 1), ("system\tworker-0/cpu", 1, 1)])
    report(run, points=[("validation/accuracy", 1, 1), ("reading/speed", 1, 1)])
    assert shown(api, viewer, run) == {
        "speed": "pattern",
        "validation/accuracy": "sdk",
        "reading/speed": "sdk",
    }
    assert shown(api, viewer, run, system=True) == {"worker-0/cpu": "system"}


@pytest.mark.parametrize(
    ("guess", "logged", "is_shown"),
    [
        ("loss", "lr", True),
        ("loss", "val/loss", True),
        ("loss", "test/loss", True),
        ("val_loss", "loss", True),
        ("loss", "Loss/train", False),
        ("loss", "train/total_loss", False),
        ("val_acc", "validation/top1_accuracy", False),
        ("lr", "optimizer/learning_rate", False),
    ],
)
def test_a_guess_gives_way_to_a_fuller_name_of_its_quantity(
    api, viewer, run, report, guess, logged, is_shown
):
    report(run, points=[(f"log\t{guess}", 1, 1)])
    report(run, points=[(logged, 1, 1)])
    assert shown(api, viewer, run) == {logged: "sdk", **({guess: "log"} if is_shown else {})}
