import pytest
from jsonschema import Draft202012Validator

from jobstore.spec import json_schema, load_yaml, read_job_file
from tests.jobstore.spec.examples import EXAMPLE

SCHEMA = json_schema()


def accepts(text):
    return Draft202012Validator(SCHEMA).is_valid(load_yaml(text, "job.yaml"))


def test_the_schema_is_valid_and_describes_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        assert all(key["description"] for key in section["properties"].values())


@pytest.mark.parametrize(
    "text",
    [EXAMPLE, "code: null\nroles: {a: {command: run}}", "command: run\nparameters: {a: [1], b: {type: int}}"],
)
def test_valid_files_and_their_rewritten_form_are_accepted(text):
    assert accepts(text)
    assert accepts(read_job_file(text).spec.to_yaml())


@pytest.mark.parametrize(
    "text",
    [
        "name: x",
        "roles: {a: {replicas: 2}}",
        "command: run\nnmae: x",
        "command: run\nresources: {gpu: 1}",
        "command: run\nresources: {memory: 16}",
        "command: run\nparameters: {a: {defualt: 1}}",
        "command: run\nroles: {a: {replica: 1}}",
        "command: run\nmounts: [{dataset: a, path: /a, ro: true}]",
        "command: run\nenvironment: python\nimage: python",
        "command: run\nmax_restarts: 11",
    ],
)
def test_mistakes_are_rejected(text):
    assert not accepts(text)
