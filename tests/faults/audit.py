"""What must hold after a campaign, judged by what the witness and the cluster saw."""

import time


def violations(campaign):
    if len(campaign.struck) < len(campaign.faults):
        yield f"only these faults struck: {campaign.struck}"
    listed = campaign.ask("GET", "/runs", params={"limit": 1000}).json()["results"]
    if sorted(run["id"] for run in listed) != sorted(plan.run for plan in campaign.plans):
        yield f"{len(campaign.plans)} launches made {len(listed)} runs"
    for (what, *replica), count in campaign.witness.told.items():
        if count > 1:
            yield f"{replica} {what} {count} times"
    for plan in campaign.plans:
        run = campaign.ask("GET", f"/runs/{plan.run}").json()
        found = [*_wrong_states(campaign, plan, run), *_lost_reports(campaign, plan, run)]
        yield from (f"{fault}: {plan}, {run['attempts']}" for fault in found)
    yield from _leftovers(campaign)


def _wrong_states(campaign, plan, run):
    for attempt in run["attempts"]:
        number, ending = attempt["number"], (attempt["outcome"], attempt["cause"])
        ended = [campaign.witness.told["ended", plan.run, number, rank] for rank in range(plan.nodes)]
        allowed = set()
        if number <= plan.failures and ended[0]:
            allowed.add(("failed", "command"))
        if number > plan.failures and all(ended):
            allowed.add(("succeeded", ""))
        if number in plan.deleted:
            allowed.add(("failed", "interrupted"))
        if plan.stopped_in:
            allowed.add(("stopped", ""))
        if ending not in allowed:
            yield f"attempt {number} ended as {ending}, not one of {allowed}"
        if number < run["attempt"] and (attempt["outcome"] != "failed" or number > plan.max_restarts):
            yield f"attempt {number} was restarted"
    last = run["attempts"][-1]["outcome"] if run["attempts"] else "stopped"
    owed_a_restart = last == "failed" and run["attempt"] <= plan.max_restarts
    if run["state"] != ("stopped" if owed_a_restart else last) or (
        run["state"] == "stopped" and not plan.stopped_in
    ):
        yield f"it is {run['state']}"


def _lost_reports(campaign, plan, run):
    """A replica that was cut short has a beginning without gaps, and no less than was ever shown."""
    address = f"/runs/{plan.run}"
    if campaign.ask("GET", f"{address}/logs?tail=0").json()["cursor"] < plan.shown_lines:
        yield "its log has shrunk"
    keys = {each["key"] for each in campaign.ask("GET", f"{address}/metrics").json()["results"]}
    for attempt in run["attempts"]:
        for rank, replica in enumerate(attempt["replicas"]):
            key, which = (
                f"{attempt['number']}/{rank}",
                {"attempt": attempt["number"], "replica": replica["name"]},
            )
            series = {"step": [], "value": []}
            if key in keys:
                series = campaign.ask(
                    "GET", f"{address}/metrics/series", params={"key": key, "points": 10**6}
                ).json()
            lines = campaign.ask("GET", f"{address}/logs.txt", params=which).text.split()
            whole = (
                campaign.witness.told["ended", plan.run, attempt["number"], rank]
                and attempt["number"] not in plan.deleted
            )
            steps = range(plan.steps if whole else max(len(series["step"]), plan.shown[key]))
            if (series["step"], series["value"]) != (list(steps), [step / 3 for step in steps]):
                yield f"{key} has {len(series['step'])} points of {len(steps)}, or the wrong ones"
            if lines != [str(step) for step in (steps if whole else range(len(lines)))]:
                yield f"{key} has lost or doubled log lines"
            if run["state"] == "succeeded" and attempt["number"] == run["attempt"]:
                path = f"{replica['name']}/model/model" if plan.nodes > 1 else "model/model"
                if campaign.ask("GET", f"{address}/outputs/{path}").text != f"{plan.run} {run['attempt']}":
                    yield f"{key} has the wrong model"


def _leftovers(campaign):
    """What a worker made after it had lost its lease goes with the next tidying."""
    runs, deadline = {plan.run for plan in campaign.plans}, time.monotonic() + 120
    while True:
        found = campaign.cluster.find("pods,services,secrets", "runyard.io/workload")
        left = [each for each in found if each["metadata"]["name"].split("-")[1] in runs]
        if not left or time.monotonic() > deadline:
            return [f"{each['kind']} {each['metadata']['name']} is left" for each in left]
        time.sleep(1)
