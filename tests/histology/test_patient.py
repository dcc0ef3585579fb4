import subprocess
import sys

import h5py
import numpy as np
import pytest
from PIL import Image

from tests.support.slides import (
    GLASS,
    PINK,
    PURPLE,
    SPACE,
    color_extractor,
    colors_of,
    feature,
    painted,
    ring,
    tissue,
    write_geojson,
    write_slide,
)
from vbiopsy.core.errors import InputError
from vbiopsy.histology import tiles
from vbiopsy.histology.bags import write_bag
from vbiopsy.histology.check import check_histology
from vbiopsy.histology.patient import embed_patient
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.source import HistologySource
from vbiopsy.histology.tiles import is_synthetic, read_tile, write_tile

FIRST_TILE = feature(ring(0, 0, 32, 32))


def target(path, roi=None, mpp=None, get_extractor=color_extractor, **settings):
    """Whatever can be embedded also passes the check."""
    source = HistologySource(path, roi, mpp)
    assert check_histology(source, SPACE, HistologySettings(**settings))
    return embed_patient(source, SPACE, get_extractor, HistologySettings(**settings))


def assert_refused(cause, path, roi=None, mpp=None, **settings):
    """By the check too."""
    source = HistologySource(path, roi, mpp)
    with pytest.raises(InputError, match=cause):
        check_histology(source, SPACE, HistologySettings(**settings))
    with pytest.raises(InputError, match=cause):
        embed_patient(source, SPACE, color_extractor, HistologySettings(**settings))


def test_slide_without_roi_fails_unless_whole_slides_are_allowed(tmp_path):
    path = write_slide(tmp_path / "a.svs", painted([[PINK, PURPLE, GLASS]]))
    assert_refused(r"no tumor annotation for a\.svs.*whole_slides", path)
    np.testing.assert_allclose(colors_of(target(path, whole_slides=True).mean), [np.add(PINK, PURPLE) / 2], atol=0.01)


def test_annotation_is_used_even_where_whole_slides_are_allowed(tmp_path):
    path = write_slide(tmp_path / "a.svs", painted([[PINK, PURPLE]]))
    found = target(path, write_geojson(tmp_path / "any name.geojson", FIRST_TILE), whole_slides=True)
    np.testing.assert_allclose(colors_of(found.mean), [PINK], atol=0.01)


@pytest.fixture
def two_slides(tmp_path):
    write_slide(tmp_path / "a.svs", painted([[PINK, PURPLE]]))
    write_slide(tmp_path / "deeper/B.1.TIF", painted([[PURPLE, PURPLE, PINK]]))
    write_geojson(tmp_path / "a.svs.geojson", FIRST_TILE)
    write_geojson(tmp_path / "rois/b.1.json", feature(ring(0, 0, 64, 32)))
    return tmp_path


def test_several_slides_pool_their_tumor_tiles(two_slides):
    (two_slides / "._a.svs").write_bytes(b"Finder's notes")
    write_tile(two_slides / "label.png", painted([[GLASS]]))

    found = target(two_slides, two_slides)

    np.testing.assert_allclose(colors_of(found.mean), [np.mean([PINK, PURPLE, PURPLE], 0)], atol=0.01)
    assert [(origin.name, origin.n_tiles) for origin in found.bag.origins] == [("a", 1), ("B.1", 2)]
    np.testing.assert_array_equal(found.example_tile.pixels, painted([[PURPLE]]))
    assert "label.png" in found.notes[-1]


def test_each_of_several_slides_needs_exactly_one_annotation(two_slides):
    assert_refused("one annotation file for 2 slides", two_slides, two_slides / "a.svs.geojson")
    assert_refused("no annotation named a ", two_slides, two_slides / "rois")
    write_geojson(two_slides / "a.json", FIRST_TILE)
    assert_refused("several annotation files", two_slides, two_slides)


