"""The processes that train together. Each holds all the weights and works on its share of the tiles."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from vbiopsy.core.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

LONGEST_WAIT = timedelta(hours=12)
"""One process may still be looking through its slides long after the others have finished."""


@dataclass(frozen=True)
class Crew:
    """Every process must make the same calls, in the same order."""

    rank: int = 0
    size: int = 1

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes."""
        if self.size > 1 and tensors:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(total.view(tensor.shape) / self.size)

    def interleave(self, rows: Tensor) -> Tensor:
        """The whole of which each process holds the rows `rank::size`."""
        if self.size == 1:
            return rows
        shares = [torch.empty_like(rows) for _ in range(self.size)]
        distributed.all_gather(shares, rows)
        return torch.stack(shares, 1).flatten(0, 1)

    def gather(self, value: Result) -> list[Result]:
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def share(self, work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]) -> list[Result]:
        """One result for each item. Each process works on some of them, and all get all results."""
        shares = self.gather(work(items[self.rank :: self.size]))
        return [shares[number % self.size][number // self.size] for number in range(len(items))]

    def first(self, work: Callable[[], Result]) -> Result:
        """The first process alone does the work, and all get its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.rank == 0:
            try:
                outcome = [work()]
            except (InputError, OSError) as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def require_same(self, digest: str, what: str) -> None:
        if len(set(self.gather(digest))) > 1:
            raise InputError(f"the processes have different {what}; give every machine the same command and files")


ALONE = Crew()


@contextmanager
def join_crew(device: torch.device) -> Iterator[tuple[Crew, torch.device]]:
    """The processes that torchrun started, if it did, and this one's device."""
    if "RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ALONE, device
        return
    if device.type == "cuda":
        own, count = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
        if device.index is not None or own >= count:
            raise InputError(
                f"process {own} of this machine needs a GPU of its own, but the device is {device} and there are "
                f"{count}; start one process a GPU, and choose GPUs with CUDA_VISIBLE_DEVICES"
            )
        torch.cuda.set_device(device := torch.device("cuda", own))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=LONGEST_WAIT)
    try:
        yield Crew(distributed.get_rank(), distributed.get_world_size()), device
    finally:
        distributed.destroy_process_group()
