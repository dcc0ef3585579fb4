import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from tests.support.classifiers import TINY_BACKBONE, tiny_weights, write_labelled_tiles
from tests.support.generators import tiny_generator
from vbiopsy import Config, InputError, compare_reconstructions
from vbiopsy.apps.generator.comparison.comparator import Comparator
from vbiopsy.apps.generator.comparison.measures import HeldOut, measure_methods
from vbiopsy.apps.generator.comparison.settings import ComparatorTraining
from vbiopsy.apps.generator.comparison.training import (
    FeatureError,
    Inversion,
    PerceptualErrors,
    fit_comparator,
    offsets_in_use,
)
from vbiopsy.histology.extractors import load_extractor, timm_space
from vbiopsy.histology.extractors.networks import load_network
from vbiopsy.learn.pixels import as_images, to_uint8
from vbiopsy.learn.tile_sets import TileSet


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return tiny_weights(tmp_path_factory.mktemp("weights"))


@pytest.fixture(scope="module")
def backbone(weights):
    return load_network(TINY_BACKBONE, 16, weights).module


@pytest.fixture(scope="module")
def space(weights):
    return timm_space(TINY_BACKBONE, tile_um=16, tile_px=16, weights=weights)


@pytest.mark.parametrize("method", ["single-layer", "e4e", "lpips-dists"])
def test_an_encoder_learns_to_draw_an_unseen_tile_more_like_itself_than_like_another(method, backbone):
    generator = tiny_generator(resolution=16, style_dim=8)
    for layer in generator.to_rgb:
        layer.weight *= 0.2  # Keeps its tiles within the range of colors.
    tiles = to_uint8(generator(torch.randn(320, 12, generator=torch.Generator().manual_seed(0))))
    before = [value.clone() for network in (generator, backbone) for value in network.state_dict().values()]
    settings = ComparatorTraining(images=640, batch=16, learning_rate=0.01, perceptual_stages=1, half_precision=False)
    mean_color = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    comparator, _ = fit_comparator(
        method,
        generator,
        [TileSet(tiles.__getitem__, 256)],
        settings,
        backbone=backbone,
        loss_network=backbone if method == "lpips-dists" else mean_color,
        seed=0,
        device=torch.device("cpu"),
    )
    real, drawn = (as_images(each, torch.device("cpu")) for each in (tiles[256:], comparator.redraw(tiles[256:])))
    errors = PerceptualErrors(backbone, settings) if method == "lpips-dists" else FeatureError(mean_color)
    assert (errors(drawn, real) < 0.9 * errors(drawn.roll(1, 0), real)).all()
    after = [value for network in (generator, backbone) for value in network.state_dict().values()]
    assert all(map(torch.equal, before, after))
    torch.testing.assert_close(comparator.generator.state_dict(), generator.state_dict(), rtol=0, atol=0)


def test_e4e_lets_its_offsets_in_one_by_one_and_the_single_layer_has_none(backbone):
    images = torch.rand(2, 3, 32, 32)
    editing, single = (Comparator(method, tiny_generator(), backbone).encoder for method in ("e4e", "single-layer"))
    for parameter in *editing.heads.parameters(), *single.head.parameters():
        nn.init.normal_(parameter)

    def offset_slots(styles):
        return (styles != styles[:, :1]).any(2).any(0).nonzero().flatten().tolist()

    assert [offset_slots(editing(images, count)) for count in (0, 2, None)] == [[], [1, 2], [1, 2, 3, 4, 5, 6, 7]]
    assert offset_slots(single(images)) == []
    assert [offsets_in_use(step / 200_000) for step in (0, 19_999, 20_001, 21_999, 22_001)] == [0, 0, 1, 1, 2]


def test_a_generator_that_draws_from_features_is_refused(backbone):
    with pytest.raises(InputError, match="stylegan recipe"):
        Comparator("e4e", tiny_generator(layout_maps=2), backbone)


def test_the_table_holds_each_methods_feature_l1_and_its_paired_difference(space, weights):
    extractor, rng = load_extractor(space, weights), np.random.default_rng(0)
    real, other, known = rng.integers(256, size=(3, 8, 16, 16, 3), dtype=np.uint8)
    held_out = HeldOut(real, np.repeat(list("abcd"), 2), np.repeat(["x", "y"], 4))
    measured = measure_methods({"HistoXGAN": other, "Perfect": real}, held_out, known, extractor, extractor, 0)
    a, b, c = map(extractor.embed, (real, other, known))
    wanted = np.array(
        [np.abs(a - b).mean(), 0, np.abs(a[:, None] - c).mean(2).min(1).mean(), np.abs(a - c.mean(0)).mean()]
    )
    assert measured.table["method"].tolist() == ["HistoXGAN", "Perfect", "Nearest training tile", "Constant"]
    np.testing.assert_allclose(measured.table["feature_l1"], wanted, atol=1e-6)
    np.testing.assert_allclose(measured.table["over_histoxgan"], wanted - wanted[0], atol=1e-6)
    np.testing.assert_allclose(measured.table["referee_share"][:3], measured.table["share_of_unrelated"][:3], atol=1e-5)
    assert measured.by_cohort["cohort"].tolist() == ["x", "y", "all"] * 4


def test_the_comparison_holds_out_whole_patients_and_is_not_trained_twice(tmp_path, space, weights, monkeypatch):
    write_labelled_tiles(tmp_path / "tiles", patients=10, tiles_each=4, tile_px=16)
    options = {
        "space": space,
        "config": Config(histology={"extractor_weights": weights}),
        "generators": {"images": 8, "pool": 8, "channels": (8, 8, 4), "style_dim": 8, "mapping_layers": 1},
        "encoders": {"images": 16, "backbone": TINY_BACKBONE, "perceptual_backbone": TINY_BACKBONE},
        "backbone_weights": weights,
        "perceptual_weights": weights,
    }
    first = compare_reconstructions(tmp_path / "tiles", out=tmp_path / "out", **options)
    assert first.table[["patients", "tiles"]].to_numpy().tolist() == [[2, 8]] * 6
    assert len(pd.read_csv(tmp_path / "out" / "held_out.csv")) == 2
    assert "the same 32 tiles" in (tmp_path / "out" / "report.html").read_text()

    with monkeypatch.context() as patch:
        patch.delattr(Inversion, "step")
        again = compare_reconstructions(tmp_path / "tiles", out=tmp_path / "out", **options)
        recorded = options | {"config": tmp_path / "out/config.yaml", "generators": None, "encoders": None}
        from_record = compare_reconstructions(tmp_path / "tiles", out=tmp_path / "out", **recorded)
    pd.testing.assert_frame_equal(again.table, first.table)
    pd.testing.assert_frame_equal(from_record.table, first.table)
    with pytest.raises(InputError, match=r"encoders\.batch.*see docs/reference/generator\.md"):
        compare_reconstructions(tmp_path / "tiles", out=tmp_path / "out", space=space, encoders={"batch": 1})

    options["generators"]["images"] = 16
    compare_reconstructions(tmp_path / "tiles", out=tmp_path / "out", **options)
    assert "each drew 16 tiles" in (tmp_path / "out" / "report.html").read_text()
    assert "images: 16" in (tmp_path / "out" / "config.yaml").read_text()

    (tmp_path / "tiles" / "labels.csv").unlink()
    with pytest.raises(InputError, match="two or more patients"):
        compare_reconstructions(tmp_path / "tiles", out=tmp_path / "other", **options)