def test_slides_named_alike_never_share_an_annotation(tmp_path):
    for folder in "ab":
        write_slide(tmp_path / "slides" / folder / "HE.svs", tissue(1, 1))
    write_geojson(tmp_path / "slides/a/HE.geojson", FIRST_TILE)
    write_geojson(tmp_path / "rois/HE.geojson", FIRST_TILE)

    assert_refused("no annotation named HE", tmp_path / "slides/b", tmp_path / "slides")
    assert_refused("could belong to several slides", tmp_path / "slides", tmp_path / "rois")
    write_geojson(tmp_path / "slides/b/HE.geojson", FIRST_TILE)
    assert target(tmp_path / "slides", tmp_path / "slides").bag.tile_names == ("a/HE.svs", "b/HE.svs")


@pytest.mark.parametrize("name", ["a.svs", "deeper/B.1.TIF"])
def test_corrupt_slide_is_left_out_and_named(name, two_slides):
    write_slide(two_slides / "c.svs", painted([[PINK]]))
    (two_slides / name).write_bytes(b"cut short")
    found = target(two_slides, two_slides, whole_slides=True)
    assert len(found.bag.origins) == 2
    assert found.notes[0].startswith(f"left out: {two_slides / name}")


def test_slide_without_resolution_fails_the_patient_instead_of_being_left_out(two_slides):
    write_slide(two_slides / "a.svs", painted([[PINK]]), mpp=None)
    assert_refused("does not record its resolution", two_slides, two_slides)


def test_tiles_are_taken_as_they_are_and_a_corrupt_one_is_counted(tmp_path):
    for name, color in ("a.png", PINK), ("b/c.BMP", PURPLE), ("d.tif", PURPLE):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(painted([[color]])).save(tmp_path / name)
    (tmp_path / "e.png").write_bytes((tmp_path / "a.png").read_bytes()[:60])

    found = target(tmp_path)

    assert found.bag.tile_names == ("a", "c", "d")
    assert found.notes[0].startswith(f"3 tiles, 1 skipped ({tmp_path / 'e.png'} is damaged")
    np.testing.assert_array_equal(found.example_tile.pixels, painted([[PURPLE]]))


@pytest.mark.parametrize("mpp", [None, 1])
@pytest.mark.parametrize("synthetic", [False, True])
def test_the_example_tile_is_synthetic_only_if_its_own_image_is(synthetic, mpp, tmp_path):
    write_tile(tmp_path / "a.png", painted([[PINK]]), not synthetic)
    for name in "bc":
        write_tile(tmp_path / f"{name}.png", painted([[PURPLE]]), synthetic)
    assert target(tmp_path, mpp=mpp).example_tile.synthetic == synthetic


