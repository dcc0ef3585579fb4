"""On a GPU, the bundled networks give what they give on the CPU."""

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from vbiopsy.histology.examples import example_windows
from vbiopsy.mri.segment.segmentation import segment_study
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.packs.mosaic import Mosaic
from vbiopsy.packs.pack import load_pack
from vbiopsy.simulate.mri.studies import simulate_study

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(scope="module", params=["pancancer", "starter"])
def packs(request):
    return load_pack(request.param, "cpu"), load_pack(request.param, "cuda")


@pytest.fixture(scope="module")
def tiles(packs):
    return np.concatenate(example_windows(packs[0].space, 4))


def test_features_and_scores_agree(packs, tiles):
    on_cpu, on_gpu = (pack.embed(tiles) for pack in packs)
    assert np.abs(on_gpu - on_cpu).max() < 1e-3 * on_cpu.std(axis=0).mean() + 1e-4
    np.testing.assert_allclose(packs[1].score(on_cpu), packs[0].score(on_cpu), rtol=1e-3, atol=1e-4)


def test_mosaics_agree_and_repeat(packs, tiles):
    vector, mosaic = packs[0].embed(tiles).mean(axis=0), Mosaic.of(packs[0], 4)
    on_cpu, on_gpu, again = (mosaic.draw(pack, vector).astype(int) for pack in (*packs, packs[1]))
    assert np.array_equal(on_gpu, again)
    assert np.abs(on_gpu - on_cpu).mean() < 0.05


def test_masks_agree():
    study, _ = simulate_study(np.random.default_rng(0))
    settings = SegmentationSettings()
    on_cpu, on_gpu = (
        sitk.GetArrayFromImage(segment_study(study, load_segmenter(settings, device), settings).mask)
        for device in ("cpu", "cuda")
    )
    assert np.count_nonzero(on_cpu != on_gpu) <= 0.001 * on_cpu.sum()
