"""Setting optimizers' rates, taking their steps, and averaging the weights that they give."""

from collections.abc import Sequence

import torch


def set_rates(optimizers: Sequence[torch.optim.Optimizer], share: float) -> None:
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * share


def descend(optimizer: torch.optim.Optimizer) -> None:
    """For a trainer with a loop of its own. A recipe leaves this to `Training`."""
    with torch.autocast(optimizer.param_groups[0]["params"][0].device.type, enabled=False):
        optimizer.step()
    optimizer.zero_grad()
    torch.clear_autocast_cache()  # It holds 16-bit copies of the weights as they were.


@torch.no_grad()
def follow(average: torch.nn.Module, network: torch.nn.Module, share: float) -> None:
    """Move the average's weights that share of the way to the network's."""
    for kept, current in zip(average.parameters(), network.parameters(), strict=True):
        kept.lerp_(current, share)
