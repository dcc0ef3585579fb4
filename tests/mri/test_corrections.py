import numpy as np

from tests.support.mri import array, blank, like, phantom, points_of, read, save_phases
from vbiopsy.mri.settings import MriSettings

GRID = blank((44, 40, 36), (1.6, 1.6, 2.0))


def test_motion_is_undone_the_same_way_each_time_and_post_is_left_alone(tmp_path):
    (pre, post), _ = phantom(GRID, phases=2)
    shifted = phantom(GRID, phases=1, shift_mm=(2.5, -1.5, 2.0))[0][0]
    phases = save_phases([shifted, post], tmp_path)
    study, again = (read(MriSettings(motion_correction=True), phases=phases) for _ in range(2))
    assert np.abs(study.voxels[0] - array(pre)).mean() < 0.15 * np.abs(array(shifted) - array(pre)).mean()
    np.testing.assert_array_equal(study.voxels[1], array(post))
    np.testing.assert_array_equal(study.voxels[0], again.voxels[0])
    assert study.notes[0].startswith("motion of up to")


def test_one_bias_field_flattens_tissue_and_keeps_percent_enhancement(tmp_path):
    points = points_of(GRID)
    body = np.linalg.norm(points / [30, 28, 32], axis=-1) < 1
    pre = np.where(body, 400, 5) * np.exp(points[..., 0] / 70)
    post = pre * (1 + array(phantom(GRID)[1]))
    study = read(MriSettings(bias_correction=True), phases=save_phases([like(GRID, pre), like(GRID, post)], tmp_path))
    flat = study.voxels[0][body]
    assert flat.std() / flat.mean() < 0.35 * pre[body].std() / pre[body].mean()
    np.testing.assert_allclose(study.voxels[1] / study.voxels[0], post / pre, rtol=1e-5)
