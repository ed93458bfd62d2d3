import pytest

from accounts.errors import Refused
from jobstore.spec import read_job_file
from tests.jobstore.spec.examples import problems_of

SPEC = read_job_file("""
command: run
parameters:
  epochs: {default: 2, min: 1, aliases: [Epoch]}
  method: {default: lora, choices: [lora, full], aliases: [FinetuningType]}
presets:
  quick: {parameters: {epochs: 5}}
""").spec


def test_an_alias_sets_its_parameter_over_a_preset():
    launched = SPEC.with_preset("quick").with_parameters({"Epoch": "3", "FinetuningType": "Full"})
    assert launched.parameter_values() == {"epochs": 3, "method": "full"}


def test_aliases_survive_being_written():
    assert read_job_file(SPEC.to_yaml()).spec == SPEC


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"Epoch": "0"}, "below the minimum"),
        ({"Epoch": 3, "epochs": 4}, "given twice"),
        ({"FinetuningType": "Freeze"}, "not one of the choices"),
    ],
)
def test_a_launch_is_refused(values, cause):
    with pytest.raises(Refused, match=cause):
        SPEC.with_parameters(values)


@pytest.mark.parametrize("other", ["b: 1", "c: {default: 1, aliases: [b]}"])
def test_an_alias_names_one_parameter(other):
    (problem,) = problems_of(
        read_job_file, f"command: run\nparameters:\n  {other}\n  a: {{default: 1, aliases: [b]}}"
    )
    assert 'parameters.a.aliases: "b" already names the parameter' in str(problem)
