from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from vbiopsy.gan.generator import load_generator


@pytest.mark.parametrize("architecture", ["published", "derived"])
def test_a_stored_generator_still_draws_the_same_tiles(architecture):
    folder = Path(__file__).parent / "samples" / "generator" / architecture
    expected = load_file(folder / "expected.safetensors")
    torch.testing.assert_close(load_generator(folder)(expected["features"]), expected["tiles"], rtol=0, atol=1e-4)
