import os

import psutil

from tests.support.server import eventually, processes_of

ALL_CPUS = {"cpus": len(os.sched_getaffinity(0))}


def test_queue_holds_what_does_not_fit_and_keeps_its_order(server):
    holder = server.launch("sleep 600", resources=ALL_CPUS)
    server.wait(holder, "running")
    first, second = (server.launch("true", resources=ALL_CPUS) for _ in range(2))
    urgent = server.launch("true", resources=ALL_CPUS, priority="high")
    eventually(lambda: (server.run(second)["waiting"] or {}).get("position") == 3)
    assert server.run(urgent)["waiting"]["message"].endswith(
        "has 0 CPUs free. It waits for 1 run to end. It is first in the queue. When it will start is unknown."
    )

    server.stop(holder)
    runs = [server.wait(run, "succeeded") for run in (urgent, first, second)]
    times = [time for run in runs for time in (run["started_at"], run["ended_at"])]
    assert times == sorted(times)


def test_replica_whose_supervisor_is_killed_is_lost_and_nothing_of_it_stays(server):
    run = server.launch("echo up; sleep 600")
    server.wait_for_line(run, "up")
    (pid_file,) = server.home.glob(f"replicas/*{run}*/worker-0/pid")
    psutil.Process(int(pid_file.read_text())).kill()
    assert server.wait(run, "failed")["failure"]["cause"] == "lost"
    eventually(lambda: processes_of(run) == [])


def test_ended_run_leaves_no_folder(server):
    run = server.launch("mkdir -p locked/in; chmod 0 locked; sleep 600")
    server.wait(run, "running")
    assert list(server.home.glob(f"replicas/*{run}*"))
    server.stop(run)
    server.wait(run)
    assert not list(server.home.glob(f"replicas/*{run}*"))
