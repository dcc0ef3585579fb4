"""One update from a batch that is split over passes and processes. It equals the update from the whole batch."""

from collections.abc import Callable, Sequence

import torch

from vbiopsy.core.errors import InputError
from vbiopsy.gan.crew import Crew
from vbiopsy.gan.recipe import Losses, Recipe


def plan_parts(batch: int, micro_batch: int | None, group: int, crew: Crew) -> list[slice]:
    """The positions in the batch that this process works on in each of its passes.

    A part takes every k-th position. That keeps together the tiles of a group, which are a quarter of the batch
    apart, and the first half of each part makes up the first half of the batch.
    """
    size = min(micro_batch or batch, max(1, batch // crew.size))
    if batch % (size * crew.size) or (size < batch and size % group):
        multiple = f", and of a multiple of {group}, since the discriminator judges so many together" * (group > 1)
        raise InputError(
            f"a batch of {batch} cannot be split over {crew.size} process(es) in passes of {size}; choose --batch and "
            f"--micro-batch so that all passes are of one size{multiple}"
        )
    count = batch // size
    return [slice(number, None, count) for number in range(crew.rank, count, crew.size)]


def accumulate(recipe: Recipe, passes: Sequence[Callable[[], Losses]], crew: Crew) -> Losses:
    """Leave the whole batch's gradients in the recipe's weights, and give its losses."""
    # A forward pass may change buffers, as spectral normalization does. Each pass starts from the same ones.
    before = [(buffer, buffer.clone()) for buffer in recipe.buffers()] if len(passes) > 1 else []
    found = [passes[0]()]
    for further in passes[1:]:
        for buffer, value in before:
            buffer.copy_(value)
        found.append(further())
    gradients = [weight.grad for weight in recipe.parameters() if weight.grad is not None]
    if len(passes) > 1:
        for gradient in gradients:
            gradient /= len(passes)
    means = torch.tensor([[losses[name] for name in found[0]] for losses in found], dtype=torch.float64).mean(0)
    crew.average(gradients)
    crew.average([means])
    return dict(zip(found[0], means.tolist(), strict=True))


def update(recipe: Recipe, rate: float, generator_rate: float) -> None:
    """Step each optimizer that has gradients, at these shares of the rate that the recipe set."""
    drawing = {id(weight) for weight in recipe.generator.parameters()}
    for optimizer in recipe.optimizers:
        (group,) = optimizer.param_groups
        if any(weight.grad is not None for weight in group["params"]):
            set_rate = group["lr"]
            group["lr"] = set_rate * (generator_rate if id(group["params"][0]) in drawing else rate)
            recipe.scaler.step(optimizer)  # It skips the step if float16 overflowed.
            group["lr"] = set_rate
    recipe.scaler.update()
    recipe.zero_grad()
