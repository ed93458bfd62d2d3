import pytest

from tests.client.agent.sources.events import header, scalar
from tests.support.server import eventually


@pytest.mark.services
def test_replica_reports_its_log_and_its_use_and_counts_on_after_a_restart(server):
    command = 'echo "loss=$RUNYARD_ATTEMPT"; [ $RUNYARD_ATTEMPT = 2 ] && exec sleep 600; exit 1'
    run_id = server.launch(command, max_restarts=1)

    def system_keys():
        return {each["key"] for each in server.get(f"/runs/{run_id}/metrics", system=True)["results"]}

    eventually(lambda: {"worker-0/cpu", "worker-0/memory"} <= system_keys())
    eventually(lambda: server.series(run_id, "loss")["count"] == 2)
    series = server.series(run_id, "loss")
    assert (series["step"], series["value"]) == ([0, 1], [1, 2])


def test_event_file_takes_the_place_of_the_guesses(server):
    data = (header() + scalar("train/loss", 0.25, 7)).hex()
    write = f"open('events.out.tfevents.1', 'wb').write(bytes.fromhex('{data}'))"
    run_id = server.launch(f'echo loss=0.3; python -c "{write}"')
    server.wait(run_id, "succeeded")
    assert [each["key"] for each in server.get(f"/runs/{run_id}/metrics")["results"]] == ["train/loss"]
    assert server.series(run_id, "train/loss")["step"] == [7]


@pytest.mark.services
def test_calls_without_a_step_count_on_after_a_restart(server):
    code = "import os, runyard; [runyard.log({'loss': int(os.environ['RUNYARD_ATTEMPT'])}) for _ in 'ab']"
    run_id = server.launch(f'python -c "{code}"; [ $RUNYARD_ATTEMPT = 2 ]', max_restarts=1)
    server.wait(run_id, "succeeded")
    series = server.series(run_id, "loss")
    assert (series["step"], series["value"]) == ([0, 1, 2, 3], [1, 1, 2, 2])
