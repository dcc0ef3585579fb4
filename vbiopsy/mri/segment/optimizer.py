"""Muon for the convolution kernels and Adam for the rest, with a state that is plain named tensors."""

import torch

_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99
_WEIGHT_DECAY = 0.05
_KERNEL_STEP = 0.4
"""Root mean square of a kernel's update, in learning rates."""
_GAIN_STEP = 3.0
"""The same for norms and the head, which set the scale of the logits and have far to go."""


class Optimizer:
    """torch's own Muon takes only matrices, and only recent releases have it."""

    def __init__(self, network: torch.nn.Module) -> None:
        self.parameters = dict(network.named_parameters())
        self.state = {f"momentum.{name}": torch.zeros_like(tensor) for name, tensor in self.parameters.items()}
        for name, tensor in self.parameters.items():
            if tensor.shape[2:].numel() == 1:
                self.state[f"squares.{name}"] = torch.zeros_like(tensor)

    @torch.no_grad()
    def step(self, number: int, learning_rate: float) -> None:
        """Apply and clear the gradients. `number` counts from 1."""
        for name, parameter in self.parameters.items():
            gradient, parameter.grad = parameter.grad, None
            assert gradient is not None
            momentum = self.state[f"momentum.{name}"].lerp_(gradient, 1 - _MOMENTUM)
            if (squares := self.state.get(f"squares.{name}")) is not None:
                squares.lerp_(gradient.square(), 1 - _SQUARES_MOMENTUM)
                spread = (squares / (1 - _SQUARES_MOMENTUM**number)).sqrt() + 1e-8
                update = _GAIN_STEP * momentum / (1 - _MOMENTUM**number) / spread
            else:
                direction = _orthogonal(gradient.lerp(momentum, _MOMENTUM).flatten(1))
                update = _KERNEL_STEP * max(direction.shape) ** 0.5 * direction.reshape(parameter.shape)
                update += _WEIGHT_DECAY * parameter
            parameter.sub_(update, alpha=learning_rate)


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with every singular value near 1, by Jordan and others' Newton-Schulz iteration."""
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
