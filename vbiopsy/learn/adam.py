"""Adam for small fits. torch's optimizer classes load its compiler, which takes longer than such a fit."""

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class Adam:
    def __init__(self, weights: list[Tensor], rate: float, *, eps: float) -> None:
        self._weights, self._rate, self._eps = weights, rate, eps
        self._means = [torch.zeros_like(each) for each in weights]
        self._squares = [torch.zeros_like(each) for each in weights]
        self._steps = [each.new_zeros(()) for each in weights]

    def descend(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._weights)
        adamw(
            [each.detach() for each in self._weights],
            [each.contiguous() for each in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._rate,
            weight_decay=0.0,
            eps=self._eps,
            maximize=False,
        )
