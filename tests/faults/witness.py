"""The fault test's job, and a server apart from Runyard that each replica tells when it begins and ends."""

import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.services import HOST

JOB = """
import itertools, os, signal, sys, time, urllib.request
import runyard

run, attempt, rank = (os.environ[f"RUNYARD_{name}"] for name in ("RUN_ID", "ATTEMPT", "NODE_RANK"))
params = runyard.params

def tell(what):
    urllib.request.urlopen(f"{params.witness}/{what}/{run}/{attempt}/{rank}").close()

if params.ignores_term:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
tell("began")
for step in itertools.count() if params.endless else range(params.steps):
    runyard.log({f"{attempt}/{rank}": step / 3}, step=step)
    print(step)
    time.sleep(0.02)
with open(os.environ["RUNYARD_MODEL_DIR"] + "/model", "w") as model:
    model.write(f"{run} {attempt}")
tell("ended")
sys.exit(3 if int(attempt) <= params.failures and rank == "0" else 0)
"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        what, run, attempt, rank = self.path.strip("/").split("/")
        with self.server.lock:
            self.server.told[what, run, int(attempt), int(rank)] += 1
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Witness(ThreadingHTTPServer):
    """`told` counts ("began" or "ended", run, attempt, rank)."""

    def __init__(self):
        super().__init__((HOST, 0), _Handler)
        self.url, self.told, self.lock = f"http://{HOST}:{self.server_port}", Counter(), threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()
