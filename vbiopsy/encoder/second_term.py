"""Training the output layer on both loss terms, with gradients through the frozen generator and extractor.

The round trip is lossy and biased. Left free, the second term would bend the predictions to offset that bias until they
were worse than a constant. So the change is capped, and kept only if patients who did not drive it confirm the gain.
It is slow, too, so it is first tried on a few patients.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch

from vbiopsy.core.device import repeatable
from vbiopsy.encoder.network import Trained
from vbiopsy.encoder.ridge import clearly_lower
from vbiopsy.encoder.settings import EncoderSettings
from vbiopsy.gan.sketching.blocks import steady_weights
from vbiopsy.learn.adam import Adam
from vbiopsy.packs.pack import Pack
from vbiopsy.stats.folds import first_rows, hold_out

BATCH = 16
MAX_COST = 0.005
"""The largest share by which the first term may rise."""
_MIN_COST = 0.001
_SHARE_OF_GAIN = 0.1
_MAX_CHECK_PERSONS = 64
_TRIAL_SHARE, _LEAST_TRIAL_ROWS = 1 / 20, 4
"""Of the rows that drive the trial. Half as many again judge it."""


def second_term(
    pack: Pack, predicted: torch.Tensor, targets: torch.Tensor, layouts: torch.Tensor | None = None
) -> torch.Tensor:
    """L1(extractor(generator(predicted)), targets), for each row."""
    return (pack.round_trip(predicted, layouts) - targets).abs().mean(dim=1)


@dataclass(frozen=True)
class _Problem:
    """A change adds `basis @ change` to the predictions. Tiles keep their layouts, or its effect would be lost."""

    pack: Pack
    basis: np.ndarray
    predicted: np.ndarray
    targets: np.ndarray
    weight: float
    reach: float

    def descend(self, rows: np.ndarray, epochs: int, rng: np.random.Generator) -> np.ndarray:
        basis, start, wanted = (torch.tensor(array).float() for array in (self.basis, self.predicted, self.targets))
        batches = [batch for _ in range(epochs) for batch in _batches(rng.permutation(rows))]
        change = torch.zeros(basis.shape[1], wanted.shape[1], requires_grad=True)
        optimizer = Adam([change], 2 * self.reach / len(batches), eps=1e-12)
        for batch in batches:
            output = start[batch] + basis[batch] @ change
            with repeatable():
                second = second_term(self.pack, output, wanted[batch], start[batch]).mean()
                optimizer.descend((output - wanted[batch]).abs().mean() + self.weight * second)
        found = change.detach().double().numpy()
        size = np.abs(self.basis @ found).mean()
        return found * min(1.0, self.reach / size) if 0 < size < np.inf else np.zeros_like(found)

    @torch.no_grad()
    @steady_weights()
    def errors(self, rows: np.ndarray, change: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first term, and its sum of both."""
        changed = self.predicted if change is None else self.predicted + self.basis @ change
        seconds = [
            second_term(
                self.pack, *(torch.tensor(each[batch]).float() for each in (changed, self.targets, self.predicted))
            )
            for batch in _batches(rows)
        ]
        first = np.abs(changed - self.targets)[rows].mean(axis=1)
        return first, first + self.weight * torch.cat(seconds).numpy()


def train_through_generator(
    start: Trained,
    components: np.ndarray,
    targets: np.ndarray,
    persons: np.ndarray,
    pack: Pack,
    settings: EncoderSettings,
    rng: np.random.Generator,
) -> Trained:
    error = np.abs(start.left_out - targets).mean()
    if error == 0:
        return start
    gain = 1 - error / np.abs(targets - targets.mean(axis=0)).mean()
    cost = float(np.clip(_SHARE_OF_GAIN * gain, _MIN_COST, MAX_COST))
    reach = error * np.sqrt(2 * cost)  # an unhelpful shift of this size raises the L1 of normal errors by `cost`

    hidden = start.network.hidden(components)
    center = hidden.mean(axis=0)
    spread = np.abs(hidden - center).sum(axis=1).mean() or 1.0
    basis = np.column_stack([(hidden - center) / spread, np.ones(len(hidden))])
    problem = _Problem(pack, basis, start.left_out, targets, settings.generator_weight, float(reach))
    check, driving = hold_out(persons, min(len(set(persons)) // 4, _MAX_CHECK_PERSONS), rng)
    if settings.generator_trial and not _shows_promise(problem, driving[first_rows(persons[driving])], rng):
        return start
    change = problem.descend(driving, settings.generator_epochs, rng)

    first_before, both_before = problem.errors(check)
    for step in (change, change / 2):
        first, both = problem.errors(check, step)
        if first.mean() <= (1 + cost) * first_before.mean() and both.mean() < both_before.mean():
            weight = step[:-1] / spread
            network = replace(
                start.network,
                output_weight=(start.network.output_weight + weight).astype(np.float32),
                output_bias=start.network.output_bias + step[-1] - center @ weight,
            )
            return Trained(network, start.left_out + basis @ step)
    return start


def _shows_promise(problem: _Problem, rows: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether one pass over a few persons clearly helps a few others. Each person has one of `rows`."""
    count = min(max(round(_TRIAL_SHARE * len(rows)), _LEAST_TRIAL_ROWS), len(rows) // 2)
    driving, judging = np.split(rng.permutation(rows)[: 5 * count // 2], [count])
    change = problem.descend(driving, 1, rng)
    return clearly_lower(problem.errors(judging, change)[1], problem.errors(judging)[1], judging)


def _batches(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, -(-len(rows) // BATCH))
