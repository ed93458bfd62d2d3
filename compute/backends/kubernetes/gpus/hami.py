"""HAMi, which names each card and gives a pod a part of its memory and cores."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import orjson

from compute.backends.kubernetes.api import Object
from compute.backends.kubernetes.foreign import ForeignPod
from compute.backends.kubernetes.gpus.contract import (
    MAX_CARDS,
    Advertised,
    Ask,
    share_for_tasks,
    whole_number,
)
from compute.backends.kubernetes.gpus.nvidia import RESOURCE, product_of
from compute.scheduler.values import WHOLE, Card, Node, Placement

REGISTER = "hami.io/node-nvidia-register"
_FIELDS = ("id", "count", "devmem", "devcore", "type", "numa", "health", "index", "mode")  # of the older form
_ALL_CORES = 100
_ONE_CORE = WHOLE // _ALL_CORES


@dataclass(frozen=True)
class Device:
    card: Card
    uuid: str = ""
    tasks: int = 0  # at once
    memory: int = 0  # MiB
    cores: int = 0


@dataclass(frozen=True)
class HamiGpus:
    devices: tuple[Device, ...]
    least_share: int

    @classmethod
    def of(cls, node: Advertised) -> Self:
        entries = _entries(node.annotations[REGISTER])[:MAX_CARDS]
        entries = entries or [{}] * (node.card_count(RESOURCE) or min(node.capacity[RESOURCE], 1))
        # A card's own index outlasts another's leaving the list. The oldest form has none.
        indexes = [_number(entry, "index") for entry in entries]
        if len(set(indexes)) < len(indexes):
            indexes = list(range(len(entries)))
        devices = _once_each(
            [_device(*pair, product_of(node)) for pair in zip(entries, indexes, strict=True)]
        )
        closed = {uuid.strip() for uuid in node.annotations.get("hami.io/device-cordon", "").split(",")}
        tasks = [device.tasks for device in devices if device.card.usable]
        # The annotation outlives HAMi's plugin, which advertises each card once for each of its tasks.
        served = node.allocatable[RESOURCE] > 0 and node.capacity[RESOURCE] >= sum(tasks)
        devices = [each if served and each.uuid not in closed else _unusable(each) for each in devices]
        least_share = max(share_for_tasks(min(tasks, default=1)), _ONE_CORE)
        return cls(tuple(sorted(devices, key=lambda device: device.card.index)), least_share)

    def added_to(self, node: Node, others: Sequence[ForeignPod], ours: Counter[int]) -> Node:
        known = {each.uuid: each for each in self.devices if each.uuid and each.memory and each.cores}
        shares: Counter[int] = Counter()
        untold = 0
        for pod in others:
            if pod.hami_allocation and (held := self._held_by(pod, known)):
                shares.update(held)
            else:
                untold += pod.requests[RESOURCE] // WHOLE
        # Until HAMi says what a pod has, it may have all of the emptiest cards.
        usable = [device.card.index for device in reversed(self.devices) if device.card.usable]
        for index in sorted(usable, key=lambda index: (ours[index], shares[index]))[:untold]:
            shares[index] = WHOLE
        taken = tuple((index, min(share, WHOLE)) for index, share in sorted(shares.items()))
        return replace(
            node,
            cards=tuple(device.card for device in self.devices),
            shares_cards=self.least_share < WHOLE,
            least_share=self.least_share,
            taken=replace(node.taken, shares=taken),
        )

    def ask(self, placement: Placement) -> Ask | None:
        chosen = [each for each in self.devices if each.card.index in placement.cards and each.uuid]
        if len(chosen) < len(placement.cards):
            return None
        # Rounded down, so that HAMi has room wherever we do.
        share = max(placement.request.card_share, self.least_share)
        limits = {RESOURCE: len(chosen), "nvidia.com/gpucores": share // _ONE_CORE}
        if share == WHOLE:  # of cards that may differ in size
            limits["nvidia.com/gpumem-percentage"] = 100
        else:
            limits["nvidia.com/gpumem"] = max(1, chosen[0].memory * share // WHOLE)  # 0 would mean all
        return Ask(limits, {"nvidia.com/use-gpuuuid": ",".join(device.uuid for device in chosen)})

    def _held_by(self, pod: ForeignPod, known: Mapping[str, Device]) -> Counter[int]:
        """By card. Empty if any of its annotation cannot be read."""
        containers = []
        for text in pod.hami_allocation.removesuffix(";").split(";"):
            shares: Counter[int] = Counter()
            for part in filter(None, text.split(":")):
                found = re.fullmatch(r"([^,]+),[^,]*,([0-9]{1,9}),([0-9]{1,9})(,.*)?", part)
                if not found or not (device := known.get(found[1])):
                    return Counter()
                asked = (int(found[2]), device.memory), (int(found[3]), device.cores)
                shares[device.card.index] += max(self.least_share, *(-(-n * WHOLE // of) for n, of in asked))
            containers.append(shares)
        # Older versions list no init containers.
        inits = pod.containers[0] if len(containers) == sum(pod.containers) else 0
        held: Counter[int] = sum(containers[inits:], Counter())
        for shares in containers[:inits]:
            held |= shares
        return held


def _entries(register: str) -> list[Object]:
    """One for each card, as the JSON form has them. That of a card that cannot be read is empty."""
    if not register.lstrip().startswith(("[", "{")):
        return [_older_entry(text.split(",")) for text in register.strip().split(":") if text]
    try:
        listed = orjson.loads(register)
    except orjson.JSONDecodeError:
        return []
    return [each if isinstance(each, dict) else {} for each in listed] if isinstance(listed, list) else []


def _older_entry(texts: Sequence[str]) -> Object:
    if len(texts) not in (len(_FIELDS), _FIELDS.index("health") + 1):
        return {}
    entry = dict(zip(_FIELDS, texts, strict=False))
    numbers = {name: whole_number(entry.get(name, "")) for name in ("count", "devmem", "devcore", "index")}
    return {**entry, **numbers, "health": entry["health"] == "true"}


def _number(entry: Object, name: str) -> int:
    """HAMi leaves out a zero."""
    value = entry.get(name)
    return value if type(value) is int and 0 < value < 2**31 else 0


def _device(entry: Object, index: int, product: str) -> Device:
    uuid, kind = (text if isinstance(text := entry.get(name), str) else "" for name in ("id", "type"))
    uuid = uuid if re.fullmatch(r"[\w.-]{1,128}", uuid, re.ASCII) else ""
    # Spelt as in the product label, so that a model has one name with HAMi and without.
    model = "-".join(re.sub(r"[^A-Za-z0-9_. -]", "", kind.removeprefix("NVIDIA-")).split())[:63] or product
    tasks, memory, cores = (_number(entry, name) for name in ("count", "devmem", "devcore"))
    # In its other modes HAMi does not give the share that is asked for.
    healthy = entry.get("health") is True and entry.get("mode", "") in ("", "hami-core")
    usable = healthy and all((uuid, tasks, memory)) and cores >= _ALL_CORES
    return Device(Card(index, model, usable), uuid, tasks, memory, cores)


def _once_each(devices: Sequence[Device]) -> list[Device]:
    """A card that is listed twice is one card, of which we cannot know what is true."""
    found: dict[str | int, Device] = {}
    for device in devices:
        key = device.uuid or device.card.index
        found[key] = _unusable(found[key]) if key in found else device
    return list(found.values())


def _unusable(device: Device) -> Device:
    return replace(device, card=replace(device.card, usable=False))
