"""A group's kind and its instance types."""

from decimal import Decimal

import pytest
from django.core.management import call_command

from compute.models import InstanceType, Usage
from compute.queue import release
from runs.models import Run
from tests.compute.test_admin_setup import PAGE, refusal
from tests.runs.pages.test_compute_page import words

TYPES, PRICES = "/api/v1/groups/paid/instance-types", f"{PAGE}/groups/paid/prices"
SMALL = {"gpus": 1, "gpu_type": "A100", "cpus": 4, "memory": 2**34, "price_per_hour": "2.5"}


@pytest.fixture
def paid(lab):
    lab.group("paid", {}, kind="pay_as_you_go")


@pytest.mark.usefixtures("paid")
def test_type_is_set_offered_and_deleted_and_a_run_keeps_its_price(api, operator, viewer, launch):
    made = operator.put(f"{TYPES}/small", SMALL)
    assert (made.status_code, made.json()["warnings"]) == (201, [])
    assert api(viewer).get(TYPES).json()["results"] == [
        {**SMALL, "name": "small", "price_per_hour": "2.5000", "currency": "USD"}
    ]
    first = launch("paid", gpus=1)
    assert operator.put(f"{TYPES}/small", {**SMALL, "price_per_hour": 0.1}).status_code == 200
    second = launch("paid", gpus=1)
    assert [operator.delete(f"{TYPES}/small").status_code for _ in range(2)] == [204, 404]
    prices = [Run.objects.get(pk=run.pk).price_per_hour for run in (first, second)]
    assert prices == [Decimal("2.5"), Decimal("0.1")]


@pytest.mark.usefixtures("paid")
def test_unfit_type_is_refused_alike_by_api_and_page(operator, console):
    for field, value, cause in (
        ("price_per_hour", "1,50", "has a comma"),
        ("price_per_hour", "NaN", "not a number"),
        ("price_per_hour", "Infinity", "not a number"),
        ("price_per_hour", "$2", "no unit"),
        ("price_per_hour", "-1", "negative"),
        ("price_per_hour", "0.00001", "more than 4 decimals"),
        ("price_per_hour", "1e999", "from 0 to 999999"),
        ("gpus", "1.5", "whole number"),
        ("memory", "16Gi", "no unit"),
    ):
        status, where, said = refusal(operator.put(f"{TYPES}/small", {**SMALL, field: value}))
        assert (status, where, cause in said) == (400, field, True), said
        page = console.post(PRICES, {**SMALL, "name": "small", "memory": "16", field: value})
        assert cause in page.context["form"].errors[field][0]
        assert f'value="{value}"' in page.text
    assert not InstanceType.objects.exists()


@pytest.mark.usefixtures("paid")
def test_page_takes_gibibytes_and_warns_of_a_type_that_no_node_holds(operator, console):
    console.post(PRICES, {**SMALL, "name": "small", "memory": " 0.5 "})
    assert operator.get(TYPES).json()["results"][0]["memory"] == 2**29
    assert "small 2.50 USD 1 × A100 4 0.50 GiB" in words(console.get(PRICES))
    assert words(console.get(f"{PRICES}/warnings")) == ""
    (warning,) = operator.put(f"{TYPES}/huge", {**SMALL, "gpus": 8}).json()["warnings"]
    assert warning.startswith("No node of paid could hold huge.")
    assert words(console.get(f"{PRICES}/warnings")) == warning
    console.post(f"{PRICES}/huge/delete")
    assert InstanceType.objects.get().name == "small"


@pytest.mark.usefixtures("local_group", "sandbox_assumed")
def test_own_machine_may_be_pay_as_you_go(operator, console, launch):
    console.post(f"{PAGE}/groups/local/kind", {"kind": "pay_as_you_go"})
    operator.put("/api/v1/groups/local/instance-types/slot", {"price_per_hour": "0.05"})
    assert launch("local").price_per_hour == Decimal("0.05")
    operator.patch("/api/v1/groups/local", {"kind": "reserved"})
    assert launch("local").price_per_hour is None


@pytest.mark.usefixtures("store")
def test_demo_has_prices_that_its_nodes_hold_and_nobody_changes(operator, console):
    call_command("demo")
    types = "/api/v1/groups/simulated-research/instance-types"
    cheapest, *_ = operator.get(types).json()["results"]
    assert cheapest["price_per_hour"] == "0.2000"
    assert words(console.get(f"{PAGE}/groups/simulated-research/prices/warnings")) == ""
    assert operator.delete(f"{types}/{cheapest['name']}").status_code == 409


def test_group_with_recorded_usage_cannot_be_deleted(lab, api, member, operator, launch):
    lab.group("old", {})
    run = launch("old")
    release(run.pk)
    Run.objects.filter(pk=run.pk).update(state="stopped")
    assert api(member).delete(f"/api/v1/runs/{run.pk}").status_code == 204
    assert (Run.objects.count(), Usage.objects.count()) == (0, 1)
    status, _, cause = refusal(operator.delete("/api/v1/groups/old"))
    assert (status, "Revoke it" in cause) == (409, True)
