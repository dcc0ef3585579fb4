from pathlib import Path

import numpy as np
import pytest
import torch

from vbiopsy import InputError, TorchModel, load_pack
from vbiopsy.apps.explain.counterfactuals.mapper import load_mapper
from vbiopsy.apps.explain.counterfactuals.pairing import require_same_model
from vbiopsy.apps.explain.methods.predictors import model_predictor

SAMPLES = Path(__file__).parent / "samples"


def test_a_stored_mapper_opens_and_gives_the_same_offsets():
    mapper = load_mapper(SAMPLES / "mapper-v1", load_pack(SAMPLES / "pack-v1", "cpu"))
    offsets = mapper(torch.sin(torch.arange(2 * 3 * 32 * 32) / 7).view(2, 3, 32, 32), torch.tensor([1.0, -1]))
    expected = [
        [-0.7501, -0.3203, -1.5786, -0.8224, -0.3104, -1.6613],
        [0.7501, 0.3203, 1.5785, 0.8244, 0.3095, 1.6614],
    ]
    np.testing.assert_allclose(offsets[:, [0, -1], :3].flatten(1), expected, atol=3e-4)
    assert mapper.spec.score == "red"


def test_a_stored_mapper_knows_its_model_again():
    pack = load_pack(SAMPLES / "pack-v1", "cpu")
    mapper = load_mapper(SAMPLES / "mapper-v2", pack)

    def redness(channel):
        return model_predictor(pack, TorchModel(lambda x: 5 * x[:, channel].mean((1, 2)), "tiles", ("pale", "red")))

    assert require_same_model(mapper, redness(0), np.empty(0)) == ""
    with pytest.raises(InputError, match="another model"):
        require_same_model(mapper, redness(2), np.empty(0))
