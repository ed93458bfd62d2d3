"""The launch form, filled in as a browser without JavaScript would."""

import html
import re

import pytest

from accounts.actions.secrets import reveal_secrets
from compute.backends.base import Unreachable
from compute.models import ResourceGroup
from compute.scheduler import Card, Node
from jobstore.models import Template
from jobstore.spec import read_job_file
from jobstore.versions import save_version
from runs.lifecycle.admission import admit_from_queue
from runs.models import Run
from tests.support.launch_form import ADDRESS, Page

BACKEND = "compute.backends.local.backend.LocalBackend"
JOB = r"""
name: kinds
command: python train.py
resources: {cpus: 1}
parameters:
  epochs: {default: 3, min: 1, max: 10, help: <b>Passes</b>}
  rate: 1e-3
  code: "007"
  shuffle: true
  optimizer: {default: adam, choices: [adam, " sgd "]}
  layers: [64, 32]
  prompt: "\nfirst\r\nsecond"
  学习 率.x: 2.0
  "می\u200cشود": 1
  '"><i>': x
"""
DEFAULTS = read_job_file(JOB).spec.parameter_values()


@pytest.fixture(autouse=True)
def _template(store, local_group, sandbox_assumed, project, monkeypatch):
    node = Node("here", 4000, 8 * 2**30, (Card(0, "NVIDIA T4"),))
    monkeypatch.setattr(f"{BACKEND}.inventory", lambda self, selector: [node])
    version = save_version(project, read_job_file(JOB).spec, [], None)
    Template.objects.filter(slug="digits").update(version=version)


@pytest.fixture
def form(browser_of, member):
    return Page(browser_of(member).get(ADDRESS))


def test_one_click_launches_the_defaults_with_their_types(form, member):
    assert "Starts now" in form.text
    sent, run = form.send(), Run.objects.get()
    assert sent.response.url == run.get_absolute_url()
    assert repr(run.parameters) == repr(DEFAULTS)
    assert (run.spec, run.created_by) == (read_job_file(JOB).spec, member)


def test_typed_values_reach_the_run_exactly(form):
    typed = {
        "epochs": ("10", 10),
        "rate": ("1", 1.0),
        "code": (" 1.10 ", " 1.10 "),
        "shuffle": ("false", False),
        "optimizer": (" sgd ", " sgd "),
        "layers": ('{"a":\n[1.0]}', {"a": [1.0]}),
        "prompt": ("a\nb\n", "a\nb\n"),
        "学习 率.x": ("1e-7", 1e-7),
        "می\u200cشود": ("9007199254740993", 2**53 + 1),
        '"><i>': ("", ""),
    }
    resources = {"gpus": "1", "gpu_type": "T4", "cpus": "0.5", "memory": "2Gi"}
    form.send(
        {f"parameters.{name}": text for name, (text, _) in typed.items()}
        | {f"resources.{key}": text for key, text in resources.items()},
        name="試験",
        time_limit="1h",
        max_restarts="2",
        priority="high",
    )
    run = Run.objects.get()
    assert repr(run.parameters) == repr({name: value for name, (_, value) in typed.items()})
    assert run.spec.resources.to_data() == {"gpus": 1, "gpu_type": "T4", "cpus": 0.5, "memory": "2Gi"}
    assert (run.name, run.spec.time_limit, run.spec.max_restarts) == ("試験", 3600, 2)
    assert run.spec.priority == "high"


def test_unticked_checkbox_sends_false_and_stays_unticked(form):
    assert '<input type="hidden" name="parameters.shuffle" value="false">' in form.text
    assert form.values["parameters.shuffle"] == "true"
    assert form.send({"parameters.shuffle": "false"}, name="\t\0").values["parameters.shuffle"] == "false"


