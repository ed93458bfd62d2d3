import json
import random

import pytest

from tests.training_templates.keras_regression import (
    assert_beats_the_mean_after_a_restart,
    assert_the_saved_model_is_the_tested_one,
)
from tests.training_templates.slow_start import SLOW_UNTIL_RESUMED

pytestmark = pytest.mark.template("tensorflow-single")


def test_it_beats_the_mean_on_diabetes_and_on_a_users_table(trainer):
    run = trainer.start("tensorflow-single", settings=SLOW_UNTIL_RESUMED)
    trainer.kill_after_checkpoint(run)
    assert_beats_the_mean_after_a_restart(trainer, run)
    assert_the_saved_model_is_the_tested_one(trainer, run)

    rng = random.Random(0)
    houses = [(rng.uniform(30, 200), rng.randrange(1900, 2020)) for _ in range(500)]
    rows = [f"Weg {year};{3000 * area + 500 * year:.0f};{area:.2f};{year};1" for area, year in houses]
    text = "\ufeffStraße;Preis;Fläche;Baujahr;Küchen\r\n" + "\r\n".join(rows).replace(".", ",")
    workspace = trainer.server.post("/workspaces", name="tables")["id"]
    address = f"/workspaces/{workspace}/content"
    trainer.server.call("PUT", address, params={"path": "houses.csv"}, content=text.encode())
    parameters = {"csv": "/data/houses.csv", "target": "Preis", "ignore": "Straße"}
    own = trainer.train(
        "tensorflow-single",
        parameters=parameters | {"epochs": 30, "learning_rate": 3e-3},
        mounts={"/data": "workspace:tables,ro"},
    )
    assert trainer.values(own, "test/rmse")[-1] < 0.1 * trainer.values(own, "test/baseline_rmse")[-1]
    assert json.loads(trainer.server.outputs(own)["model/columns.json"]) == ["Fläche", "Baujahr", "Küchen"]
