import json

import h5py
import numpy as np
import pytest
import torch

from vbiopsy.core.errors import InputError
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import Bag, Origin, join_bags, read_bag, write_bag

CROPPED = FeatureSpace(extractor="ctranspath", feature_dim=6, tile_um=400, tile_px=512, input_px=224)
FEATURES = np.arange(18, dtype=np.float32).reshape(3, 6) / 8
CORNERS = np.array([[0, 0], [512, 0], [512, 1024]])


def space(**fields):
    return FeatureSpace(**CROPPED.model_dump() | fields)


def hdf5(path, attributes=(), **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        for place, values in dict(attributes).items():
            file[place].attrs.update(values)
    return path


def trident(path, encoder="uni_v1"):
    tiling = {"patch_size": 256, "patch_size_level0": 512, "target_magnification": 20}
    return hdf5(path, {"features": {"encoder": encoder}, "coords": tiling}, features=FEATURES, coords=CORNERS)


def stamp(path):
    about = {"extractor": "ctranspath-4e12ab90", "unit": "um", "tile_size_um": 256.0, "tile_size_px": 224}
    return hdf5(path, {"/": about}, feats=FEATURES.astype(np.float16), coords=CORNERS / 2)


def slideflow(path, normalizer=None, tile_um=400, **kwargs):
    torch.save(torch.from_numpy(FEATURES), path)
    np.save(path.with_suffix(".index.npy"), CORNERS)
    extractor = {"class": "slideflow.model.extractors.ctranspath.CTransPathFeatures", "kwargs": kwargs}
    config = {"extractor": extractor, "normalizer": normalizer, "tile_px": 512, "tile_um": tile_um}
    path.with_name("bags_config.json").write_text(json.dumps(config))
    return path


def test_bag_comes_back_as_it_was_written_and_the_file_is_reproducible(tmp_path):
    origins = Origin(name="Müller 1", n_tiles=2, region="annotation", mpp=0.25), Origin(name="b", n_tiles=1)
    for name in "a.h5", "b.h5":
        write_bag(tmp_path / name, Bag(FEATURES, space(weights_digest="ab"), CORNERS + 0.5, origins))
    bag = read_bag(tmp_path / "a.h5")

    assert (bag.space, bag.origins) == (space(weights_digest="ab"), origins)
    assert (bag.features.tolist(), bag.centers_px.tolist()) == (FEATURES.tolist(), (CORNERS + 0.5).tolist())
    assert bag.tile_names == ("Müller 1_1", "Müller 1_2", "b")
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "b.h5").read_bytes()


def test_mismatch_of_spaces_says_what_differs(tmp_path):
    write_bag(tmp_path / "a.h5", Bag(FEATURES, space(tile_um=256, weights_digest="ab")))
    with pytest.raises(InputError, match=r"weights_digest is ab, not cd; tile_um is 256.0, not 400.0"):
        read_bag(tmp_path / "a.h5", expected=space(weights_digest="cd"))
    with pytest.raises(InputError, match="stain is macenko, not none"):
        join_bags([Bag(FEATURES, CROPPED), Bag(FEATURES, space(stain="macenko"))])


def test_nan_is_refused_on_writing_and_on_reading(tmp_path):
    bag = Bag(FEATURES.copy(), CROPPED)
    bag.features[1, 2] = np.nan
    with pytest.raises(InputError, match="1 of 3 tiles hold NaN"):
        write_bag(tmp_path / "a.h5", bag)
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match=r"b\.h5: .*1 of 3 tiles hold NaN"):
        read_bag(hdf5(tmp_path / "b.h5", features=bag.features), CROPPED)


def test_damaged_or_newer_bag_is_refused(tmp_path):
    path = tmp_path / "a.h5"
    write_bag(path, Bag(FEATURES, CROPPED))
    whole = path.read_bytes()
    for damaged in whole[:900], whole.replace(FEATURES[1].tobytes(), FEATURES[2].tobytes()):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cannot be read as a bag"):
            read_bag(path)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(InputError, match="upgrade vbiopsy"):
        read_bag(path)


