"""One optimizer for each parameter, so that each can be updated as soon as it has its gradient."""

from collections.abc import Iterator
from typing import Any

import torch
from config import Config
from torch import Tensor, nn
from torch.optim import Optimizer

from galore import GaLore


class Optimizers:
    def __init__(self, model: nn.Module, config: Config) -> None:
        self.each = {
            parameter: optimizer_for(name, parameter, config) for name, parameter in model.named_parameters()
        }
        if config.per_layer_updates:
            # The gradients of the whole model then never exist at once.
            for parameter in self.each:
                parameter.register_post_accumulate_grad_hook(self._update)

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        for optimizer in self.each.values():
            optimizer.param_groups[0]["lr"] = learning_rate
        loss.backward()
        for parameter in self.each:
            if parameter.grad is not None:
                self._update(parameter)

    def _update(self, parameter: Tensor) -> None:
        self.each[parameter].step()
        parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimizer.state_dict() for optimizer in self.each.values()]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for optimizer, state in zip(self.each.values(), states, strict=True):
            optimizer.load_state_dict(state)

    def state_bytes(self) -> int:
        """The memory behind every tensor of the state: moments, projectors and quantization tables."""
        storages = [tensor.untyped_storage() for tensor in tensors_in(self.state_dict())]
        return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def optimizer_for(name: str, parameter: nn.Parameter, config: Config) -> Optimizer | GaLore:
    def adamw(parameters: list[nn.Parameter]) -> Optimizer:
        if config.optimizer.endswith("_8bit"):
            from bitsandbytes.optim import AdamW8bit  # slow to import

            return AdamW8bit(parameters, weight_decay=0.0)
        return torch.optim.AdamW(parameters, weight_decay=0.0)

    # Embeddings, norms and the output layer keep full moments.
    if config.optimizer.startswith("galore") and (".self_attn." in name or ".mlp." in name):
        return GaLore(
            parameter, adamw, rank=config.rank, project_every=config.project_every, scale=config.scale
        )
    return adamw([parameter])


def tensors_in(state: Any) -> Iterator[Tensor]:
    if isinstance(state, Tensor):
        yield state
    elif isinstance(state, dict | list):
        for value in state.values() if isinstance(state, dict) else state:
            yield from tensors_in(value)
