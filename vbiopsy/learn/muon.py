"""Muon: momentum whose update is made orthogonal. torch's own takes no convolution filters."""

from collections.abc import Iterable

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5


def orthogonalize(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """The matrix with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T, precision).T
    a, b, c = NEWTON_SCHULZ
    x = (matrix / (matrix.norm() + 1e-20)).to(precision)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrix.dtype)


class Muon(torch.optim.Optimizer):
    """Each step moves a weight's entries by about `lr`, as a root mean square.

    That suits `equalized` weights, of variance 1. Ordinary ones move by `lr` over the root of their inputs' number.
    """

    def __init__(
        self,
        weights: Iterable[Tensor],
        lr: float,
        momentum: float,
        weight_decay: float,
        precision: torch.dtype,
        *,
        equalized: bool = True,
    ) -> None:
        super().__init__(weights, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self.precision, self.equalized = precision, equalized

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = orthogonalize(weight.grad.lerp(velocity, group["momentum"]).flatten(1), self.precision)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                inputs = 1 if self.equalized else update.shape[1]
                weight.sub_(update.reshape(weight.shape) * (group["lr"] * (max(update.shape) / inputs) ** 0.5))
