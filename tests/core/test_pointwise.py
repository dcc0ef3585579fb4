import copy
import os
import subprocess
import sys

import torch
from torch import nn

from vbiopsy.core.pointwise import subsample_first

TRAIN_NARROW_MAPPERS = """
import torch
from vbiopsy.apps.explain.counterfactuals.mapper import Mapper, MapperSpec
torch.set_num_threads(1)
for width in range(1, 9):
    spec = MapperSpec(pack="", generator_digest="", score="", threshold=0, unit=1, input_px=32, blocks=(1,) * 4,
                      widths=(width, 8, width, 8), style_dim=4, slots=3)
    trunk = Mapper(spec).trunk.to(memory_format=torch.channels_last)
    for _ in range(10):
        trunk(torch.randn(8, 4, 32, 32).to(memory_format=torch.channels_last)).sum().backward()
"""


def test_values_and_gradients_are_those_of_the_strided_layer():
    plain = nn.Sequential(nn.Conv2d(8, 6, 1, 2), nn.Conv2d(6, 6, 3, 2)).double()
    subsample_first(safe := copy.deepcopy(plain))
    images = torch.randn(2, 8, 13, 10, dtype=torch.float64)
    for network in plain, safe:
        network(images).square().sum().backward()
    assert [type(layer) is nn.Conv2d for layer in safe] == [False, True]
    torch.testing.assert_close(safe(images), plain(images))
    torch.testing.assert_close(safe[0].weight.grad, plain[0].weight.grad)


def test_a_mapper_of_any_width_trains_on_avx2():
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    ran = subprocess.run([sys.executable, "-c", TRAIN_NARROW_MAPPERS], env=limited, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
