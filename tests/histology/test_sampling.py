"""A study's sample of a slide, against the mean of all its tiles as NumPy gives it from the pixels."""

import numpy as np
import pytest
import shapely

from tests.support.slides import GLASS, PINK, PURPLE, SPACE, color_extractor, damage_tiles, painted, write_slide
from vbiopsy.histology.estimate import LEAST_TILES, sample_until_settled
from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.patient import embed_patient
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.source import AUTO, HistologySource
from vbiopsy.histology.spread import along_a_path, spread_order
from vbiopsy.histology.tumor import NoTumor, TumorFinder

EXTRACTOR = color_extractor()
ROWS, COLUMNS = 24, 40


def colors_around(color, rows=ROWS, columns=COLUMNS):
    """[rows, columns, 3], with noise and a slope from left to right."""
    noise = np.random.default_rng(0).integers(-12, 13, (rows, columns, 3))
    return np.array(color) + noise + np.linspace(-12, 12, columns).astype(int)[:, None]


def target(path, finder=None, **settings):
    source = HistologySource(path, AUTO if finder else None)
    settings = HistologySettings(whole_slides=True, max_ink_fraction=1, **settings)  # A flat purple can pass for ink.
    return embed_patient(source, SPACE, lambda: EXTRACTOR, settings, finder)


def finder_of_purple(space=SPACE, show=None):
    def probabilities(features):
        return (features[:, 0] < (PINK[0] + PURPLE[0]) / 2).astype(np.float32)

    return TumorFinder("red", space, probabilities, 0.5, lambda: color_extractor(space), show)


@pytest.fixture
def embedded(monkeypatch):
    sizes = []
    embed = Extractor.embed
    monkeypatch.setattr(Extractor, "embed", lambda *args, **kw: sizes.append(len(args[1])) or embed(*args, **kw))
    return sizes


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr("vbiopsy.histology.estimate.LEAST_TILES", 20)
    monkeypatch.setattr("vbiopsy.histology.sampling.LEAST_TILES", 20)


