import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support.slides import (
    GLASS,
    PINK,
    PURPLE,
    damage_tiles,
    feature,
    painted,
    ring,
    tissue,
    write_geojson,
    write_slide,
)
from tests.support.tfrecords import write_tfrecords
from vbiopsy.apps.generator import survey as generator_survey
from vbiopsy.apps.generator.data import list_files, open_files
from vbiopsy.core.errors import InputError
from vbiopsy.gan.crew import ALONE
from vbiopsy.gan.supply import TileSupply
from vbiopsy.histology.grid import TileSize
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.runs.folder import ResultsFolder

RED = (200, 40, 60)


@pytest.fixture
def load(tmp_path):
    def load(name="in", roi=None, mpp=None, **settings):
        settings = HistologySettings(**settings)
        listing = list_files(tmp_path / name, roi, mpp, settings, tmp_path / "out")
        with ResultsFolder(tmp_path / "out", "test") as folder:
            return open_files(listing, TileSize(32, 16), settings, folder, ALONE)

    return load


def color_shares(data):
    supply = TileSupply(data.sources, 16)
    centers = supply.read(supply.pick(200, np.random.default_rng(0)))[:, 8, 8]
    return {
        tuple(color): count / 200 for color, count in zip(*np.unique(centers, axis=0, return_counts=True), strict=True)
    }


def test_slides_give_the_tissue_in_their_annotations_at_their_own_scale(load, tmp_path):
    write_slide(tmp_path / "in/a.svs", painted([[PINK, GLASS, RED]]))
    write_slide(tmp_path / "in/b.svs", painted([[PURPLE] * 3 + [RED]], 64), mpp=0.5, downsamples=(1, 2))
    write_slide(tmp_path / "in/unmarked.svs", painted([[RED]]))
    write_geojson(tmp_path / "roi/a.geojson", feature(ring(0, 0, 64, 32)))
    write_geojson(tmp_path / "roi/b.geojson", feature(ring(0, 0, 192, 64)))
    data = load(roi=tmp_path / "roi")
    assert color_shares(data) == pytest.approx({PINK: 0.25, PURPLE: 0.75}, abs=0.08)
    assert data.table["note"][0].startswith("1 tiles kept, 1 outside the annotation, 1 background; Tumor in a.geojson")
    assert ["no annotation named unmarked" in failure for failure in data.failures] == [True]


def test_bad_slides_are_named_and_the_rest_are_used(load, tmp_path):
    damage_tiles(write_slide(tmp_path / "in/spotted.svs", tissue(2, 2)), [0])
    write_slide(tmp_path / "in/glass.svs", painted([[GLASS]]))
    write_slide(tmp_path / "in/unscaled.svs", tissue(1, 1), mpp=None)
    (tmp_path / "in/cut.svs").write_bytes(b"II*")
    data = load()
    assert data.table[["file", "tiles"]].to_numpy().tolist() == [["spotted.svs", 3]]
    causes = "cannot be opened", "gives no tiles", "damaged in places", "does not record its resolution"
    assert all(cause in failure for cause, failure in zip(causes, data.failures, strict=True))
    with pytest.raises(InputError, match="too few usable tiles"):
        load(min_sharpness=1e6)


def test_a_cohort_table_gives_each_patient_a_scale_and_may_mix_slides_with_tiles(load, tmp_path):
    write_slide(tmp_path / "a.svs", painted([[PINK]], 64), mpp=None)
    Image.new("RGB", (20, 20), PURPLE).save(tmp_path / "b.png")
    (tmp_path / "cohort.csv").write_text("patient,histology,mpp\n1,a.svs,0.5\n2,b.png,\n3,absent.svs,\n")
    data = load("cohort.csv")
    assert color_shares(data) == pytest.approx({PINK: 0.5, PURPLE: 0.5}, abs=0.08)
    assert (data.summary, len(data.failures)) == ("1 slide and 1 image", 1)


def test_slides_are_looked_through_once_and_again_only_when_they_change(load, tmp_path, monkeypatch):
    write_slide(tmp_path / "in/a.svs", tissue(2, 2))
    first = load()
    with monkeypatch.context() as patch:
        patch.delattr(generator_survey, "Slide")
        assert load().identity == first.identity
    shutil.copytree(tmp_path / "in", tmp_path / "moved")
    assert load("moved").identity == first.identity
    write_slide(tmp_path / "moved/a.svs", tissue(2, 3))
    assert load("moved").table["tiles"].tolist() == [6]


def test_tfrecords_of_another_scale_are_left_out_and_a_cut_one_keeps_its_start(load, tmp_path):
    write_tfrecords(tmp_path / "in/16px_32um/a.tfrecords", [painted([[PINK]], 16)])
    cut = write_tfrecords(tmp_path / "in/20px_32um/b.tfrecords", [painted([[color]], 20) for color in (PURPLE, RED)])
    cut.write_bytes(cut.read_bytes()[:-9])
    write_tfrecords(tmp_path / "in/16px_400um/a.tfrecords", [painted([[RED]], 16)])
    data = load()
    assert color_shares(data) == pytest.approx({PINK: 0.5, PURPLE: 0.5}, abs=0.08)
    assert ["400 µm" in data.failures[0], "ends after 1 tiles" in data.failures[1]] == [True, True]
    with pytest.raises(InputError, match="already cut"):
        load(mpp=0.5)


def test_bags_are_refused(load, tmp_path):
    (tmp_path / "a.h5").touch()
    with pytest.raises(InputError, match="has no pixels"):
        load("a.h5")
