import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.packs import tiny_pack
from tests.support.slideflow import write_mil
from tests.support.slides import SPACE
from tests.support.snapshots import write_snapshot
from vbiopsy.core.errors import InputError
from vbiopsy.gan.generator import Generator
from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.extractors.networks import Network
from vbiopsy.packs.manifest import RoundTrip
from vbiopsy.packs.round_trip import error_against_mean, measure_round_trip
from vbiopsy.report.packs import pack_warnings

pytestmark = pytest.mark.usefixtures("offline")
BAGS = {
    "extractor": {"class": "slideflow.model.extractors.ctranspath.CTransPathFeatures", "kwargs": {"center_crop": True}},
    "normalizer": None,
    "tile_px": 512,
    "tile_um": 400,
}


@pytest.fixture(scope="module")
def snapshot_512(tmp_path_factory):
    path = tmp_path_factory.mktemp("snapshot") / "snapshot.pkl"
    write_snapshot(path, Generator(768, 512, channels=(2,) * 8, style_dim=4, mapping_layers=2))
    return path


def test_files_in_the_published_formats_become_a_pack_with_their_outputs(shared, tmp_path):
    fixtures = shared / "fixtures"
    ran = command(
        *("models", "import", fixtures / "stylegan/tiny_histoxgan.pkl", "--extractor", "ctranspath"),
        *("--scorers", fixtures / "mil", "--out", tmp_path / "pack"),
    )
    assert ran.status == 0, ran.output
    assert "high_grade: probability of Y rather than N" in ran.output
    pack, images = vbiopsy.load_pack(tmp_path / "pack"), np.load(fixtures / "stylegan/tiny_histoxgan_reference.npz")
    assert pack.demonstration  # its tiles are smaller than the extractor's input
    assert np.abs(pack.reconstruct(images["z"]).astype(int) - images["img_const_uint8"]).max() <= 1
    scored = np.load(fixtures / "mil/attention_mil-high_grade_reference.npz")
    expected = scored["single_tile_predictions"].reshape(9, 2)[:, 1]
    np.testing.assert_allclose(pack.score(scored["bags"][0])["high_grade"], expected, atol=2e-5)


def test_without_the_extractor_the_published_space_is_assumed_and_said_to_be(snapshot_512, tmp_path):
    write_mil(tmp_path / "mil/attention_mil-grade", 768, bags=BAGS)
    pack = vbiopsy.import_pack(snapshot_512, extractor="CTransPath", scorers=tmp_path / "mil", out=tmp_path / "pack")
    space = pack.manifest.space
    assert (space.tile_um, space.tile_px, space.input_px, space.fit) == (400, 512, 224, "crop")
    assert not pack.manifest.demonstration
    assert "round trip was not run" in pack.notes[-1]


@pytest.mark.parametrize(
    ("options", "width", "bags", "message"),
    [
        ({"extractor": "uni"}, 768, BAGS, r"takes 768 features, but uni gives 1024.*\(ctranspath"),
        ({"extractor": "resnet"}, 768, BAGS, "no extractor named"),
        ({"fit": "resize"}, 768, BAGS, "fit is crop, not resize"),
        ({"tile_um": 0}, 768, BAGS, "tile_um: Input should be greater than 0, got 0"),
        ({"extractor_weights": "absent.pth"}, 768, BAGS, "does not exist"),
        ({}, 768, BAGS | {"tile_um": 302}, "attention_mil-grade record.*tile_um is 302, not 400"),
        ({}, 768, BAGS | {"normalizer": {"method": "macenko"}}, "stain is macenko, not none"),
        ({}, 2048, None, "scorers take 2048 features"),
    ],
)
def test_parts_that_do_not_belong_together_are_refused(snapshot_512, tmp_path, options, width, bags, message):
    write_mil(tmp_path / "mil/attention_mil-grade", width, bags=bags)
    options = {"extractor": "ctranspath", "scorers": tmp_path / "mil", "out": tmp_path / "pack"} | options
    with pytest.raises(InputError, match=message):
        vbiopsy.import_pack(snapshot_512, **options)
    assert not (tmp_path / "pack").exists()


