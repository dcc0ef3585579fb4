import gc
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import openslide
import psutil
import pytest
import tifffile
from PIL import Image
from skimage.color import rgb2hsv

from tests.support.slides import (
    GLASS,
    PINK,
    PURPLE,
    SPACE,
    color_extractor,
    colors_of,
    damage_tiles,
    embedded,
    feature,
    painted,
    ring,
    tissue,
    write_geojson,
    write_slide,
)
from vbiopsy.core.errors import InputError
from vbiopsy.histology import embedding, grid, thumbnail
from vbiopsy.histology.filters import gray_fraction
from vbiopsy.histology.parts import embed_plan
from vbiopsy.histology.plan import plan_source
from vbiopsy.histology.settings import HistologySettings
from vbiopsy.histology.slide import Slide
from vbiopsy.histology.source import HistologySource
from vbiopsy.histology.tiles import is_synthetic, read_tile


def test_tiles_lie_on_a_grid_from_the_origin_without_glass_or_partial_tiles(tmp_path):
    image = painted([[PINK, GLASS, PURPLE, PINK], [GLASS, PURPLE, GLASS, PINK]])[:, :120]
    part = embedded(write_slide(tmp_path / "a.svs", image))

    assert part.bag.centers_px.tolist() == [[16, 16], [80, 16], [48, 48]]
    np.testing.assert_allclose(colors_of(part.bag.features), [PINK, PURPLE, PURPLE], atol=0.01)
    np.testing.assert_array_equal(part.tile(2), image[32:, 32:64])
    assert part.note.startswith("3 tiles kept, 3 background")


def test_gray_fraction_is_the_share_of_pixels_under_5_percent_saturation():
    pixels = np.random.default_rng(0).integers(230, 256, (64, 64, 3), np.uint8)
    pixels[:5] = 0
    assert gray_fraction(Image.fromarray(pixels)) == (rgb2hsv(pixels)[..., 1] < 0.05 - 1e-9).mean()


@pytest.mark.parametrize(("gray_rows", "kept"), [(19, 2), (20, 1)])
def test_tile_is_background_when_over_60_percent_is_gray(gray_rows, kept, tmp_path):
    image = painted([[PINK, PINK]])
    image[:gray_rows, :32] = GLASS
    assert len(embedded(write_slide(tmp_path / "a.svs", image)).bag.features) == kept


def test_slide_with_no_resolution_names_itself_and_the_mpp_column(tmp_path):
    path = write_slide(tmp_path / "a.svs", tissue(2, 2), mpp=None, magnification=40)
    with pytest.raises(InputError, match=r"a\.svs does not record its resolution.*`mpp` column"):
        embedded(path)
    assert len(embedded(path, mpp=1).bag.features) == 4


@pytest.mark.parametrize(
    ("name", "mpp", "magnification"),
    [("a.svs", 2.5, None), ("a.svs", 0.05, None), ("a.svs", 1.7, 60), ("a.svs", 0.1, 10), ("a.tif", 25400 / 72, None)],
)
def test_resolution_wrong_tenfold_is_refused(name, mpp, magnification, tmp_path):
    with pytest.raises(InputError, match=f"header of {name}.*`mpp` column"):
        embedded(write_slide(tmp_path / name, tissue(2, 2), mpp, magnification=magnification))


def test_override_of_the_resolution_wins_and_is_recorded(tmp_path):
    part = embedded(write_slide(tmp_path / "a.svs", tissue(4, 4), mpp=1), mpp=0.5)
    (origin,) = part.bag.origins

    assert (origin.n_tiles, origin.side_px, origin.mpp, origin.mpp_overridden) == (4, 64, 0.5, True)
    assert "0.5 µm per pixel (as given)" in part.note


