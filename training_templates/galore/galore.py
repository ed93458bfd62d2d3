"""GaLore (Zhao et al., 2024): Adam's moments are kept for a low-rank projection of a matrix's gradient."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


class GaLore:
    """Updates one matrix. The low-rank part goes to any optimizer without weight decay, 8-bit ones too."""

    def __init__(
        self,
        weight: nn.Parameter,
        make_optimizer: Callable[[list[nn.Parameter]], Optimizer],
        *,
        rank: int,
        project_every: int,
        scale: float,
    ) -> None:
        self.weight, self.rank, self.project_every, self.scale = weight, rank, project_every, scale
        # The inner optimizer moves this from zero, which yields its update. Between steps it is empty.
        self.update = nn.Parameter(weight.new_empty(0))
        self.inner = make_optimizer([self.update])
        self.projector = weight.new_empty(0)
        self.steps = 0

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        return self.inner.param_groups

    @torch.no_grad()
    def step(self) -> None:
        assert self.weight.grad is not None
        weight, gradient = self._upright(self.weight), self._upright(self.weight.grad)
        if self.steps % self.project_every == 0:
            directions = torch.linalg.svd(gradient.float(), full_matrices=False).Vh
            # A copy, since a view would keep all the directions in memory.
            self.projector = directions[: self.rank].to(weight.dtype, copy=True)
        self.steps += 1

        projected = gradient @ self.projector.T
        self.update.data = torch.zeros_like(projected)
        self.update.grad = projected
        self.inner.step()
        weight.add_(self.update @ self.projector, alpha=self.scale)
        self.update.grad = None
        self.update.data = weight.new_empty(0)

    def state_dict(self) -> dict[str, Any]:
        return {"inner": self.inner.state_dict(), "projector": self.projector, "steps": self.steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.inner.load_state_dict(state["inner"])
        self.projector = state["projector"].to(self.weight.device)
        self.steps = state["steps"]

    @staticmethod
    def _upright(matrix: Tensor) -> Tensor:
        """A view with the shorter side last, which is the one that is projected."""
        return matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
