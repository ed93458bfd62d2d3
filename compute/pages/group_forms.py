"""A group's kind, and how it gets its nodes."""

from django import forms

from compute.actions.amounts import GIB, as_typed
from compute.actions.pools import GPU_RESOURCES, MAX_NODES, read_autoscale
from compute.models import Autoscale, ResourceGroup
from compute.pages.frame import MONO, VERBATIM, amount_field
from compute.pages.selectors import Way, read_selector, selector_text

KINDS = [
    (ResourceGroup.Kind.RESERVED, "Reserved: any request, with no price"),
    (ResourceGroup.Kind.PAY_AS_YOU_GO, "Pay as you go: instance types, by the hour"),
]
POOL_FIELDS = ("max_nodes", "cpus", "memory", "gpus", "gpu_model", "gpu_resource")


class KindForm(forms.Form):
    kind = forms.ChoiceField(choices=KINDS)


class NodesForm(forms.Form):
    way = forms.ChoiceField(label="Its nodes are", choices=Way.choices, required=False)
    node_selector = forms.CharField(
        label="Node labels",
        required=False,
        help_text="One key=value on each line. A node must have them all. With none, every node matches.",
        widget=forms.Textarea({"rows": 3, **VERBATIM}),
    )
    max_nodes = amount_field("Most nodes", f"The autoscaler's limit, up to {MAX_NODES:,}.")
    cpus = amount_field("CPUs of each")
    memory = amount_field("Memory of each, in GiB")
    gpus = amount_field("GPUs of each")
    gpu_model = forms.CharField(label="GPU model", required=False, help_text="Such as NVIDIA-L40S.")
    gpu_resource = forms.ChoiceField(
        label="GPU resource", choices=[(each, each) for each in GPU_RESOURCES], required=False
    )

    @property
    def pool_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in POOL_FIELDS]

    def read_selector(self) -> dict[str, str] | None:
        typed = self.cleaned_data
        return None if typed["way"] == Way.ASSIGNED else read_selector(typed["node_selector"])

    def read_autoscale(self) -> Autoscale | None:
        if self.cleaned_data["way"] != Way.AUTOSCALED:
            return None
        return read_autoscale(**{name: self.cleaned_data[name] for name in POOL_FIELDS}, in_gibibytes=True)

    def show(self, group: ResourceGroup) -> None:
        if group.node_selector is None:
            self.initial["way"] = Way.ASSIGNED
        else:
            self.initial["node_selector"] = selector_text(group.node_selector)
        if pool := group.autoscale:
            self.initial.update(
                way=Way.AUTOSCALED,
                max_nodes=pool.max_nodes,
                cpus=as_typed(pool.milli_cpus),
                memory=as_typed(pool.memory, GIB),
                gpus=pool.gpus,
                gpu_model=pool.gpu_model,
                gpu_resource=pool.gpu_resource,
            )


class NewGroupForm(NodesForm):
    name = forms.CharField(help_text="What a launch names, such as h100.", widget=forms.TextInput(MONO))
    kind = forms.ChoiceField(choices=KINDS, required=False)

    def clean_kind(self) -> str:
        return str(self.cleaned_data["kind"] or ResourceGroup.Kind.RESERVED)