def test_every_mistake_stands_beside_its_field_at_once(form):
    mistakes = {
        "parameters.epochs": ("11", "above the maximum"),
        "parameters.rate": ("0,1", "comma"),
        "parameters.code": ("a\0", "NUL"),
        "parameters.layers": ("[1,", "not JSON"),
        "parameters.学习 率.x": ("", "Expected a number"),
        "parameters.می\u200cشود": ("1.5", "whole number"),
        "resources.gpus": ("1.5", "cannot have 1.5 GPUs"),
        "resources.cpus": ("<b>", "Expected a number"),
        "resources.memory": ("16", "without a unit"),
        "name": ("x" * 101, "Shorten"),
        "time_limit": ("soon", "Expected a duration"),
        "max_restarts": ("11", "out of range"),
    }
    page = form.send({name: text for name, (text, _) in mistakes.items()})
    assert page.response.status_code == 400
    for name, (text, words) in mistakes.items():
        assert words in page.error(name)
        assert page.values[name] == text
    assert not re.search("<b>|<i>", page.text)
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("name", "words"),
    [("group", "no resource group"), ("priority", "not a choice"), ("parameters.optimizer", "not one of")],
)
def test_choice_that_is_not_offered_is_refused(form, name, words):
    assert words in form.send({name: "other"}).error(name)
    assert not Run.objects.exists()


def test_request_that_can_never_fit_is_explained_with_other_mistakes(form):
    page = form.send({"resources.gpus": "2", "parameters.epochs": "0"})
    assert 'id="resources-error">This can never start in the group local. It needs 2 GPUs' in page.text
    assert "below the minimum" in page.error("parameters.epochs")
    assert not Run.objects.exists()


def test_problems_that_have_no_field_are_all_named_by_the_button(form):
    page = form.send({"parameters.n": "x"}, base="command: x\nsecrets: [A, B]\nparameters: {n: 1}")
    assert "no secret A" in page.text
    assert "no secret B. Fill it in under Secrets. (1 more in the form)" in page.text


def test_missing_secrets_are_asked_for_and_stored_by_the_launch_alone(form, project):
    base, typed = "command: x\nsecrets: [A, B]", {"secrets.A": " first value\n", "secrets.B": "second value"}
    refused = form.send({"secrets.A": "first value"}, base=base)
    assert ("no secret B" in refused.text, "first value" in refused.text) == (True, False)
    assert "Starts now" in form.send(typed, base=base, intent="check").text
    assert not project.secrets.exists()
    form.send(typed, base=base)
    assert Run.objects.get().spec.secrets == ("A", "B")
    assert reveal_secrets(project, "AB") == {"A": "first value", "B": "second value"}


def test_check_tells_of_the_wait_and_the_queue_and_launches_nothing(form):
    assert "1 of 1 free" in form.text
    form.send({"resources.gpus": "1"})
    check = form.send({"resources.gpus": "1"}, intent="check")
    assert "Waits in the queue" in check.text
    assert "1 run waiting" in check.text
    assert check.values == {"resources.instance_type": ""}
    assert Run.objects.count() == 1


@pytest.mark.parametrize("view", ["form", "yaml"])
def test_offer_is_applied_in_either_view_and_keeps_what_was_typed(form, local_group, view):
    form.send({"resources.cpus": "3"}, name="holder")
    admit_from_queue(local_group.pk)
    page = form.send({"resources.cpus": "4", "parameters.epochs": "7"}, intent=view)
    assert "holder #1" in page.text and "It would start now with 1 CPU." in page.text
    applied = page.send(offer=html.unescape(re.search('name="offer" value="(.*?)"', page.text)[1]))
    assert "Starts now" in applied.text and Run.objects.count() == 1
    assert "could not be read" in page.send(offer="[1]").text
    applied.send()
    run = Run.objects.get(number=2)
    assert (run.spec.resources.cpus, run.parameters["epochs"]) == (1, 7)


