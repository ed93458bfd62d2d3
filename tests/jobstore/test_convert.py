import json

import pytest

from jobstore.spec import read_job_file
from tests.jobstore.spec.samples import EXPECTED, TEXTS


@pytest.fixture
def convert(api, viewer):
    client = api(viewer)

    def post(text, status=200, **fields):
        response = client.post("/api/v1/convert", {"job_file": text, **fields})
        assert response.status_code == status, response.content
        return response.json() if status == 200 else str(response.json()["error"]["problems"])

    return post


def worker(reply):
    return reply["spec"]["roles"]["worker"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_facts_however_it_is_saved(convert, name):
    reply, facts = convert(TEXTS[name]), dict(EXPECTED[name]["facts"])
    roles = reply["spec"]["roles"].values()
    resources = next((role["resources"] for role in roles if role["resources"]["gpus"]), {})
    found = {
        "nodes": sum(role["replicas"] for role in roles),
        "gpus_per_node": resources.get("gpus", 0),
        "gpu_type": resources.get("gpu_type"),
        "image": next(iter(roles))["image"],
    }
    assert reply["format"] == EXPECTED[name]["format"]
    if part := facts.pop("command_contains", None):
        assert any(part in role["command"] for role in roles)
    # The spec spells out the registry that NGC implies, and the instance's memory after its model.
    if reply["format"] == "ngc":
        facts["image"] = "nvcr.io/" + facts["image"].removeprefix("nvcr.io/")
        found["gpu_type"] = found["gpu_type"] and found["gpu_type"].partition("-")[0]
    assert {key: str(found[key]).lower() for key in facts} == {k: str(v).lower() for k, v in facts.items()}

    assert read_job_file(reply["yaml"]).spec == read_job_file(TEXTS[name]).spec
    assert convert("\ufeff" + TEXTS[name].replace("\n", "\r\n")) == reply
    assert "UTF-16" in convert(TEXTS[name].encode("utf-16-le").decode("latin-1"), 400)


@pytest.mark.parametrize("name", [name for name in TEXTS if name.endswith(".json")])
def test_json_may_be_indented_with_tabs(convert, name):
    tabbed = json.dumps(json.loads(TEXTS[name]), indent="\t", separators=(",", ":\t"))
    assert convert(tabbed)["spec"] == convert(TEXTS[name])["spec"]


@pytest.mark.parametrize("start", ["job: x\n", "run: x\n", "kind: TFJob\n", "runtimeEnvYAML: x\n"])
def test_limits_hold_for_every_format(convert, start):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
    assert "aliases expanded" in convert(start + bomb, 400)
    assert "32 levels" in convert(start + "a: " + "[" * 5000, 400)
    assert "256 KiB" in convert(start + "#" * 2**18, 400)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("comand: python train.py\nresources: {gpu: 1}", 'Did you mean "command"'),
        ("command: x\nreplicas: 2\nresources: {gpu: 1}", 'Did you mean "gpus"'),
        ("command: x\nsetup: y", 'Unknown key "setup"'),
        ("platform: skypilot\nrun: x", 'Unknown key "run"'),
        ("command: |\n  ngc batch run -n a\n nodes: 2", "job.yaml"),
    ],
)
def test_a_native_file_with_a_mistake_stays_native(convert, text, words):
    assert words in convert(text, 400)


def test_pasted_text_and_other_kinds_are_named(convert):
    assert "non-breaking" in convert("name:\u00a0a\nrun: b", 400)
    assert "non-breaking" in str(convert("run: mkdir\u00a0out")["warnings"])
    assert "comment" in convert('// saved\n{"ResourceConfigInfos": []}', 400)
    assert "It reads TFJob" in convert("apiVersion: batch/v1\nkind: Job\nspec: {}", 400)


def test_a_native_file_may_speak_of_other_platforms(convert):
    reply = convert("platform: ngc\nnodes: 2\ncommand: |\n  ngc batch run -n a\n")
    assert (reply["format"], worker(reply)["replicas"]) == ("runyard", 2)


def test_a_missing_command_is_null_until_it_is_supplied(convert):
    reply = convert("setup: make\nnum_nodes: 2")
    assert worker(reply)["command"] is None
    assert "--command" in str(reply["warnings"])
    for text in ("setup: make\nnum_nodes: 2", reply["yaml"]):
        supplied = convert(text, command="python a.py")
        assert (worker(supplied)["command"], supplied["spec"].get("unfinished")) == ("python a.py", None)


def test_placeholders_and_variables_wait_for_their_values(convert):
    text = "job: sync s3://<bucket name> $HOME\ncomputing: {minimum_num_gpus: $GPUS, resource_type: <gpu>}"
    assert len(convert(text)["spec"]["unfinished"]) == 3
    reply = convert(text, variables={"BUCKET_NAME": "b", "GPUS": "1", "gpu": "T4", "GUPS": "2"})
    assert "unfinished" not in reply["spec"]
    assert "sync s3://b $HOME" in worker(reply)["command"]
    assert worker(reply)["resources"].items() >= {"gpus": 1, "gpu_type": "T4"}.items()
    assert "does not mention GUPS" in reply["warnings"][-1]


def test_a_placeholder_can_be_kept_or_replaced_with_its_command(convert):
    kept = convert("run: echo '<odd>'", variables={"odd": "<odd>"})
    assert "unfinished" not in kept["spec"] and "<odd>" in worker(kept)["command"]
    assert "unfinished" not in convert("run: echo '<odd>'", command="true")["spec"]
    assert "unfinished" not in convert(convert("run: echo <odd>")["yaml"], variables={"odd": "1"})["spec"]


@pytest.mark.parametrize(
    "script",
    [
        "sort < in > out; sort <in >out; sort <a.txt>b.txt",
        "cat <<EOF>out",
        "diff <(ls) <(ls a) 2>&1",
        "chat '<s>[INST] hi' '<|eos|>' '<unk>' '<b>bold</b>' '<image> What is it?' 'vector<int>'",
    ],
)
def test_shell_and_prompt_brackets_are_no_placeholders(convert, script):
    reply = convert(json.dumps({"run": script}))
    assert "unfinished" not in reply["spec"] and script in worker(reply)["command"]
