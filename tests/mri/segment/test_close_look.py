import numpy as np
import pytest
import torch
from scipy.special import expit

from tests.support.segmenters import study_of
from vbiopsy.mri.segment.anatomy import Anatomy
from vbiopsy.mri.segment.background import Background
from vbiopsy.mri.segment.close_look import FIRST_SHARE, CloseLook, capped
from vbiopsy.mri.segment.cubes import middles
from vbiopsy.mri.segment.inputs import Phases
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.network import new_network, weights_of
from vbiopsy.mri.segment.resampling import doubled, resize
from vbiopsy.mri.segment.scene import Scene


def by_uptake(channels):
    """Stands in for the U-Net: a voxel's answer depends on that voxel alone."""
    return 40 * (channels[:, 1:2] - 0.5)


def looked_at(tumor, logits, most=64):
    """The probability on the whole fine grid."""
    phases = Phases.of(study_of([100 + np.indices(tumor.shape)[0] / 100, 100 + 150 * tumor]), 2.0)
    overview = np.ones(phases.overview.shape[1:], np.float32)
    background = Background.of(phases.overview, overview > 0, 4.0)
    scene = Scene(phases, Anatomy(overview, np.stack([overview, overview])), background)
    network = new_network(NetworkManifest(filters=(2, 2, 2), anatomy_filters=(2, 2, 2), close_filters=(2, 2, 2)))
    look = CloseLook(weights_of(network), 3, torch.device("cpu"))
    look._network = by_uptake
    everywhere, probability = np.ones(logits.shape, bool), np.zeros(tumor.shape)
    for window, part, _ in look.parts(scene, logits, middles(logits, everywhere, -7, most), ~everywhere):
        probability[doubled(window)] += part
    return probability


@pytest.mark.parametrize("shape", [(40, 44, 70), (10, 44, 70)], ids=["deep view", "thinner than a cube"])
def test_the_cubes_join_into_the_lesions_outline_even_at_the_edge_of_the_view(shape):
    tumor = np.zeros(shape, bool)
    tumor[:7, 3:42, 5:32] = tumor[5:9, 21:24, 67:] = True
    logits = np.where(resize(tumor, tuple(length // 2 for length in shape)) > 0, 0, -12).astype(np.float32)
    assert np.array_equal(looked_at(tumor, logits) > 0.5, tumor)


def test_a_false_candidate_is_overruled_and_one_that_gets_no_cube_keeps_its_answer():
    logits = np.full((20, 20, 50), -12, np.float32)
    logits[8:12, 8:12, 4:8], logits[8:12, 8:12, 40:44] = 3, 2
    probability = looked_at(np.zeros((40, 40, 100), bool), logits, most=1)
    assert probability[20, 20, 10] < expit(FIRST_SHARE * 3 - 15)
    assert probability[20, 20, 84] == pytest.approx(expit(2), abs=1e-4)


def test_only_a_small_lesion_can_be_surer_than_the_tumor_network_says():
    lesions = np.zeros((20, 20, 40), bool)
    lesions[2:16, 2:16, 2:16] = lesions[2:10, 2:10, 28:36] = True
    confidence = capped(0.99 * lesions, lesions, np.zeros(lesions.shape), voxel_mm3=1.0)
    assert (confidence[8, 8, 8], confidence[5, 5, 30]) == (0.5, 0.99)


def test_the_likeliest_places_come_first_and_only_where_they_are_wanted():
    logits = np.full((9, 9, 40), -12.0)
    logits[4, 4, [3, 5, 15, 25, 35]] = -1, -2, 4, -8, 6
    allowed = np.broadcast_to(np.arange(40) < 30, logits.shape)
    assert middles(logits, allowed, -7, 64).tolist() == [[4, 4, 15], [4, 4, 3]]