class Painter(nn.Module):
    """Inverts an extractor of quarter colors: it paints them in the center, or over the whole tile."""

    feature_dim, resolution = 12, 32

    def __init__(self, side_px):
        super().__init__()
        self.mean_style, self.side_px = torch.zeros(1), side_px

    def forward(self, features):
        painted = functional.interpolate(features.view(-1, 3, 2, 2), self.side_px)
        if self.side_px < 32:
            return functional.pad(painted, (8,) * 4)
        return painted


@pytest.mark.parametrize(("side_px", "fit"), [(16, "crop"), (32, "resize")])
def test_the_round_trip_tells_crop_from_resize(side_px, fit):
    quarters = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten())
    extractor = Extractor(Network(quarters, SPACE.weights_digest, (0.5,) * 3, (0.5,) * 3), SPACE)
    result = measure_round_trip(Painter(side_px), extractor)
    other = "resize" if fit == "crop" else "crop"
    assert getattr(result, fit) < 0.1  # not 0, since a drawn tile has 8 bits
    assert result.passes(fit)
    if fit == "crop":
        assert result.fails(other)


def test_the_error_is_a_share_of_that_of_ignoring_the_vector():
    probes = np.array([[0.0], [3.0], [6.0]])  # the means of the others are off by 4.5, 0 and 4.5
    assert error_against_mean(probes, probes + 1) == pytest.approx(1 / 3)
    assert error_against_mean(probes, np.full((3, 1), 9.0)) == pytest.approx(2)


def test_with_the_extractor_at_hand_the_check_is_recorded_and_decides_the_fit(tmp_path, monkeypatch):
    source = tiny_pack(tmp_path / "source")
    write_snapshot(tmp_path / "snapshot.pkl", source.generator)
    options = {
        "extractor": "timm:test_vit",
        "input_px": 16,
        "tile_um": 32,
        "extractor_weights": source.extractor_weights,
    }
    untrained = vbiopsy.import_pack(tmp_path / "snapshot.pkl", out=tmp_path / "untrained", **options).manifest
    assert untrained.space == source.space
    assert "FAILED" in pack_warnings(untrained)[0]

    monkeypatch.setattr("vbiopsy.packs.importing.measure_round_trip", lambda *_: RoundTrip(crop=0.9, resize=0.3))
    passed = vbiopsy.import_pack(tmp_path / "snapshot.pkl", out=tmp_path / "passed", **options).manifest
    assert (passed.space.fit, pack_warnings(passed)) == ("resize", [])

    monkeypatch.setattr("vbiopsy.packs.importing.measure_round_trip", lambda *_: RoundTrip(crop=0.82, resize=0.8))
    assert (
        vbiopsy.import_pack(tmp_path / "snapshot.pkl", out=tmp_path / "close", **options).manifest.space.fit == "crop"
    )


@pytest.mark.parametrize(
    ("classes", "high"),
    [(("H", "L"), 0), (("High", "Low"), 0), (("N", "Y"), 1), (("MSI-H", "MSS"), 0), (("Ductal", "Lobular"), 1)],
)
def test_a_score_is_the_probability_of_its_high_class(snapshot_512, tmp_path, classes, high):
    plain = write_mil(tmp_path / "mil/attention_mil-signature", 768, classes=classes)
    vbiopsy.import_pack(snapshot_512, extractor="ctranspath", scorers=tmp_path / "mil", out=tmp_path / "pack")
    pack, bag = vbiopsy.load_pack(tmp_path / "pack"), np.random.default_rng(0).normal(size=(5, 768))
    assert pack.scorers.score_bag(bag).scores[0] == pytest.approx(float(plain(bag)[0].softmax(0)[high]), abs=1e-5)
    assert pack.score_meanings["signature"] == f"probability of {classes[high]} rather than {classes[1 - high]}"