def test_oversized_bag_is_refused_from_its_header(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("features", (10**10, 6), "f4", chunks=(8, 6))
    with pytest.raises(InputError, match="over the limit"):
        read_bag(tmp_path / "a.h5", CROPPED)


@pytest.mark.parametrize(
    ("datasets", "cause"),
    [
        ({"coords": CORNERS}, "has no `features`"),
        ({"features": FEATURES[0]}, r"a bag is \[tiles, features\]"),
        ({"features": FEATURES[:0]}, "1 or more tiles"),
        ({"features": FEATURES[:, :5]}, "feature_dim is 5, not 6"),
    ],
)
def test_file_without_usable_features_is_refused(datasets, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_bag(hdf5(tmp_path / "a.h5", **datasets), CROPPED)


def test_real_slideflow_bag_is_in_the_published_space(shared):
    path = shared / "fixtures/slideflow_data/bags/slide00.pt"
    bag = read_bag(path)
    assert bag.space == space(feature_dim=768)
    assert bag.centers_px.tolist() == [[800, 2400], [2400, 2400]]
    np.testing.assert_array_equal(bag.features, torch.load(path, weights_only=True))


def test_slideflow_bag_records_its_space(tmp_path):
    bag = read_bag(slideflow(tmp_path / "a.1.pt", center_crop=True))
    assert (bag.space, bag.centers_px.tolist()) == (CROPPED, CORNERS.tolist())
    with pytest.raises(InputError, match="fit is resize, not crop"):
        read_bag(slideflow(tmp_path / "a.pt", resize=224), CROPPED, expected=CROPPED)


@pytest.mark.parametrize(
    ("fields", "unknown"),
    [
        ({}, "input_px, fit"),
        ({"center_crop": True, "tile_um": "10x"}, "tile_um"),
        ({"center_crop": True, "normalizer": {"method": "reinhard_fast"}}, "stain"),
    ],
)
def test_slideflow_bag_that_leaves_something_open_needs_its_space_stated(fields, unknown, tmp_path):
    with pytest.raises(InputError, match=rf"\({unknown}\).*histology.foreign_space"):
        read_bag(slideflow(tmp_path / "a.pt", **fields))


def test_trident_bag_takes_a_stated_space_that_agrees_with_it(tmp_path):
    stated = space(extractor="uni", tile_um=129, tile_px=256, fit="resize")
    bag = read_bag(trident(tmp_path / "a.h5"), stated)
    assert (bag.space, bag.centers_px.tolist()) == (stated, (CORNERS + 256).tolist())
    with pytest.raises(InputError, match=r"tile_um is 128.0, not 256"):
        read_bag(tmp_path / "a.h5", stated.model_copy(update={"tile_um": 256}))


def test_other_tools_ctranspath_is_not_histoxgans_whatever_the_user_states(tmp_path):
    with pytest.raises(InputError, match=r"extractor is CHIEF's ctranspath.*fit is resize"):
        read_bag(trident(tmp_path / "a.h5", "ctranspath"), CROPPED, expected=CROPPED)
    with pytest.raises(InputError, match=r"\(tile_um is 256.0, not 400.0; tile_px is 224, not 512; fit is resize"):
        read_bag(stamp(tmp_path / "a.h5"), CROPPED, expected=CROPPED)


def test_stamp_bag_has_half_floats_and_positions_in_micrometers(tmp_path):
    stated = space(tile_um=256, tile_px=224)
    assert read_bag(stamp(tmp_path / "a.h5"), stated).centers_px is None
    bag = read_bag(tmp_path / "a.h5", stated, mpp=0.5)
    assert (bag.features.dtype, bag.features.tolist()) == (np.float32, FEATURES.tolist())
    assert bag.centers_px.tolist() == (CORNERS + 256).tolist()


@pytest.mark.parametrize("name", ["a.h5", "a.pt"])
def test_clam_bag_needs_a_stated_space_that_is_the_packs(name, tmp_path):
    path = tmp_path / name
    torch.save(torch.from_numpy(FEATURES), path) if name == "a.pt" else hdf5(path, features=FEATURES, coords=CORNERS)
    with pytest.raises(InputError, match=r"histology\.foreign_space"):
        read_bag(path, expected=CROPPED)
    with pytest.raises(InputError, match="tile_px is 256, not 512"):
        read_bag(path, space(tile_px=256), expected=CROPPED)
    assert read_bag(path, CROPPED, expected=CROPPED).features.tolist() == FEATURES.tolist()


def test_torch_file_that_would_run_code_is_refused(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save(Touch(), tmp_path / "a.pt")
    with pytest.raises(InputError, match="more than plain tensors"):
        read_bag(tmp_path / "a.pt", CROPPED)
    assert not (tmp_path / "ran").exists()


def test_feature_csv_is_read_by_column_number(tmp_path):
    (tmp_path / "a.csv").write_text(",Slide,Feature_1,Feature_0\n0,007,1,2\n1,007,3,4\n2,b,5,6\n")
    bag = read_bag(tmp_path / "a.csv", space(feature_dim=2))
    assert (bag.features.tolist(), bag.tile_names) == ([[2, 1], [4, 3], [6, 5]], ("007_1", "007_2", "b"))


def test_real_histoxgan_feature_table(shared):
    bag = read_bag(shared / "data/tcga-esca/ctranspath_slide_means.csv.gz", space(feature_dim=768))
    assert bag.features.shape == (147, 768)
    assert all(name.startswith("TCGA-") for name in bag.tile_names)