def test_the_first_places_cover_every_part_and_all_have_the_same_chance():
    points = np.stack(np.meshgrid(range(32), range(32)), axis=-1).reshape(-1, 2)
    order = along_a_path(points)[spread_order(len(points), np.random.default_rng(0))]
    assert sorted(order) == list(range(1024))
    assert len(np.unique(points[order[:64]] // 4, axis=0)) == 64
    firsts = [spread_order(45, np.random.default_rng(seed))[:20] for seed in range(400)]
    assert np.bincount(np.concatenate(firsts)) / 400 == pytest.approx(20 / 45, abs=0.15)


@pytest.mark.parametrize("tumor_share", [1, 0.6])
def test_the_error_is_what_the_rule_takes_it_for_and_a_varied_tumor_gets_more_tiles(tumor_share):
    random = np.random.default_rng(0)
    looks = random.normal(size=(2000, 12)).astype(np.float32)
    is_tumor = np.argsort(np.argsort(looks[:, 0] + random.normal(size=2000))) < 2000 * tumor_share
    features = (looks @ random.normal(size=(12, 30)) / 12**0.5 + random.normal(size=(2000, 30))).astype(np.float32)

    def sample(seed, scale=1):
        def embed(rows):
            return rows[is_tumor[rows]], scale * features[rows[is_tumor[rows]]]

        return sample_until_settled(looks, embed, lambda: 0.3, np.random.default_rng(seed))

    found = [sample(seed) for seed in range(12)]
    errors = [np.average(one.features, 0, one.weights) - features[is_tumor].mean(axis=0) for one in found]
    assert np.sqrt(np.square(errors).sum(axis=1).mean()) == pytest.approx(0.3, rel=0.15)
    assert np.mean([one.weights.sum() for one in found]) == pytest.approx(is_tumor.sum(), rel=0.03)
    plain_sample = 1 / (0.3**2 / features[is_tumor].var(axis=0).sum() + 1 / is_tumor.sum())
    assert len(found[0].tumor) < 0.9 * plain_sample
    assert len(sample(0, scale=1.5).tumor) > 1.5 * len(found[0].tumor)
    assert sample(0, scale=100) is None


def test_a_large_slide_is_sampled_with_exact_counts_and_real_tiles_to_show(tmp_path, embedded):
    colors = colors_around(PURPLE)
    colors[:, :5] = GLASS
    path = write_slide(tmp_path / "a.svs", painted(colors))
    expected = colors[:, 5:].mean(axis=(0, 1)).repeat(4)

    found = target(path)

    assert found.sampled == ((LEAST_TILES, 840),)
    assert sum(embedded) < 840 / 2
    assert found.notes[0].startswith("840 tiles kept, 120 background, from a sample of 256")
    np.testing.assert_allclose(found.mean, expected, atol=0.05)
    for tile in found.gallery:
        np.testing.assert_allclose(tile.pixels.mean(axis=(0, 1)).repeat(4), tile.features, atol=0.01)
    np.testing.assert_array_equal(target(path).mean, found.mean)
    whole = target(path, mean_tolerance=0)
    assert (whole.sampled, len(whole.bag.features)) == ((), 840)
    np.testing.assert_allclose(whole.mean, expected, atol=0.001)


def test_a_small_slide_beside_a_sampled_one_keeps_its_share_of_the_mean_and_of_the_tiles(tmp_path):
    large, small = colors_around(PURPLE), colors_around(PINK, 10, 24)
    write_slide(tmp_path / "large.svs", painted(large))
    write_slide(tmp_path / "small.svs", painted(small))
    found = target(tmp_path)
    every_tile = np.vstack([large.reshape(-1, 3), small.reshape(-1, 3)])
    np.testing.assert_allclose(found.mean, every_tile.mean(axis=0).repeat(4), atol=0.05)
    assert (found.bag.features[:, 0] > 160).mean() == pytest.approx(240 / 1200, abs=0.04)


@pytest.mark.usefixtures("small_samples")
def test_a_mostly_damaged_slide_is_refused_although_a_sample_could_be_had(tmp_path):
    path = write_slide(tmp_path / "a.svs", painted(colors_around(PURPLE, 10, 12)))
    damage_tiles(path, range(50, 120))
    with pytest.raises(ValueError, match="mostly unreadable"):
        target(path)


@pytest.mark.parametrize("chooser_um", [32, 16])
def test_auto_samples_only_what_the_whole_choice_would_keep(tmp_path, chooser_um, embedded):
    is_tumor = np.zeros((ROWS, COLUMNS), bool)
    is_tumor[:, :28] = True
    is_tumor[::5, ::7] = False
    colors = np.where(is_tumor[..., None], colors_around(PURPLE), colors_around(PINK))
    choices = []
    finder = finder_of_purple(SPACE.model_copy(update={"tile_um": chooser_um}), choices.append)

    found = target(write_slide(tmp_path / "a.svs", painted(colors)), finder)

    assert sum(embedded) < 0.6 * (is_tumor.size if chooser_um == 32 else 4 * is_tumor.size + is_tumor.sum())
    assert (found.bag.features[:, 0] < 160).all()
    np.testing.assert_allclose(found.mean, colors[is_tumor].mean(axis=0).repeat(4), atol=0.5)
    assert found.sampled[0][1] == pytest.approx(is_tumor.sum(), rel=0.02)
    (choice,) = choices
    assert choice.summary.startswith(f"about {found.sampled[0][1]} tiles kept, about ")
    ys, xs = np.indices(is_tumor.shape) * 32 + 16
    assert (shapely.contains_xy(choice.region.area, xs, ys) == is_tumor).mean() > 0.9


@pytest.mark.usefixtures("small_samples")
def test_stray_tiles_are_no_tumor_in_a_study_either(tmp_path):
    colors = np.full((18, 24, 3), PINK)
    colors[::3, ::4] = PURPLE
    with pytest.raises(NoTumor, match="few and scattered: 36 of 432"):
        target(write_slide(tmp_path / "a.svs", painted(colors)), finder_of_purple())
