"""What logging costs the training process, measured in a launched run."""

import json
from pathlib import Path

from bench.tracking.ours import Runyard
from bench.tracking.peers import NO_CALLS_HOME
from bench.tracking.stores import show


def calls(ours: Runyard, peers: Path) -> None:
    server, script = ours.server, Path(__file__).with_name("in_job.py")
    server.post("/host-folders", path=str(peers))
    run = server.launch(
        f"{peers}/bin/python job.py",
        files={"job.py": script.read_text()},
        env={**NO_CALLS_HOME, "TRACKIO_DIR": "/tmp/trackio"},
    )
    server.wait(run, "succeeded", timeout=600)
    (line,) = (line for line in server.log(run) if line.startswith("Measured"))
    found = json.loads(line.removeprefix("Measured"))
    for keys in (1, 100):
        own, theirs = found[f"runyard {keys}"], found[f"trackio {keys}"]
        show(f"A call with {keys} keys", f"{own:.1f} µs", f"Trackio {theirs:.1f} µs", theirs / own, 1)
    for name, loop in found["loops"].items():
        slower, step = f"{loop['slowdown'] - 1:.2%} slower", f"an untracked step {loop['step_ms']:.2f} ms"
        show(f"A PyTorch loop, {name}", slower, step, loop["slowdown"], 1.01, at_most=True)
