import re
from collections.abc import Iterator, Mapping

from django.db.models import ProtectedError

from accounts.access import require_instance_admin
from accounts.errors import Conflict, Problem, Refused
from accounts.models import Organization, User
from compute.actions.demo import refuse_if_simulated
from compute.actions.names import LOCAL, claiming, new_name_problems
from compute.models import Cluster, ResourceGroup

LOCAL_WARNING = (
    "Local runs share this machine's network. Members of that organization could reach whatever listens on"
    " it, other runs' ports included, and can read the host folders."
)
MAX_LABELS = 50

_WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_LABEL_KEY = re.compile(rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_WORD}", re.ASCII)
_LABEL_VALUE = re.compile(f"({_WORD})?", re.ASCII)
_WORD_RULE = "up to 63 letters, digits, -, _ and ., with a letter or a digit at each end"


def create_local_group(organization: Organization) -> ResourceGroup:
    cluster = Cluster.objects.create(name=LOCAL, kind=Cluster.Kind.LOCAL)
    group = cluster.groups.create(name=LOCAL)
    group.organizations.add(organization)
    return group


def create_group(
    name: str, cluster: Cluster, node_selector: Mapping[str, str], organization: Organization, *, actor: User
) -> ResourceGroup:
    """The selector need not match a node now: nodes come and go."""
    require_instance_admin(actor)
    refuse_if_simulated(cluster)
    problems = [*new_name_problems(name), *selector_problems(node_selector)]
    if cluster.kind == Cluster.Kind.LOCAL:
        message = f"The server's own machine has one group, {LOCAL}."
        problems.append(Problem(message, "cluster", "Name a Kubernetes cluster."))
    if problems:
        raise Refused(problems)
    with claiming(name, ResourceGroup):
        group = cluster.groups.create(name=name, node_selector=dict(node_selector))
        group.organizations.add(organization)
    return group


def select_nodes(group: ResourceGroup, node_selector: Mapping[str, str], *, actor: User) -> None:
    """Replicas that have their nodes stay on them."""
    require_instance_admin(actor)
    refuse_if_simulated(group.cluster)
    if group.cluster.kind == Cluster.Kind.LOCAL:
        raise Refused.because("The server's own machine has no labels to select by.", field="node_selector")
    if problems := list(selector_problems(node_selector)):
        raise Refused(problems)
    group.node_selector = dict(node_selector)
    group.save(update_fields=["node_selector"])


def delete_group(group: ResourceGroup, *, actor: User) -> None:
    require_instance_admin(actor)
    refuse_if_simulated(group.cluster)
    cure = "Revoke it from its organizations instead, so that nothing more is launched in it."
    if group.cluster.kind == Cluster.Kind.LOCAL:
        raise Conflict.because(f"The group {LOCAL} cannot be deleted.", cure=cure)
    try:
        group.delete()
    except ProtectedError:
        raise Conflict.because(f"Runs refer to the group {group.name}.", cure=cure) from None


def grant_group(group: ResourceGroup, organization: Organization, *, actor: User, accept_risk: bool) -> None:
    require_instance_admin(actor)
    if group.cluster.kind == Cluster.Kind.LOCAL and not accept_risk:
        raise Refused.because(LOCAL_WARNING, field="accept_risk", cure="Confirm this to go on.")
    group.organizations.add(organization)


def revoke_group(group: ResourceGroup, organization: Organization, *, actor: User) -> None:
    """Runs that were launched already go on."""
    require_instance_admin(actor)
    group.organizations.remove(organization)


def selector_problems(node_selector: Mapping[str, str]) -> Iterator[Problem]:
    if len(node_selector) > MAX_LABELS:
        yield Problem(f"A selector holds at most {MAX_LABELS} labels.", "node_selector")
        return
    for key, value in node_selector.items():
        if not _LABEL_KEY.fullmatch(key):
            cure = f"Use {_WORD_RULE}. A lower-case domain and a slash may come first."
            yield Problem(f"{key[:100]!r} cannot be a label's key.", "node_selector", cure)
        if not _LABEL_VALUE.fullmatch(value):
            yield Problem(
                f"{value[:100]!r} cannot be a label's value.", "node_selector", f"Use {_WORD_RULE}."
            )
