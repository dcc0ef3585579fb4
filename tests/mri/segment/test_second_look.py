import numpy as np
import torch
from scipy import ndimage

from vbiopsy.mri.segment.clues import COUNT, CROWDING, OF_THE_STUDY, Clues
from vbiopsy.mri.segment.second_look_training import Lesson, train_second_look

SHAPE = (12, 12, 44)
SPOTS = [np.s_[4:8, 4:8, start : start + 4] for start in (4, 36)]


def two_spots(rng):
    """Equally convincing to the U-Net, and too far apart to see each other. The tumor enhances more."""
    level, true = rng.uniform(0.3, 2), rng.integers(2)
    uptake, logits, tumor = np.zeros(SHAPE), np.full(SHAPE, -8.0), np.zeros(SHAPE, np.float32)
    for number, spot in enumerate(SPOTS):
        uptake[spot] = level * (1.6 if number == true else 1)
        logits[spot] = 1
    tumor[SPOTS[true]] = 1
    phases = (1 + np.stack([0 * uptake, uptake, uptake])).astype(np.float32)
    logits = logits.astype(np.float32)
    return Clues.of(phases, logits, np.ones(SHAPE, bool), 2.0), logits, tumor


def test_it_learns_what_only_the_whole_study_shows():
    rng = np.random.default_rng(0)
    studies = [two_spots(rng) for _ in range(120)]
    network = train_second_look([Lesson.of_study(clues, tumor, rng) for clues, _, tumor in studies[:100]], seed=0)
    for clues, logits, tumor in studies[100:]:
        corrected = network.corrected(logits, clues)
        other = (logits > 0) & (tumor == 0)
        assert corrected[tumor > 0].mean() > 0 > corrected[other].mean()
        assert (corrected[logits < 0] == -8).all()


def test_the_named_clues_are_where_their_names_say():
    clues, logits, _ = two_spots(np.random.default_rng(0))
    assert clues.values.shape == (128, COUNT)
    assert not np.ptp(clues.values[:, OF_THE_STUDY], axis=0).any()
    nearby = ndimage.uniform_filter(ndimage.uniform_filter(torch.tensor(logits).sigmoid().numpy(), 3), 7)
    np.testing.assert_allclose(clues.values[:, CROWDING], np.log(nearby[clues.voxels]), atol=1e-4)


def test_a_sample_stands_for_all_of_a_studys_voxels():
    rng = np.random.default_rng(0)
    clues = rng.normal(size=(20_000, COUNT)).astype(np.float32)
    tumor = (clues[:, 0] > 1).astype(np.float32)
    lesson = Lesson.of(clues, tumor, tumor, rng)
    samples = np.stack([lesson.sample(rng) for _ in range(50)])
    counts = samples[..., -1]
    np.testing.assert_allclose(counts.sum(axis=1).mean(), 20_000, rtol=0.05)
    np.testing.assert_allclose((counts * samples[..., COUNT]).sum(axis=1).mean(), tumor.sum(), rtol=0.1)
