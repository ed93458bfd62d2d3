"""Between a request to stop and the job's TERM."""

import signal

HANGS = "def stuck():\n    open('ready', 'w')\n    time.sleep(600)\nstuck()"


def stop_when_ready(agent):
    agent.wait_until((agent.code / "ready").exists)
    agent.process.terminate()
    return agent.wait()


def test_job_that_polls_and_goes_on_still_gets_term(agent):
    source = "import runyard\nrunyard.should_stop()\n" + HANGS
    agent.start(agent.python(source), stop_grace=1)
    assert stop_when_ready(agent) == 128 + signal.SIGTERM


def test_stalled_job_leaves_the_stack_of_each_python(agent, server):
    server.intercept = lambda route, body: (200, {"stalled": True}) if route == "stall" else None
    frozen = agent.python("open('frozen', 'w')\nos.kill(os.getpid(), 19)")
    hanging = agent.python(f"wait_for('frozen')\n{HANGS}")
    command = f"{frozen} & sleep 600 & {hanging} $KEY 2>&1 | tee train.log"
    agent.start(
        command, catches_stalls=True, env={"PYTHONFAULTHANDLER": "1"}, secrets={"KEY": "hunter2" * 99}
    )
    stop_when_ready(agent)
    log = "\n".join(server.lines)
    assert (log.count("Python stack of process"), log.count("Fatal Python error: Aborted")) == (2, 2)
    assert " in stuck" in log and "hunter2" not in log


def test_other_stops_leave_no_stack(agent, server):
    server.intercept = lambda route, body: (200, {"stalled": False}) if route == "stall" else None
    agent.start(agent.python(HANGS), catches_stalls=True, env={"PYTHONFAULTHANDLER": "1"})
    assert (stop_when_ready(agent), server.lines) == (128 + signal.SIGTERM, [])
