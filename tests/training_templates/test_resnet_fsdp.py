import re

import pytest

from tests.support.server import eventually
from tests.training_templates import resnets
from tests.training_templates.harness import PATIENCE


@pytest.mark.template("resnet-fsdp", "resnet-ddp")
def test_shards_follow_the_curve_of_ddp_across_a_crash_and_another_seed_does_not(trainer):
    sharded = resnets.train_across_a_crash(trainer, "resnet-fsdp")
    shares = re.findall(r"holds ([\d,]+) of ([\d,]+) weights", trainer.log(sharded, attempt=2))
    assert [int(held.replace(",", "")) / int(whole.replace(",", "")) for held, whole in shares] == [0.5, 0.5]
    resnets.assert_learned_and_saved(trainer, sharded)
    resnets.assert_same_curve(trainer, sharded, trainer.train("resnet-ddp"))

    # Its first steps are enough, and stopping it shows that the processes agree on where to save.
    other = trainer.start("resnet-fsdp", parameters={"seed": 1})
    eventually(lambda: "step 20 " in trainer.log(other) or trainer.server.run(other)["ended_at"], PATIENCE)
    trainer.server.stop(other)
    trainer.server.wait(other, "stopped", timeout=PATIENCE)
    curve = resnets.losses(trainer, other)
    assert re.findall(r"Stopped at step (\d+)", trainer.log(other)) == [str(len(curve))] * 2
    assert '"latest"' in trainer.server.http.get(f"/runs/{other}/checkpoints").text
    gap = abs(curve - resnets.losses(trainer, sharded)[: len(curve)]).max()
    print(f"Another seed's differ by {gap:.1e}")
    assert gap > 100 * resnets.TOLERANCE