@pytest.mark.parametrize(
    ("mpp", "cause"), [(20, "not the magnification"), (0.00025, "px wide"), (0.1, "less than one")]
)
def test_override_in_the_wrong_unit_is_refused(mpp, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        embedded(write_slide(tmp_path / "a.svs", tissue(2, 2)), mpp=mpp)


@pytest.mark.parametrize(("mpp", "level"), [(0.5, 0), (0.25, 1), (0.125, 1), (0.3, 0), (0.15, 1)])
def test_pyramid_of_1_4_16_gives_tiles_in_micrometers_from_a_finer_level(mpp, level, tmp_path):
    y, x = np.mgrid[:512, :512] * mpp
    image = np.dstack([200 + 40 * np.sin(x / 5), 90 + 40 * np.cos(y / 4), 160 + x - y / 2 - 40]).astype(np.uint8)
    path = write_slide(tmp_path / "a.tif", image, mpp, (1, 4, 16))
    side = int(32 / mpp)
    expected = Image.fromarray(image).resize((32, 32), Image.Resampling.LANCZOS, (side, side, 2 * side, 2 * side))

    part = embedded(path)

    assert len(part.bag.features) == (512 // side) ** 2
    assert Slide(path).level_for(side / 32) == level
    assert np.abs(part.tile(512 // side + 1).astype(int) - expected).mean() < 0.7


@pytest.mark.parametrize("stain", ["none", "reinhard", "macenko"])
def test_slide_gives_the_features_of_its_whole_tiles(stain, tmp_path):
    space = SPACE.model_copy(update={"stain": stain})
    part = embedded(write_slide(tmp_path / "a.svs", tissue(9, 9), mpp=0.37), space=space)
    tiles = np.stack([part.tile(row) for row in range(9)])
    np.testing.assert_allclose(part.bag.features, color_extractor(space).embed(tiles), atol=0.05)


def test_tile_is_kept_when_its_center_is_in_the_annotation(tmp_path):
    roi = write_geojson(tmp_path / "a.geojson", feature(ring(15, 0, 81, 47), ring(40, 10, 56, 20)))
    part = embedded(write_slide(tmp_path / "a.svs", tissue(2, 4)), roi)
    assert part.bag.centers_px.tolist() == [[16, 16], [80, 16]]
    assert "6 outside the annotation" in part.note


def test_qupath_annotation_is_shifted_by_the_slides_bounds_and_slideflows_is_not(tmp_path, monkeypatch):
    bounds = {
        f"openslide.bounds-{key}": value for key, value in (("x", "64"), ("y", "32"), ("width", "64"), ("height", "96"))
    }
    real = openslide.OpenSlide.properties.fget
    monkeypatch.setattr(openslide.OpenSlide, "properties", property(lambda slide: {**real(slide), **bounds}))
    path = write_slide(tmp_path / "a.svs", tissue(4, 4))
    (tmp_path / "a.csv").write_text(
        "ROI_name,X_base,Y_base\n" + "".join(f"a,{x},{y}\n" for x, y in ring(64, 32, 96, 64))
    )

    for roi in write_geojson(tmp_path / "a.geojson", feature(ring(0, 0, 32, 32))), tmp_path / "a.csv":
        assert embedded(path, roi).bag.centers_px.tolist() == [[80, 48]]
    assert len(embedded(path).bag.features) == 6


@pytest.mark.parametrize(
    ("outline", "cause"),
    [(ring(0, 0, 900, 900), r"annotation x 0\.\.900.*slide 64×64"), (ring(0, 0, 9, 9), "outline a larger area")],
)
def test_annotation_that_does_not_fit_the_slide_is_refused(outline, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        embedded(write_slide(tmp_path / "a.svs", tissue(2, 2)), write_geojson(tmp_path / "a.geojson", feature(outline)))


def test_corrupt_tile_is_counted_and_the_tiles_after_it_are_read(tmp_path):
    path = write_slide(tmp_path / "a.svs", tissue(3, 3))
    whole = embedded(path).bag
    damage_tiles(path, [1])

    part = embedded(path)

    assert part.note.startswith("8 tiles kept, 1 unreadable")
    np.testing.assert_array_equal(part.bag.features, np.delete(whole.features, 1, axis=0))


def test_mostly_corrupt_slide_is_refused(tmp_path):
    damage_tiles(write_slide(tmp_path / "a.svs", tissue(3, 3)), range(1, 7))
    with pytest.raises(InputError, match=r"mostly unreadable \(3 tiles kept, 6 unreadable"):
        embedded(tmp_path / "a.svs")


def test_blurry_slide_gives_the_counts_of_rejected_tiles(tmp_path):
    image = painted([[PINK, PURPLE, GLASS]])
    with pytest.raises(InputError, match="0 tiles kept, 1 background, 2 blurred"):
        embedded(write_slide(tmp_path / "a.svs", image), min_sharpness=50)
    assert len(embedded(write_slide(tmp_path / "b.svs", tissue(1, 3)), min_sharpness=50).bag.features) == 3


def test_oversized_slide_is_refused_from_its_header(tmp_path):
    tiles = (b"\0" for _ in range(62**2))
    shape = 1_000_000, 1_000_000, 3
    tifffile.imwrite(
        tmp_path / "a.tif", tiles, shape=shape, dtype="u1", tile=(16384, 16384), compression="zlib", bigtiff=True
    )
    with pytest.raises(InputError, match=r"1,000,000×1,000,000 px, over the limit"):
        embedded(tmp_path / "a.tif", mpp=1)


def test_too_many_tiles_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "MAX_GRID_TILES", 8)
    with pytest.raises(InputError, match="would have 9 tiles"):
        embedded(write_slide(tmp_path / "a.svs", tissue(3, 3)))


def test_nothing_is_kept_for_a_finished_slide(tmp_path, monkeypatch):
    handles, opened = [], openslide.lowlevel.open
    monkeypatch.setattr(openslide.lowlevel, "open", lambda path: handles.append(weakref.ref(h := opened(path))) or h)
    path = write_slide(tmp_path / "a.svs", tissue(3, 3))
    threads = threading.active_count()

    bags = [weakref.ref(embedded(path).bag) for _ in range(3)]
    gc.collect()

    assert handles
    assert not any(reference() for reference in handles + bags)
    assert threading.active_count() == threads
    assert str(path) not in {file.path for file in psutil.Process().open_files()}


@pytest.mark.parametrize("readers", [1, 3])
def test_reading_overlaps_inference_in_order_but_only_a_few_batches_ahead(readers):
    read_so_far, leads, later_batch_read = [], [], threading.Event()

    def read(number):
        read_so_far.append(number)
        if number == 7:
            later_batch_read.set()
        return np.full((1, 1, 3), number, np.uint8)

    def embed(batch, normalize):
        assert later_batch_read.wait(30)
        leads.append(len(read_so_far) - int(batch.max()))
        return batch.reshape(-1, 3).astype(np.float32)

    extractor = SimpleNamespace(space=SimpleNamespace(feature_dim=3), readers=readers, batch_size=4, embed=embed)

    assert embedding.embed_stream(range(202), read, extractor).features[:, 0].tolist() == list(range(202))
    assert max(leads) <= 4 * embedding.BATCHES_AHEAD + 1


def test_thumbnail_shows_kept_tiles_in_color_and_fades_the_rest(tmp_path):
    path = write_slide(tmp_path / "a.svs", painted([[PURPLE, PURPLE]]))
    roi = write_geojson(tmp_path / "a.geojson", feature(ring(4, 4, 28, 28)))

    plan = plan_source(HistologySource(path, roi), HistologySettings())
    embed_plan(plan, SPACE, color_extractor, HistologySettings(), thumbnails=tmp_path)
    picture = read_tile(tmp_path / "a.png")

    assert tuple(picture[16, 16]) == PURPLE
    assert (picture[16, 48] > np.add(PURPLE, 40)).all()
    assert (tuple(picture[0, 16]), tuple(picture[4, 16])) == (thumbnail.KEPT_COLOR, thumbnail.REGION_COLOR)
    assert not is_synthetic(tmp_path / "a.png")


def test_overview_in_blocks_equals_the_shrunken_slide(tmp_path, monkeypatch):
    monkeypatch.setattr(thumbnail, "THUMBNAIL_PX", 64)
    monkeypatch.setattr(thumbnail, "BLOCK_PX", 50)
    image = tissue(3, 6)
    overview = thumbnail.read_overview(Slide(write_slide(tmp_path / "a.svs", image)))
    expected = Image.fromarray(image).resize((64, 32), Image.Resampling.LANCZOS)
    assert np.abs(np.asarray(overview.image, int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("name", "mpp"),
    [("CMU-1-Small-Region.svs", None), ("TCGA-CR-7395-01A-01-TS1.svs", 0.5), ("her2st_C2_breast_pyramid.tiff", None)],
)
def test_real_slide_gives_the_tiles_that_a_plain_reading_gives(name, mpp, shared):
    path = shared / "data/wsi-small" / name
    space = SPACE.model_copy(update={"tile_um": 400.0, "tile_px": 512, "input_px": 224})
    if mpp:
        with pytest.raises(InputError, match="`mpp` column"):
            embedded(path, space=space)
    part = embedded(path, mpp=mpp, space=space)

    slide = openslide.OpenSlide(path)
    side = int(400 / (mpp or float(slide.properties["openslide.mpp-x"])))
    coarse = int(side / slide.level_downsamples[-1])

    def is_tissue(x, y):
        pixels = np.asarray(
            slide.read_region((x, y), slide.level_count - 1, (coarse, coarse)).convert("RGB").convert("HSV")
        )
        return (pixels[..., 1] < 0.05 * 255 - 1).mean() <= 0.6

    xs, ys = (range(0, size - side + 1, side) for size in slide.dimensions)
    corners = {(x, y) for y in ys for x in xs if is_tissue(x, y)}
    found = [tuple(corner) for corner in (part.bag.centers_px - side / 2).astype(int).tolist()]
    tile = slide.read_region(found[-1], 0, (side, side)).convert("RGB").resize((512, 512), Image.Resampling.LANCZOS)

    assert len(corners ^ set(found)) <= 0.05 * len(corners)  # Pillow's saturation has only 8 bits.
    np.testing.assert_allclose(part.bag.features[-1:], color_extractor(space).embed(np.asarray(tile)[None]), atol=0.05)
