import copy

import pytest
import torch
from torch import nn

from vbiopsy.learn.dense import DenseLinear, use_dense
from vbiopsy.learn.seeding import seeded


def plain_and_dense(bias=True):
    with seeded():
        plain = nn.Sequential(nn.Linear(20, 37, bias=bias))
    changed = copy.deepcopy(plain)
    use_dense(changed)
    assert isinstance(changed[0], DenseLinear)
    return plain, changed


def rows(*shape):
    return torch.randn(*shape, 40, generator=torch.Generator().manual_seed(1))[..., ::2]


@pytest.mark.parametrize("shape", [(), (0,), (1,), (5,), (2, 3, 4)])
@pytest.mark.parametrize("bias", [False, True])
def test_a_dense_layer_gives_the_values_and_gradients_of_a_linear_one(shape, bias):
    found = []
    for network in plain_and_dense(bias):
        x = rows(*shape).requires_grad_()
        y = network(x)
        found.append([y, *torch.autograd.grad(y.square().sum(), [x, *network.parameters()])])
    torch.testing.assert_close(*found)


def test_other_precisions_are_left_to_torch():
    plain, changed = plain_and_dense()
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(changed(rows(5)), plain(rows(5)))
    assert torch.equal(changed.double()(rows(5).double()), plain.double()(rows(5).double()))
