import numpy as np
import pytest
import torch

from vbiopsy.mri.segment.background import Background, channels_in_context

SHAPE = (20, 20, 80)
RIGHT, LEFT = np.s_[:, :, 5:25], np.s_[:, :, 55:75]


def two_breasts(tumor=None):
    """512 mL each, on 4 mm voxels. Parenchyma gains 50% and then 80%; the tumor gains 200% and then washes out."""
    phases = np.ones((3, *SHAPE), np.float32) * np.float32([1, 1.5, 1.8])[:, None, None, None]
    if tumor:
        phases[1][tumor], phases[2][tumor] = 3, 2.5
    tissue = np.zeros(SHAPE, bool)
    tissue[RIGHT] = tissue[LEFT] = True
    return phases, tissue


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
@pytest.mark.parametrize("tumor", [RIGHT, LEFT])
def test_a_tumor_that_fills_one_breast_leaves_the_background_alone(tumor, axes):
    phases, tissue = two_breasts(tumor)
    background = Background.of(phases.transpose(0, *(1 + np.array(axes))), tissue.transpose(axes), 4.0)
    np.testing.assert_allclose(background.signals, np.tile([[1], [1.5], [1.8]], 3), rtol=1e-4)


def test_the_bands_follow_the_volume_of_what_enhances():
    phases, tissue = two_breasts()
    phases[1, :4, :4, 5:9] = phases[1, :4, :4, 55:59] = 4  # 4.1 mL a side
    early = Background.of(phases, tissue, 4.0).signals[1]
    np.testing.assert_allclose(early, [4, 1.5, 1.5], atol=0.03)


def test_the_spread_tells_one_breast_from_two():
    phases, tissue = two_breasts()
    assert Background.of(phases[..., :40], tissue[..., :40], 4.0).spread < 1 < Background.of(phases, tissue, 4.0).spread


def test_where_no_breast_was_found_the_whole_view_stands_in():
    phases, tissue = two_breasts()
    np.testing.assert_allclose(Background.of(phases, tissue & False, 4.0).signals[1], 1.5)


def test_a_voxel_stands_out_only_beside_a_calmer_background():
    voxel = torch.tensor([1, 2, 2.6, 1, 0]).reshape(1, 5, 1, 1, 1)

    def beside(signals):
        return channels_in_context(voxel, torch.tensor(signals)[None, :, None].expand(1, 3, 3), torch.ones(1)).flatten()

    alike, calmer = beside([1, 2, 2.6]), beside([1, 1.2, 1.6])
    assert torch.equal(alike[:4], calmer[:4])
    assert (calmer[4:6] > 1.5 * alike[4:6]).all()
    assert alike[6].abs() < 0.1 < 0.8 < calmer[6]
