"""The attention-MIL network in its trainable form, with its loss."""

import numpy as np
import torch
from torch import Tensor, nn

from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.stack import Stack
from vbiopsy.scoring.targets import Network


class TrainableNetwork(nn.Module):
    """One shared hidden layer; each target has its own attention. Features and numbers are standardized inside."""

    center: Tensor
    spread: Tensor
    label_center: Tensor
    label_spread: Tensor
    target_of_output: Tensor
    class_of_output: Tensor

    def __init__(self, sample: Tensor, labels: Labels, hidden: int, random: torch.Generator) -> None:
        super().__init__()
        self.targets = labels.targets
        narrow, outputs = (hidden + 1) // 2, sum(target.outputs for target in self.targets)
        self.encoder = _linear(sample.shape[1], hidden, random)
        self.attention_hidden = _linear(hidden, narrow, random)
        # Zeros: training starts from equal attention and a constant prediction.
        self.attention = _linear(narrow, len(self.targets), random, gain=0)
        self.head = _linear(hidden, outputs, random, gain=0)

        spread = sample.std(dim=0, correction=0)
        self.register_buffer("center", sample.mean(dim=0))
        self.register_buffer("spread", spread.clamp(min=0.1 * float(spread.mean()) or 1.0))
        owners = [(number, output) for number, target in enumerate(self.targets) for output in range(target.outputs)]
        self.register_buffer("target_of_output", torch.tensor([number for number, _ in owners]))
        classes = [output if self.targets[number].classes else -1 for number, output in owners]
        self.register_buffer("class_of_output", torch.tensor(classes))
        scales = [_output_scale(labels.values[:, n], k) for (n, _), k in zip(owners, classes, strict=True)]
        self.register_buffer("label_center", torch.tensor([center for center, _ in scales], dtype=torch.float32))
        self.register_buffer("label_spread", torch.tensor([spread for _, spread in scales], dtype=torch.float32))

    def forward(self, tiles: Tensor, present: Tensor, kept_units: Tensor | float = 1.0) -> Tensor:
        """Padded bags [bags, tiles, features] -> standardized outputs [bags, outputs]."""
        outputs, attention = self.attend(tiles, present, kept_units)
        return (attention * outputs).sum(dim=1)

    def attend(self, tiles: Tensor, present: Tensor, kept_units: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """Each tile's outputs and its attention, both [bags, tiles, outputs]."""
        hidden = self.encoder((tiles - self.center) / self.spread).relu()
        outputs = self.head(hidden * kept_units)
        if tiles.shape[1] == 1:
            return outputs, torch.ones_like(outputs)
        raw = self.attention(self.attention_hidden(hidden).tanh()).masked_fill(~present[..., None], -torch.inf)
        return outputs, raw.softmax(dim=1)[..., self.target_of_output]

    def losses(self, outputs: Tensor, values: Tensor) -> Tensor:
        """[bags, targets]: cross-entropy, or half the squared standardized error; 0 where the label is missing."""
        known, truth = ~values.isnan(), values.nan_to_num()[:, self.target_of_output]
        is_class, owner = self.class_of_output >= 0, self.target_of_output.expand_as(outputs)
        logits = torch.where(is_class, outputs + self.label_center, 0.0)
        peak = torch.zeros_like(values).scatter_reduce(1, owner, logits.detach(), "amax", include_self=False)
        total = torch.zeros_like(values).scatter_add(1, owner, (logits - peak.gather(1, owner)).exp())
        cross_entropy = ((total.log() + peak).gather(1, owner) - logits) * (truth == self.class_of_output)
        squared = (outputs - (truth - self.label_center) / self.label_spread).square() / 2
        return torch.zeros_like(values).scatter_add(1, owner, torch.where(is_class, cross_entropy, squared)) * known

    def export(self) -> Stack:
        """The same function, with the standardization folded into the weights."""
        weights = {key: value.detach().double() for key, value in self.named_parameters()}
        weights["encoder.weight"] = weights["encoder.weight"] / self.spread
        weights["encoder.bias"] = weights["encoder.bias"] - weights["encoder.weight"] @ self.center.double()
        weights["head.weight"] = weights["head.weight"] * self.label_spread[:, None]
        weights["head.bias"] = weights["head.bias"] * self.label_spread + self.label_center
        for key in ("attention.weight", "attention.bias"):
            weights[key] = weights[key][self.target_of_output]
        return Stack((Network(targets=self.targets),), {key: each.float().cpu()[None] for key, each in weights.items()})


def _linear(inputs: int, outputs: int, random: torch.Generator, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, device="meta")  # the usual start would draw from the global random state
    layer.weight = nn.Parameter(torch.randn(outputs, inputs, generator=random) * gain / (3 * inputs) ** 0.5)
    layer.bias = nn.Parameter(torch.zeros(outputs))
    return layer


def _output_scale(values: np.ndarray, class_number: int) -> tuple[float, float]:
    """An output's offset and unit: a number's mean and deviation, or a class's log prior and 1."""
    known = values[~np.isnan(values)]
    if class_number >= 0:
        return float(np.log(((known == class_number).sum() + 0.5) / (len(known) + 1))), 1.0
    return (float(known.mean()), float(known.std()) or 1.0) if len(known) else (0.0, 1.0)