def test_priced_group_offers_its_instance_types_and_names_the_default(form, local_group):
    ResourceGroup.objects.update(kind="pay_as_you_go")
    for name, cpus, price in (("small", 1000, "0.5"), ("large", 4000, "2")):
        local_group.instance_types.create(name=name, milli_cpus=cpus, price_per_hour=price)
    check = form.send(intent="check", time_limit="30m")
    assert "large · no GPU, 4 CPUs · 2.00 USD an hour" in check.text and "That is small now" in check.text
    assert "0.25 USD at the time limit" in check.text
    sent = form.send({"resources.instance_type": "large"}, preemptible="true", min_slice="10m")
    spec = Run.objects.get().spec
    assert (spec.resources.cpus, spec.preemptible, spec.min_slice) == (4, True, 600)
    assert "2.00 USD an hour" in form.response.client.get(sent.response.url).text


def test_unreachable_group_is_a_wait(form, monkeypatch):
    def inventory(self, selector):
        raise Unreachable("No answer.")

    monkeypatch.setattr(f"{BACKEND}.inventory", inventory)
    check = form.send(intent="check")
    assert "Waits in the queue" in check.text
    assert "Its capacity is unknown." in check.text


def test_resent_form_makes_one_run_and_a_changed_or_new_one_another(form):
    assert form.send().response.url == form.send().response.url
    assert Run.objects.count() == 1
    form.send({"parameters.epochs": "4"})
    Page(form.response.client.get(ADDRESS)).send()
    assert [run.parameters["epochs"] for run in Run.objects.order_by("number")] == [3, 4, 3]


def test_switching_views_carries_values_and_what_has_no_field(form):
    as_yaml = form.send({"parameters.epochs": "7"}, intent="yaml")
    edited = as_yaml.values["job_file"].replace("cpus: 1", "cpus: 2") + "env: {MODE: fast}\n"
    back = as_yaml.send(job_file=edited, intent="form")
    assert (back.values["parameters.epochs"], back.values["resources.cpus"]) == ("7", "2")
    assert not Run.objects.exists()
    back.send(intent="form").send(name="both")
    run = Run.objects.get()
    assert (run.name, run.spec.env) == ("both", {"MODE": "fast"})
    assert repr(run.parameters) == repr(DEFAULTS | {"epochs": 7})


@pytest.mark.parametrize("intent", ["launch", "form"])
def test_yaml_mistakes_give_their_line_and_keep_the_text(form, intent):
    page = form.send(intent="yaml").send(job_file="command: x\nresorces: {}\nmax_restarts: 11", intent=intent)
    assert re.search('Line 2: .*Did you mean "resources".*Line 3: .*out of range', page.error("job_file"))
    assert page.values["job_file"] == "command: x\r\nresorces: {}\r\nmax_restarts: 11"
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    "line", ["environment: rust", "resources: {cpus: 9}", "parameters: {n: {type: int}}"]
)
def test_yaml_that_cannot_be_launched_gives_its_line_too(form, line):
    assert "Line 2: " in form.send(intent="yaml").send(job_file=f"command: x\n{line}").error("job_file")
    assert not Run.objects.exists()


def test_yaml_launches(form):
    form.send(intent="yaml").send(job_file="command: echo hi")
    assert Run.objects.get().spec.command == "echo hi"


def test_without_a_sandbox_only_an_instance_admin_launches(form, browser_of, instance_admin, monkeypatch):
    monkeypatch.setattr(f"{BACKEND}.restriction", lambda self: "Runs are not sandboxed.")
    assert "Only instance admins may launch" in form.send(intent="check").text
    assert form.send().response.status_code == 403
    assert not Run.objects.exists()
    page = Page(browser_of(instance_admin).get(ADDRESS))
    assert "Starts now" in page.text
    assert "Runs are not sandboxed." in page.text


def test_organization_without_a_group_is_told_whom_to_ask(browser_of, outsider):
    assert "Ask an instance admin" in browser_of(outsider).get("/p/globex/speech/store/digits/launch").text


def test_viewers_and_other_tenants_cannot_launch(browser_of, viewer, outsider):
    for user, status in ((viewer, 403), (outsider, 404)):
        assert browser_of(user).get(ADDRESS).status_code == status
        assert browser_of(user).post(ADDRESS).status_code == status
    assert not Run.objects.exists()
