"""Checks that need neither PyTorch nor scikit-learn."""

import ast
from pathlib import Path

import jsonschema
import pytest
from packaging.requirements import Requirement

from jobstore.spec import json_schema, load_yaml, read_job_file

ROOT = Path(__file__).parents[2] / "training_templates"


@pytest.fixture(params=sorted(path.parent.name for path in ROOT.glob("*/job.yaml")))
def folder(request):
    return ROOT / request.param


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_the_job_launches_as_it_is_on_one_core(folder):
    file = read_job_file(text_of(folder / "job.yaml"))
    spec = file.spec.with_parameters({})
    assert file.warnings == ()
    assert (spec.resources.cpus, spec.resources.gpus) == (1, 0)
    assert (ROOT / "environments" / f"{spec.environment}.txt").is_file()
    assert all((folder / script.split()[-1]).is_file() for script in (spec.bootstrap, spec.command))
    assert all(parameter.help for parameter in spec.parameters.values())


def test_the_job_file_fits_the_schema(folder):
    validator = jsonschema.Draft202012Validator(json_schema())
    assert list(validator.iter_errors(load_yaml(text_of(folder / "job.yaml"), "job.yaml"))) == []


def test_the_listing_is_complete(folder):
    listing = load_yaml(text_of(folder / "template.yaml"), "template.yaml")
    assert all(listing[key] for key in ("title", "summary", "tab", "category", "framework", "hardware"))
    assert not text_of(folder / "README.md").startswith("#")


def test_the_script_has_the_same_defaults_outside_a_run(folder):
    module = ast.parse(text_of(folder / "train.py"))
    [config] = [node for node in module.body if isinstance(node, ast.ClassDef) and node.name == "Config"]
    fields = [node for node in config.body if isinstance(node, ast.AnnAssign)]
    defaults = {field.target.id: ast.literal_eval(field.value) for field in fields}
    assert defaults == read_job_file(text_of(folder / "job.yaml")).spec.parameter_values()


@pytest.mark.parametrize("name", ["pytorch", "scikit-learn"])
def test_environments_pin_every_package(name):
    lines = text_of(ROOT / "environments" / f"{name}.txt").splitlines()
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    assert {tuple(pin.operator for pin in requirement.specifier) for requirement in requirements} == {("==",)}
