import os
import shlex

from runyard.cli.waiting import Narrator


def test_flags_of_an_offer_make_the_job_start_now(cli, server):
    cores = len(os.sched_getaffinity(0))
    holder = server.wait(server.launch("sleep 600", resources={"cpus": cores - 1}), "running")["id"]
    cli.write({"job.yaml": "command: 'true'\ntime_limit: 1h\n"})
    asked = ["launch", ".", "--dry-run", "--set", f"resources.cpus={cores}", "--set", "time_limit="]
    plan = cli(*asked).stderr
    assert holder in plan and "It is first in the queue" in plan
    (flags,) = (line for line in plan.splitlines() if "--set" in line)
    preview = cli.json(*asked, *shlex.split(flags))
    assert preview["waiting"] is None and "time_limit" not in preview["spec"]
    assert "in the job file" in cli.refusal("launch", ".", "--set", "roles.worker.replicas=2")


def test_minutes_that_count_down_are_no_news(capsys):
    narrator = Narrator()
    for position, minutes in ((2, 9), (2, 8), (1, 7)):
        waiting = {"reason": "Full.", "position": position, "starts_at": "soon", "message": f"{minutes} min"}
        narrator.tell({"name": "a", "number": 1, "state": "queued", "waiting": waiting})
    assert capsys.readouterr().err.splitlines() == ["a #1 is queued. 9 min", "a #1 is queued. 7 min"]
