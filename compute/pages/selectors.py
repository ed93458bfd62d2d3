"""A node selector as an admin types or picks it: one key=value on each line."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from accounts.access import user_of
from accounts.errors import Problem, Refused
from accounts.models import Project
from compute.actions.groups import selector_problems, twin_problem
from compute.lookups import find_cluster, status_of_cluster
from compute.membership import Labels, Rules
from compute.models import Autoscale, ResourceGroup
from compute.pages.frame import for_instance_admins, render_page

VALUES_OFFERED = 24  # of one key; each node has a host name of its own


class Way(TextChoices):
    SELECTED = "selected", "Those with these labels, and those assigned to it"
    ASSIGNED = "assigned", "Only those assigned to it"
    AUTOSCALED = "autoscaled", "Left to the cluster: an autoscaled pool"


def read_selector(text: str) -> dict[str, str]:
    """Commas separate labels too, as they do for kubectl."""
    selector: dict[str, str] = {}
    for entry in filter(str.strip, re.split(r"[,\n]", text)):
        key, equals, value = map(str.strip, entry.partition("="))
        if not equals:
            raise Refused.because(f"{key[:100]!r} has no =.", field="node_selector", cure="Write key=value.")
        if selector.setdefault(key, value) != value:
            raise Refused.because(
                f"{key[:100]!r} has two values, and a node only one.", field="node_selector"
            )
    if problems := list(selector_problems(selector)):
        raise Refused(problems)
    return selector


def selector_text(selector: Mapping[str, str]) -> str:
    return "\n".join(f"{key}={value}" for key, value in selector.items())


@dataclass(frozen=True)
class Choice:
    value: str
    nodes: int
    chosen: bool


def _choices(
    labels: Mapping[str, Mapping[str, str]], selector: Mapping[str, str]
) -> list[tuple[str, list[Choice], int]]:
    """Each key, its commonest values and how many more it has. Keys that tell nodes apart come first."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for node_labels in labels.values():
        for key, value in node_labels.items():
            counts[key][value] += 1

    def rank(key: str) -> tuple[bool, bool, str]:
        on_every_node = len(labels) in counts[key].values()
        return on_every_node, "gpu.product" not in key, key

    return [
        (
            key,
            [
                Choice(value, nodes, selector.get(key) == value)
                for value, nodes in sorted(counts[key].most_common(VALUES_OFFERED))
            ],
            max(0, len(counts[key]) - VALUES_OFFERED),
        )
        for key in sorted(counts, key=rank)
    ]


def _effects(rules: Rules, group: ResourceGroup, labels: Mapping[str, Labels]) -> dict[str, list[str]]:
    """What saving the group would do to other groups: a phrase, and the nodes that it is true of."""
    saved, effects = rules.with_group(group), defaultdict(list)
    for node, own in labels.items():
        before, after = rules.group_of(node, own)[0], saved.group_of(node, own)[0]
        if after == group:
            if before and before != group:
                effects[f"Takes from {before.name}"].append(node)
        elif before == group:
            effects[f"Gives up to {after.name if after else 'no group'}"].append(node)
        elif after and group.node_selector.items() <= own.items():
            effects[f"Leaves to {after.name}"].append(node)
    return dict(effects)


@require_safe
@for_instance_admins
def matches(request: HttpRequest, project: Project, cluster: str) -> HttpResponse:
    """The labels to pick from and the nodes that match, after the label in `toggle` is set or cleared."""
    found = find_cluster(user_of(request), cluster)
    seen, rules = status_of_cluster(found), Rules.of(found)
    selector: dict[str, str] = {}
    problems: tuple[Problem, ...] = ()
    rewritten = False
    try:
        selector = read_selector(request.GET.get("node_selector", ""))
        for key, value in read_selector(request.GET.get("toggle", "")).items():
            rewritten = True
            if selector.pop(key, None) != value:
                selector[key] = value
    except Refused as refused:
        problems = refused.problems
    draft = ResourceGroup(node_selector=selector, created_at=timezone.now())
    if edited := next((each for each in rules.groups if each.name == request.GET.get("group")), None):
        draft.pk, draft.created_at = edited.pk, edited.created_at
    if request.GET.get("way") == Way.AUTOSCALED:
        draft.autoscale_fields = asdict(Autoscale(1, 1, 1))  # its size decides nothing here
    return render_page(
        request,
        project,
        "matches",
        cluster_name=cluster,
        outage=seen.outage,
        problems=problems,
        choices=_choices(seen.labels, selector),
        nodes=seen.labels,
        matching=[name for name, labels in seen.labels.items() if selector.items() <= labels.items()],
        twin=twin_problem(draft, rules),
        effects=_effects(rules, draft, seen.labels).items(),
        rewritten=rewritten,
        text=selector_text(selector),
    )
