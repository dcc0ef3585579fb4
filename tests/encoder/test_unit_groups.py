import numpy as np
import torch

from vbiopsy.encoder.network import LEAK
from vbiopsy.encoder.unit_groups import RATE, WEIGHT_DECAY, UnitGroups


def test_steps_are_those_of_torchs_adamw_on_the_summed_l1():
    rng = np.random.default_rng(0)
    groups = UnitGroups(3, 4, 5, rng)
    groups.output += rng.normal(0, 0.1, groups.output.shape)
    groups.bias *= 0.1  # a unit that never changes side has a gradient of pure rounding, which Adam would magnify
    own = groups.weight, groups.bias, groups.output
    weight, bias, output = (torch.tensor(each, requires_grad=True) for each in own)
    optimizer = torch.optim.AdamW([weight, bias, output], RATE, weight_decay=WEIGHT_DECAY)

    for _ in range(8):
        inputs, wanted = (rng.standard_normal((3, 41, width), np.float32) for width in (4, 5))
        groups.descend(inputs, wanted)
        active = torch.nn.functional.leaky_relu(torch.tensor(inputs) @ weight + bias, LEAK)
        optimizer.zero_grad()
        ((active - active.mean(dim=1, keepdim=True)) @ output - torch.tensor(wanted)).abs().sum().backward()
        optimizer.step()

    for ours, theirs in zip(own, (weight, bias, output), strict=True):
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-4)
