from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pipelines.detection.mosaics import mosaic_bag
from tests.support.cli import vbiopsy
from tests.support.packs import tiny_pack
from tests.support.slides import GLASS, PINK, PURPLE, painted, write_slide
from vbiopsy import Config, InputError, detect, embed, train_detector
from vbiopsy.histology.bags import Bag, read_bag, write_bag
from vbiopsy.histology.outlining import outline_tiles, write_tumor_outline
from vbiopsy.histology.region import read_region
from vbiopsy.scoring.detector import Detector

QUICK = Config(scorers={"hidden": 16, "max_steps": 60, "learning_rate": 0.01, "tiles_per_step": 64})


def noisy(colors, seed):
    image = painted(colors)
    return (
        (image + np.random.default_rng(seed).normal(0, 15, image.shape) * (image < 240)).clip(0, 255).astype(np.uint8)
    )


@pytest.fixture(scope="module")
def trained(pack, tmp_path_factory):
    """Each patient has a slide with a purple tumor and one without."""
    folder, random = tmp_path_factory.mktemp("detector"), np.random.default_rng(0)
    features = pack.embed(noisy([[PINK]] * 20 + [[PURPLE]] * 20, 0).reshape(40, 32, 32, 3))
    rows = [(f"s{number}", f"p{number // 2}", ("Normal", "Tumor")[number % 2]) for number in range(12)]
    for name, _, label in rows:
        bag, _ = mosaic_bag(name, features, np.arange(40) >= 20, label == "Tumor", pack.space, random)
        write_bag(folder / f"bags/{name}.h5", bag)
    pd.DataFrame(rows, columns=["slide", "patient", "label"]).to_csv(folder / "labels.csv", index=False)
    return train_detector(
        folder / "bags", labels=folder / "labels.csv", out=folder / "out", folds=3, pack=pack.folder, config=QUICK
    )


def test_slides_are_split_by_patient_and_told_apart(trained):
    assert (pd.read_csv(trained.folder / "scores.csv").groupby("patient")["fold"].nunique() == 1).all()
    assert trained.performance.loc[0, ["n", "sensitivity", "specificity"]].tolist() == [12, 1, 1]


def test_the_regions_serve_as_roi(trained, pack, tmp_path):
    ring = [[PURPLE, PURPLE, PURPLE, PINK, PURPLE], [PURPLE, PINK, PURPLE, PINK, GLASS], [PURPLE] * 3 + [PINK] * 2]
    slide = write_slide(tmp_path / "slides/case 7.v2.svs", noisy(ring, 1))
    write_slide(tmp_path / "slides/normal.svs", noisy([[PINK] * 4] * 3, 2))
    ran = vbiopsy(
        "detect", slide.parent, "--detector", trained.folder, "--pack", pack.folder, "--out", tmp_path / "out"
    )
    assert ran.status == 0, ran.output
    assert pd.read_csv(tmp_path / "out/slides.csv")["tumor_tiles"].tolist() == [9, 0]
    assert [file.name for file in (tmp_path / "out/annotations").iterdir()] == ["case 7.v2.geojson"]

    embed(slide, roi=tmp_path / "out/annotations", pack=pack.folder, out=tmp_path / "bags", workers=1)
    (bag,) = map(read_bag, (tmp_path / "bags").rglob("*.h5"))
    purple = [
        [32 * x + 16, 32 * y + 16] for y, row in enumerate(ring) for x, color in enumerate(row) if color == PURPLE
    ]
    assert bag.centers_px.tolist() == purple


def test_stray_tiles_on_a_slide_that_looks_normal_are_not_outlined(trained, pack, tmp_path, monkeypatch):
    score_bag = Detector.score_bag
    monkeypatch.setattr(Detector, "score_bag", lambda *given: replace(score_bag(*given), scores=np.array([0.4])))
    options = {"detector": trained.folder, "pack": pack.folder, "out": tmp_path}
    bag = trained.folder.parent / "bags/s1.h5"
    assert detect(bag, threshold=0.3, **options).slides["tumor_tiles"].item() > 0
    assert "None on s1; if there is some, lower --threshold" in detect(bag, **options).headline
    assert list(tmp_path.rglob("*.geojson")) == [tmp_path / "heatmaps/s1.tiles.geojson"]


def test_an_outline_is_measured_from_the_scanned_area_as_qupath_does(tmp_path):
    centers = np.array([[1000, 2000], [1030.5, 2000], [1091.5, 2000]]) + 15.25
    write_tumor_outline(tmp_path / "a.geojson", outline_tiles(centers, 30.5), (900, 1800))
    region = read_region(tmp_path / "a.geojson", bounds_corner=(900, 1800))
    assert region.holds(np.r_[centers, [[1076, 2015]]]).tolist() == [True, True, True, False]
    assert len(region.area.geoms) == 2


def test_a_bag_without_positions_fails_alone(trained, pack, tmp_path):
    whole = read_bag(trained.folder.parent / "bags/s1.h5")
    write_bag(tmp_path / "bags/whole.h5", whole)
    write_bag(tmp_path / "bags/bare.h5", Bag(whole.features, whole.space))
    result = detect(tmp_path / "bags", detector=trained.folder, pack=pack.folder, out=tmp_path / "out")
    assert result.slides["slide"].tolist() == ["whole"]
    assert result.failures[0].startswith("bare: the bag has no positions")


def test_another_feature_space_is_refused(trained, tmp_path):
    other = tiny_pack(tmp_path / "pack")
    other.manifest.model_copy(update={"space": other.space.model_copy(update={"tile_um": 64})}).write(
        other.folder / "pack.json"
    )
    with pytest.raises(InputError, match="the detector is in another feature space"):
        detect(tmp_path, detector=trained.folder, pack=other.folder, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["normal", "tumor", "metastasis"] * 4, "needs one value for slides without"),
        (["no"] + ["yes"] * 11, "1 a normal one"),
    ],
)
def test_unclear_or_one_sided_labels_are_refused(trained, pack, tmp_path, labels, message):
    pd.read_csv(trained.folder.parent / "labels.csv").assign(label=labels).to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(InputError, match=message):
        train_detector(
            trained.folder.parent / "bags", labels=tmp_path / "labels.csv", pack=pack.folder, out=tmp_path / "o"
        )
