"""Runs on the whole production stack while its parts are killed, emptied, restarted and cut off.

The seed fixes the runs and the order of the faults. When each strikes is up to the machine.
"""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import httpx

from tests.faults.witness import JOB, Witness
from tests.support.relay import Relay
from tests.support.server import ENDED, eventually
from tests.support.stack import Stack

STAGES = ("queued", "starting", "running", "finishing")
LIVE_AT_ONCE = 10  # more than the cluster's GPUs can take, so that some are queued
PATIENCE = 600


@dataclass
class Plan:
    number: int
    nodes: int
    steps: int
    failures: int  # so many attempts exit with 3
    max_restarts: int
    stop_at: str | None
    # What happened to it.
    run: str = ""
    stopped_in: str = ""
    deleted: set = field(default_factory=set)  # the attempts that had a pod deleted
    shown: Counter = field(default_factory=Counter)  # the most points that the API ever showed, by key
    shown_lines: int = 0

    @property
    def endless(self):
        return self.stop_at in STAGES[:3]


class Campaign:
    def __init__(self, stack, cluster, relay, witness, seed, runs):
        self.stack, self.cluster, self.relay, self.witness = stack, cluster, relay, witness
        self.dice, self.struck, self._over = random.Random(seed), Counter(), threading.Event()
        self.faults = [getattr(self, name) for name in dir(self) if name.startswith("fault_")]
        self._faults_begun = 0
        self.files = stack.upload({"job.py": JOB})
        self.plans = [
            Plan(
                number,
                nodes=self.dice.choice([1, 1, 2]),
                steps=self.dice.randint(20, 150),
                failures=self.dice.choice([0, 0, 0, 1]),
                max_restarts=self.dice.choice([0, 2]),
                stop_at=STAGES[number // 3 % len(STAGES)] if number % 3 == 0 else None,
            )
            for number in range(runs)
        ]

    def play(self):
        with ThreadPoolExecutor(1) as saboteur, ThreadPoolExecutor(LIVE_AT_ONCE) as users:
            faults = saboteur.submit(self._strike_until_over)
            try:
                list(users.map(self._follow, self.plans))
            finally:
                self._over.set()
                users.shutdown(cancel_futures=True)
            faults.result()

    def ask(self, method, path, **options):
        """As a careful script does: again after an outage, and never after an answer."""

        def answered():
            with suppress(httpx.TransportError):
                response = self.stack.http.request(method, path, **options)
                return response.status_code != 503 and response

        response = eventually(answered, PATIENCE)
        assert response.is_success, (path, response.status_code, response.text)
        return response

    def _follow(self, plan):
        # On a fast machine a short campaign would be over before every fault had had its turn.
        eventually(lambda: self._faults_begun > plan.number * len(self.faults) // len(self.plans), PATIENCE)
        parameters = {name: getattr(plan, name) for name in ("steps", "failures", "endless")}
        job = {
            "command": "python job.py",
            "parameters": {
                **parameters,
                "ignores_term": plan.endless and plan.number % 2 == 0,
                "witness": self.witness.url,
            },
            "nodes": plan.nodes,
            "max_restarts": plan.max_restarts,
            "resources": {"gpus": 1},
            "stop_grace": "2s",
        }
        body, headers = {"job": job, "files": self.files}, {"Idempotency-Key": str(plan.number)}
        run = self.ask("POST", "/runs", json=body, headers=headers).json()
        plan.run, deadline = run["id"], time.monotonic() + PATIENCE
        while run["state"] not in ENDED:
            assert time.monotonic() < deadline, run
            if (
                plan.stop_at
                and not plan.stopped_in
                and STAGES.index(self._stage(run)) >= STAGES.index(plan.stop_at)
            ):
                plan.stopped_in = self._stage(run)
                self.ask("POST", f"/runs/{plan.run}/stop")
            time.sleep(0.1 if plan.stop_at and not plan.stopped_in else 1)
            if run["state"] == "running":
                summaries = self.ask("GET", f"/runs/{plan.run}/metrics").json()["results"]
                plan.shown |= Counter({each["key"]: each["count"] for each in summaries})
                plan.shown_lines = max(
                    plan.shown_lines, self.ask("GET", f"/runs/{plan.run}/logs?tail=0").json()["cursor"]
                )
            run = self.ask("GET", f"/runs/{plan.run}").json()

    def _stage(self, run):
        finishing = run["state"] == "stopping" or self.witness.told["ended", run["id"], run["attempt"], 0]
        return "finishing" if finishing else run["state"]

    def _strike_until_over(self):
        while True:
            for fault in self.dice.sample(self.faults, len(self.faults)):
                if self._over.wait(self.dice.uniform(0.5, 3)):
                    return
                self._faults_begun += 1
                if fault() is not False:
                    self.struck[fault.__name__.removeprefix("fault_")] += 1

    def _kill(self, role):
        """One of them, or all at once."""
        names = [name for name in self.stack.names if name.startswith(role)]
        victims = self.dice.sample(names, self.dice.randint(1, len(names)))
        for name in victims:
            self.stack.kill(name)
        self.stack.start(*victims)

    def fault_kill_web(self):
        self._kill("web")

    def fault_kill_workers(self):
        self._kill("worker")

    def fault_kill_beat(self):
        self._kill("beat")

    def fault_flush_redis(self):
        self.stack.redis.flush()

    def fault_restart_redis(self):
        self.stack.redis.restart()

    def fault_restart_postgresql(self):
        self.stack.postgres.restart()

    def fault_cut_off_the_api(self):
        self.relay.cut(silently=self.dice.random() < 0.5)
        time.sleep(self.dice.uniform(2, 8))
        self.relay.mend()

    def fault_delete_a_pod(self):
        which, how = self.dice.random(), self.dice.choice([[], ["--force", "--grace-period=0"]])
        pods = []
        while not pods:
            if self._over.is_set():
                return False
            found = [pod["metadata"] for pod in self.cluster.find("pods", "runyard.io/workload")]
            by_run = {plan.run: plan for plan in self.plans}
            pods = [pod for pod in found if pod["name"].split("-")[1] in by_run]
        pod = pods[int(which * len(pods))]
        _, run, attempt, _ = pod["name"].split("-")
        by_run[run].deleted.add(int(attempt))
        self.cluster.kubectl(
            "delete", "pod", pod["name"], "-n", pod["namespace"], "--wait=false", "--ignore-not-found", *how
        )
        return True


@contextmanager
def campaign(folder, cluster, s3, *, seed, runs):
    # A lease shorter than a silent outage, so that workers also outlive their leases.
    env = {**s3.new_bucket(), "RUNYARD_LEASE_SECONDS": "5"}
    with Relay(cluster.kubeconfig) as relay, Witness() as witness, Stack(folder, env) as stack:
        cluster.register(stack, relay.kubeconfig)
        try:
            yield Campaign(stack, cluster, relay, witness, seed, runs)
        finally:
            relay.mend()
            stack.stop_everything()
