import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch
import yaml
from monai.bundle import ConfigParser
from monai.networks.nets import UNet
from monai.transforms import Invertd

from tests.support.segmenters import SAGITTAL, MakesFolder, images_of, in_file_order, randomized, study_of
from vbiopsy.core.errors import InputError
from vbiopsy.mri.segment.segmenters import load_segmenter
from vbiopsy.mri.segment.settings import SegmentationSettings
from vbiopsy.mri.study import Study

NETWORK = {"spatial_dims": 3, "in_channels": 1, "out_channels": 2, "channels": [4, 8, 8], "strides": [2, 2]}
LOADING = [{"_target_": "LoadImaged", "keys": "image"}, {"_target_": "EnsureChannelFirstd", "keys": "image"}]


def write_bundle(folder, steps=(), suffix="json", weights=None, **entries):
    config = {
        "imports": ["$import os"],
        "device": "$torch.device('cpu')",
        "sizes": {"window": [16, 16, 16]},
        "network_def": {"_target_": "monai.networks.nets.UNet", **NETWORK, "norm": "batch"},
        "network": "$@network_def.to(@device)",
        "preprocessing": {"_target_": "Compose", "transforms": [*LOADING, *steps]},
        "inferer": {"_target_": "SlidingWindowInferer", "roi_size": "@sizes#window", "overlap": 0.5},
        **entries,
    }
    network = randomized(UNet(**NETWORK, norm="batch"), seed=1)
    for name in ("configs", "models"):
        (folder / name).mkdir()
    (folder / "configs/metadata.json").write_text("{}")
    (folder / f"configs/inference.{suffix}").write_text(json.dumps(config) if suffix == "json" else yaml.dump(config))
    torch.save(weights or {"model": network.state_dict()}, folder / "models/model.pt")
    return config, network


def load(folder):
    return load_segmenter(SegmentationSettings(segmenter=str(folder)))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_it_gives_what_monai_gives_for_the_same_file(tmp_path, suffix):
    steps = [
        {"_target_": "Orientationd", "keys": "image", "axcodes": "RAS"},
        {"_target_": "Spacingd", "keys": "image", "pixdim": [1.0, 1.0, 1.0], "mode": "bilinear"},
        {"_target_": "ScaleIntensityd", "keys": "image", "minv": -2, "maxv": 2},
        {"_target_": "Lambdad", "keys": "image", "_disabled_": True},
    ]
    config, network = write_bundle(tmp_path, steps, suffix)
    images = images_of(np.random.default_rng(0).uniform(1, 9, (2, 11, 18, 20)), (1, 1, 2), (5, -30, 12), SAGITTAL)
    sitk.WriteImage(images[1], tmp_path / "post1.nii")

    parser = ConfigParser(config)
    preprocessing = parser.get_parsed_content("preprocessing")
    data = preprocessing({"image": tmp_path / "post1.nii"})
    with torch.no_grad():
        data["logits"] = parser.get_parsed_content("inferer")(data["image"][None], network)[0]
    logits = Invertd("logits", preprocessing, "image", nearest_interp=False)(data)["logits"]
    probability = logits.softmax(dim=0)[1].numpy().T
    assert 0.02 < (probability > 0.5).mean() < 0.98

    study = Study.from_images(images)
    found = in_file_order(load(tmp_path).detect(study, None), study, images[0])
    np.testing.assert_allclose(found, probability * (probability > 0.5), atol=1e-4)


def test_what_was_cropped_away_is_not_tumor(tmp_path):
    write_bundle(tmp_path, [{"_target_": "CenterSpatialCropd", "keys": "image", "roi_size": [16, 16, 16]}])
    found = load(tmp_path).detect(study_of(np.random.default_rng(0).normal(size=(2, 24, 24, 24))), None)
    assert 0 < np.count_nonzero(found) == np.count_nonzero(found[4:20, 4:20, 4:20])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"network_def": {"_target_": "os.makedirs", "name": "ran"}}, "the network is os.makedirs"),
        ({"network_def": "$__import__('os').makedirs('ran')"}, "none is ever run"),
        ({"sizes": {"window": "$__import__('os').makedirs('ran')"}}, "none is ever run"),
        ({"sizes": {"window": {"_target_": "os.makedirs", "name": "ran"}}}, "passes an object"),
        ({"steps": [{"_target_": "Lambdad", "func": "$__import__('os').makedirs('ran')"}]}, "Lambdad is not supported"),
        ({"weights": {"model": MakesFolder("ran")}}, "pickled code"),
        ({"sizes": {"window": "@sizes#window"}}, "never end"),
        ({"sizes": {"window": ["@sizes#window"] * 3}}, "never end"),
        ({"sizes": {}}, "refers to @sizes#window"),
        ({"sizes": {"window": 5000}}, "the limit is"),
        ({"network_def": {"_target_": "UNet", **NETWORK, "channels": [10**5] * 3}}, "does not fit"),
        ({"network_def": {"_target_": "UNet", "colour": 1}}, "UNet cannot be built"),
    ],
)
def test_code_and_faults_in_a_bundle_are_refused(tmp_path, monkeypatch, entries, message):
    monkeypatch.chdir(tmp_path)
    write_bundle(tmp_path, **entries)
    with pytest.raises(InputError, match=message):
        load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_spacing_that_would_fill_the_memory_is_refused(tmp_path):
    write_bundle(tmp_path, [{"_target_": "Spacingd", "keys": "image", "pixdim": [0.001] * 3}])
    with pytest.raises(InputError, match="the limit is"):
        load(tmp_path).detect(study_of(np.ones((2, 16, 16, 16))), None)