@pytest.mark.parametrize("side", [16, 64])
def test_tile_of_another_size_is_resized_whole_and_that_is_noted(side, tmp_path):
    write_tile(tmp_path / "a.png", painted([[PINK] * 4, [PINK, PURPLE, PURPLE, PINK]] * 2, side // 4))
    found = target(tmp_path)
    expected = np.asarray(Image.open(tmp_path / "a.png").resize((32, 32), Image.Resampling.LANCZOS))

    np.testing.assert_array_equal(found.bag.features, color_extractor().embed(expected[None]))
    assert f"those of {side} px are resized to 32 and taken to be 32 µm wide" in found.notes[0]


def test_image_that_is_not_one_tile_is_cut_once_its_scale_is_given(tmp_path):
    write_tile(tmp_path / "a.png", painted([[PINK, GLASS, PURPLE]], 64))
    assert_refused(r"192×64 px.*`mpp` column", tmp_path)
    assert_refused("less than one tile", tmp_path, mpp=0.25)
    np.testing.assert_allclose(colors_of(target(tmp_path, mpp=0.5).bag.features), [PINK, PURPLE], atol=0.01)


def test_annotation_on_a_plain_image_needs_its_scale(tmp_path):
    write_tile(tmp_path / "a.png", painted([[PINK, PURPLE]]))
    roi = write_geojson(tmp_path / "a.geojson", FIRST_TILE)
    assert_refused("cannot be applied to tiles", tmp_path / "a.png", roi)
    assert len(target(tmp_path / "a.png", roi, mpp=1).bag.features) == 1


def test_masks_and_oversized_images_are_no_tiles(tmp_path, monkeypatch):
    Image.new("L", (32, 32)).save(tmp_path / "a.png")
    assert_refused("not a color image", tmp_path)
    monkeypatch.setattr(tiles, "MAX_IMAGE_PIXELS", 1000)
    assert_refused("the limit for a plain image", tmp_path)


def test_missing_empty_and_unknown_paths_are_refused(tmp_path):
    assert_refused("does not exist", tmp_path / "a.svs")
    assert_refused("holds no slides", tmp_path)
    (tmp_path / "a.pdf").write_text("report")
    assert_refused("is no slide", tmp_path / "a.pdf")
    assert_refused("annotation .* does not exist", write_slide(tmp_path / "a.svs", tissue(1, 1)), tmp_path / "a.xml")


def test_bag_of_a_whole_slide_is_held_to_the_rule_for_slides_and_needs_no_extractor(tmp_path):
    slide = write_slide(tmp_path / "a.svs", tissue(2, 2))
    roi = write_geojson(tmp_path / "a.geojson", FIRST_TILE)
    write_bag(tmp_path / "a.h5", target(slide, whole_slides=True).bag)

    assert_refused("made from a whole slide", tmp_path / "a.h5")
    found = target(tmp_path / "a.h5", roi, get_extractor=None)
    np.testing.assert_allclose(found.mean, target(slide, roi).mean, rtol=1e-6)
    assert found.example_tile is None


def test_foreign_bag_needs_its_space_stated_in_the_settings(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["features"] = np.arange(24.0).reshape(2, 12)
    assert_refused(r"histology\.foreign_space", tmp_path)
    for stated in "pack", SPACE.model_dump():
        assert target(tmp_path, foreign_space=stated).mean.tolist() == list(range(6, 18))
    roi = write_geojson(tmp_path / "a.geojson", FIRST_TILE)
    assert_refused("has no positions", tmp_path, roi, foreign_space="pack")


def test_table_of_many_slides_is_not_one_patients_target(tmp_path):
    header = ",".join(["Slide", *(f"Feature_{index}" for index in range(12))])
    (tmp_path / "all.csv").write_text("\n".join([header, "a" + ",1" * 12, "b" + ",2" * 12]))
    assert_refused("holds 2 slides", tmp_path / "all.csv", foreign_space="pack")


def test_extractor_that_gives_nan_fails_the_patient(tmp_path):
    broken = color_extractor()
    broken.std.zero_()
    with pytest.raises(InputError, match=r"a\.svs: .*NaN"):
        target(write_slide(tmp_path / "a.svs", tissue(1, 1)), get_extractor=lambda: broken, whole_slides=True)


def test_check_reads_no_pixels(two_slides, monkeypatch):
    monkeypatch.delattr(Slide, "read_level")
    notes = check_histology(HistologySource(two_slides, two_slides), SPACE, HistologySettings())
    assert notes[1] == "B.1.TIF: 1 µm per pixel, Tumor in b.1.json, up to 2 tiles"


def test_check_does_not_import_torch():
    code = "import sys, vbiopsy.histology.check; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_source_lists_the_files_that_are_read_along_with_it(tmp_path):
    assert tmp_path / "bags_config.json" in HistologySource(tmp_path / "a.pt").paths
    assert HistologySource(tmp_path / "a.mrxs", tmp_path / "a.xml").paths == tuple(
        tmp_path / name for name in ("a.mrxs", "a", "a.xml")
    )


def test_tile_survives_writing_and_says_whether_it_is_synthetic(tmp_path):
    for synthetic in True, False:
        write_tile(tmp_path / "a.png", tissue(1, 1), synthetic)
        assert is_synthetic(tmp_path / "a.png") == synthetic
    np.testing.assert_array_equal(read_tile(tmp_path / "a.png"), tissue(1, 1))


def test_transparency_is_read_as_glass(tmp_path):
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "a.png")
    assert (read_tile(tmp_path / "a.png") == 255).all()
