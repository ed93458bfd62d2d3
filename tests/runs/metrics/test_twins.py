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
        }
        assert series("loss")["value"] == [len("mlflow")]
        fold_run(run.pk)


def test_guesses_stand_until_there_is_anything_better_but_a_jobs_patterns_stay(api, viewer, run, report):
    report(run, points=[("log\tguess", 1, 1), ("system\tworker-0/cpu", 1, 1)])
    assert shown(api, viewer, run) == {"guess": "log"}
    report(run, points=[("pattern\tspeed", 1, 1), ("pattern\tval_acc", 1, 1), ("validation/accuracy", 1, 1)])
    assert shown(api, viewer, run) == {"speed": "pattern", "validation/accuracy": "sdk"}
    assert shown(api, viewer, run, system=True) == {"worker-0/cpu": "system"}
