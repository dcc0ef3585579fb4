import numpy as np
import pandas as pd
import pytest
import torch
from scipy.ndimage import gaussian_filter

from tests.support.classifiers import write_labelled_tiles
from tests.support.cli import vbiopsy
from vbiopsy import InputError, load_normalizer, train_normalizer
from vbiopsy.apps.normalizer import training
from vbiopsy.apps.normalizer.checks import color_gap
from vbiopsy.gan.crops import STAINS
from vbiopsy.gan.normalizer.network import NormalizerShape, StainNormalizer
from vbiopsy.gan.normalizer.settings import NormalizerTraining
from vbiopsy.histology.tiles import write_tile
from vbiopsy.learn.learner import Resume

BLUE = (1.6, 0.4)


def stained(count, seed, strengths=(1, 1)):
    """Simulated tissue: blotches of hematoxylin and of eosin."""
    blotches = gaussian_filter(np.random.default_rng(seed).normal(size=(count, 24, 24, 2)), 1.5, axes=(1, 2))
    return (255 * np.exp(-((0.6 + 1.5 * blotches).clip(0) * strengths) @ STAINS[:2])).astype(np.uint8)


def fit(steps, source=None, resume=None):
    source, settings = (
        stained(8, 0, BLUE) if source is None else source,
        NormalizerTraining(steps=steps, batch=2, width=4),
    )
    return training.fit_normalizer(source, stained(8, 1), settings, seed=0, device=torch.device("cpu"), resume=resume)


def test_an_untrained_normalizer_changes_no_tile_of_any_shape():
    tiles = np.random.default_rng(0).integers(256, size=(2, 5, 70, 3), dtype=np.uint8)
    assert np.array_equal(StainNormalizer(NormalizerShape(width=4, blocks=2)).normalize(tiles), tiles)


def test_the_command_learns_to_undo_most_of_a_stain_shift_and_passes_over_a_damaged_file(tmp_path):
    for name, tiles in ("blue", stained(16, 0, BLUE)), ("pink", stained(16, 1)):
        for number, tile in enumerate(tiles):
            write_tile(tmp_path / name / f"{number}.png", tile, synthetic=False)
    (tmp_path / "blue" / "torn.png").write_bytes(b"no image")
    options = "--out", tmp_path / "out", "--steps", 300, "--batch", 2, "--width", 4
    ran = vbiopsy("train", "normalizer", tmp_path / "blue", tmp_path / "pink", *options)
    assert ran.status == 1
    assert "torn" in (tmp_path / "out" / "report.html").read_text()

    normalizer, real, shifted = load_normalizer(tmp_path / "out"), stained(8, 2).astype(int), stained(8, 2, BLUE)
    assert np.abs(normalizer.normalize(shifted) - real).mean() < 0.5 * np.abs(shifted - real).mean()
    source = pd.read_csv(tmp_path / "out" / "checks.csv").iloc[0]
    assert source.tiles == 2
    assert source.gap_after < 0.5 * source.gap_before

    images = torch.rand(1, 3, 4, 4, generator=torch.Generator().manual_seed(0), dtype=torch.float64) * 0.6 - 0.3
    assert torch.autograd.gradcheck(normalizer.double(), images.requires_grad_(), fast_mode=True)

    same = vbiopsy("train", "normalizer", tmp_path / "pink", tmp_path / "pink", "--out", tmp_path / "same")
    assert (same.status, "hold the same files" in same.output) == (2, True)


def test_two_real_laboratories_come_nearer_and_keep_their_structure(shared, tmp_path):
    source, target = (shared / "data" / name for name in ("tiles-crc-kather2016", "tiles-breast-camelyon16"))
    checks = train_normalizer(source, target, out=tmp_path, tile_px=128, steps=200, device="cpu").checks
    assert checks["gap_after"][0] < checks["gap_before"][0]
    assert checks["structure"].min() > 0.9


def test_the_recorded_options_repeat_the_training(tmp_path):
    folders = tmp_path / "source", tmp_path / "target"
    for seed, folder in enumerate(folders):
        write_labelled_tiles(folder, patients=4, tiles_each=2, seed=seed)
    first = train_normalizer(*folders, out=tmp_path / "first", steps=2, width=4, tile_px=16)
    again = train_normalizer(*folders, out=tmp_path / "again", config=first.folder / "config.yaml")
    assert again.checks.equals(first.checks)


def test_a_resumed_training_equals_an_unbroken_one(tmp_path, monkeypatch):
    resume, step, state = (
        Resume(tmp_path, "normalizer", "tiles", every_steps=2),
        training.CycleGan.step,
        torch.get_rng_state(),
    )
    taken = []

    def interrupted(self, number, rng):
        taken.append(number)
        if taken == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return step(self, number, rng)

    unbroken = fit(5)
    monkeypatch.setattr(training.CycleGan, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(5, resume=resume)
    resumed = fit(5, resume=resume)
    assert taken == [0, 1, 2, 3, 2, 3, 4]
    torch.testing.assert_close(resumed.normalizer.state_dict(), unbroken.normalizer.state_dict(), rtol=0, atol=0)
    assert resumed.history.equals(unbroken.history)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("source", [[], stained(2, 0) / 255, stained(2, 0)[:, :4], stained(2, 0)[..., 0]])
def test_tiles_that_cannot_be_trained_on_are_refused(source):
    with pytest.raises(InputError, match="tile"):
        fit(1, source)


def test_the_color_gap_of_a_shift_is_its_length():
    colors = np.random.default_rng(0).normal(size=(100, 3))
    assert color_gap(colors, colors[::-1] + np.array([3, 0, -4])) == pytest.approx(5)
