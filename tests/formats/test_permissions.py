"""Stored weights are as readable as any other new file, so that colleagues can load them."""

import shutil
from pathlib import Path

from vbiopsy.classifiers.files import load_classifier, save_classifier
from vbiopsy.mri.segment.manifest import NetworkManifest
from vbiopsy.mri.segment.network import new_network, save_network

SAMPLES = Path(__file__).parent / "samples"


def test_weights_have_the_permissions_of_the_file_beside_them(tmp_path):
    shutil.unpack_archive(SAMPLES / "classifier-v1.zip", tmp_path / "sample")
    save_classifier(tmp_path / "classifier", load_classifier(tmp_path / "sample", "cpu"))
    save_network(new_network(NetworkManifest(filters=(2, 2, 2))), tmp_path / "segmenter")
    for folder in (tmp_path / "classifier", tmp_path / "segmenter"):
        weights, description = (next(folder.glob(pattern)) for pattern in ("*.safetensors", "*.json"))
        assert weights.stat().st_mode == description.stat().st_mode
