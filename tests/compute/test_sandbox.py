import json

import pytest

from compute.backends.local.sandbox import why_no_sandbox
from tests.support.server import eventually, processes_of

SURVEY = """
import json, os, sys

def readable(path):
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None

def writable(folder):
    try:
        open(os.path.join(folder, "probe"), "w").close()
        return True
    except OSError:
        return False

asked = json.loads(open("asked.json").read())
pids = [name for name in os.listdir("/proc") if name.isdigit()]
print(json.dumps({
    "read": [path for path in asked["files"] if readable(path) is not None],
    "wrote": [folder for folder in asked["folders"] if writable(folder)],
    "processes": [(readable(f"/proc/{pid}/cmdline") or b"").decode() for pid in pids],
    "variables": [(readable(f"/proc/{pid}/environ") or b"").decode() for pid in pids],
}))
"""


def survey(server, files, folders=()):
    asked = json.dumps({"files": files, "folders": folders}, default=str)
    code = {"survey.py": SURVEY, "asked.json": asked}
    return json.loads(server.succeed("python survey.py", files=code)[-1])


@pytest.mark.services
@pytest.mark.parametrize("home_is_in_a_host_folder", [False, True])
def test_job_sees_nothing_of_the_server_or_of_another_run(new_server, tmp_path, home_is_in_a_host_folder):
    server = new_server(env={"AWS_SECRET_ACCESS_KEY": "the-servers-own", "HF_TOKEN": "the-servers-own"})
    shown = tmp_path if home_is_in_a_host_folder else tmp_path / "data"
    shown.mkdir(exist_ok=True)
    (shown / "public.txt").write_text("for every run")
    server.post("/host-folders", path=str(shown))
    neighbour = server.launch("echo x > /opt/ml/output/neighbour; echo x > /tmp/neighbour; exec sleep 987")
    eventually(lambda: server.outputs(neighbour))

    private = [path for path in server.home.rglob("*") if path.is_file() and "address" not in path.parts]
    database = [] if "RUNYARD_DATABASE_URL" in server.env else ["runyard.sqlite3"]
    assert {*database, "secret.key", "encryption.key", "admin.json", "neighbour"} <= {p.name for p in private}
    elsewhere = ["/opt/ml/output/neighbour", "/tmp/neighbour", "/etc/shadow"]
    through_proc = [f"/proc/{pid}/root{server.home}/secret.key" for pid in (1, server.process.pid)]
    folders = [shown, "/usr", "/opt/runyard/environment", "/opt/runyard/setup", "/opt/ml/code", "/tmp"]
    found = survey(server, [*private, *elsewhere, *through_proc, shown / "public.txt"], folders)

    assert found["read"] == [str(shown / "public.txt")]
    assert found["wrote"] == ["/opt/ml/code", "/tmp"]
    assert any("survey.py" in process for process in found["processes"])
    assert not [process for process in found["processes"] if "runyard-server" in process or "987" in process]
    assert any("RUNYARD_RUN_ID" in variables for variables in found["variables"])
    assert not [variables for variables in found["variables"] if "the-servers-own" in variables]
    assert not [variables for variables in found["variables"] if "RUNYARD_DATABASE_URL" in variables]


@pytest.mark.services
def test_host_folder_is_seen_only_while_it_is_listed(server, tmp_path):
    file = tmp_path / "data.txt"
    file.write_text("data")
    assert survey(server, [file])["read"] == []
    folder = server.post("/host-folders", path=str(tmp_path))
    assert survey(server, [file])["read"] == [str(file)]
    server.call("DELETE", f"/host-folders/{folder['id']}")
    assert survey(server, [file])["read"] == []


@pytest.mark.services
def test_job_has_the_same_paths_as_in_a_pod(server):
    names = "$PWD $RUNYARD_CODE_DIR $RUNYARD_OUTPUT_DIR $RUNYARD_MODEL_DIR $RUNYARD_PARAMS_FILE"
    assert server.succeed(f"echo {names}")[0].split() == [
        *["/opt/ml/code"] * 2,
        *("/opt/ml/output", "/opt/ml/model", "/opt/ml/input/config/hyperparameters.json"),
    ]


@pytest.mark.slow
def test_without_bubblewrap_an_instance_admin_can_launch_and_is_warned(new_server):
    server = new_server(env={"RUNYARD_BUBBLEWRAP": "no-such-program", "HF_TOKEN": "the-servers-own"})
    preview = server.post("/runs/preview", job={"command": "true"})
    assert preview["warnings"] == [
        "Runs on this machine are not sandboxed, because bubblewrap is not installed."
    ]
    run = server.launch(
        'echo "token: $HF_TOKEN"; python -c "import runyard"; echo 1 > "$RUNYARD_MODEL_DIR/m"'
    )
    server.wait(run, "succeeded")
    assert (server.log(run), server.outputs(run)) == (["token: "], {"model/m": b"1\n"})


@pytest.mark.usefixtures("local_group")
@pytest.mark.parametrize(
    ("program", "cause"), [("no-such-program", "is not installed"), ("false", "cannot run")]
)
def test_without_bubblewrap_a_member_is_told_why_they_cannot_launch(
    api, member, settings, program, cause, request
):
    settings.BUBBLEWRAP = program
    why_no_sandbox.cache_clear()
    request.addfinalizer(why_no_sandbox.cache_clear)
    refusal = api(member).post("/api/v1/runs", {"job": {"command": "true"}})
    assert refusal.status_code == 403
    assert f"bubblewrap {cause}" in refusal.json()["error"]["message"]


@pytest.mark.slow
def test_without_bubblewrap_a_job_that_kills_its_agent_leaves_no_process(new_server):
    server = new_server(env={"RUNYARD_BUBBLEWRAP": "no-such-program"})
    run = server.launch("(setsid sleep 600 &); sleep 600 & kill -9 $PPID; wait")
    assert "exit code 137" in server.wait(run, "failed")["failure"]["message"]
    assert processes_of(run) == []
