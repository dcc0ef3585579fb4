import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from vbiopsy import InputError, load_normalizer

SAMPLE = Path(__file__).parent / "samples" / "normalizer-v1"


def test_a_stored_normalizer_still_gives_the_same_tiles():
    expected = load_file(SAMPLE / "expected.safetensors")
    torch.testing.assert_close(load_normalizer(SAMPLE)(expected["tiles"]), expected["normalized"], rtol=0, atol=1e-4)


def test_a_normalizer_with_other_weights_is_refused(tmp_path):
    shutil.copy(SAMPLE / "normalizer.json", tmp_path)
    shutil.copy(SAMPLE / "expected.safetensors", tmp_path / "normalizer.safetensors")
    with pytest.raises(InputError, match=r"normalizer\.safetensors does not fit the network"):
        load_normalizer(tmp_path)
