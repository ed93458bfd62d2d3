"""Drives JupyterLab as its own page does, through the platform's port proxy."""

import json
import socket
from uuid import uuid4

import pytest
from websockets.sync.client import connect

from tests.runs.ports.test_proxy import visit
from tests.support.server import eventually

pytestmark = pytest.mark.template("jupyterlab")
NOTEBOOK = "/api/contents/starter.ipynb"


def open_lab(trainer):
    run = trainer.start("jupyterlab")
    trainer.server.wait(run, "running", timeout=600)
    lab = visit(trainer.server, run, 8888)
    lab.http.headers["Origin"] = lab.origin
    eventually(lambda: lab.http.get("/api/status").is_success, timeout=600)
    return run, lab


def connect_to_a_kernel(lab):
    session = {"path": "starter.ipynb", "type": "notebook", "kernel": {"name": "python3"}}
    kernel = lab.http.post("/api/sessions", json=session).raise_for_status().json()["kernel"]["id"]
    return connect(
        f"ws://{lab.link.netloc}/api/kernels/{kernel}/channels",
        sock=socket.create_connection((lab.server.hostname, lab.server.port)),
        origin=lab.origin,
        additional_headers={"Cookie": lab.cookie},
        open_timeout=120,
    )


def execute(kernel, code):
    header = {"msg_id": uuid4().hex, "msg_type": "execute_request", "session": "test", "version": "5.3"}
    envelope = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}}
    kernel.send(json.dumps(envelope | {"content": {"code": code, "silent": False}}))
    while (reply := json.loads(kernel.recv(timeout=300)))["msg_type"] != "execute_reply":
        pass
    assert reply["content"]["status"] == "ok", reply["content"]


def test_the_starter_notebook_learns_and_the_workspace_keeps_what_was_written(trainer):
    server = trainer.server
    run, lab = open_lab(trainer)
    assert "<title>JupyterLab</title>" in lab.http.get("/lab").text
    assert lab.http.get("/api/terminals").is_success
    notebook = lab.http.get(NOTEBOOK).json()["content"]
    with connect_to_a_kernel(lab) as kernel:
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                execute(kernel, cell["source"])
    notebook["cells"][0]["source"] = "# My own notes"
    lab.http.put(NOTEBOOK, json={"type": "notebook", "content": notebook}).raise_for_status()
    server.stop(run)
    server.wait(run, "stopped")

    loss = trainer.values(run, "test/loss")
    assert loss[0] > 3.2 and loss[-1] < 2.3
    (workspace,) = server.get("/workspaces", name="notebooks")["results"]
    kept = server.http.get(f"/workspaces/{workspace['id']}/content", params={"path": "letters.json"})
    assert kept.content == server.outputs(run)["model/letters.json"]
    assert "After 'in' comes g" in trainer.use_model(run)

    _, again = open_lab(trainer)
    assert again.http.get(NOTEBOOK).json()["content"]["cells"][0]["source"] == "# My own notes"
