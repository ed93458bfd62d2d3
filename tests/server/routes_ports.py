"""The routes that open a run's port."""

ROUTES = {"run-port": {"GET": "member"}, "api-run-port-open": {"POST": "member"}}


def stage(world, name):
    if name in ROUTES:
        world.fixture("settings").PORTS_URL = "http://*.ports.test"
        world.arguments["id"] = world.fixture("admitted_run")(name="classified", ports=[8888]).pk
