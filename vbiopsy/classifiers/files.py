"""A classifier as a folder: classifier.json and weights.safetensors. It holds its whole backbone."""

from pathlib import Path

import torch

from vbiopsy.classifiers.backbones import build_backbone
from vbiopsy.classifiers.model import ClassifierSpec, TileClassifier
from vbiopsy.core.device import pick_device
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder, own_folder
from vbiopsy.histology.extractors.weights import is_learned
from vbiopsy.learn.weights import read_tensors, require_fit, write_tensors

CLASSIFIER_FOLDER, SPEC_FILE, WEIGHTS_FILE = "classifier", "classifier.json", "weights.safetensors"


def save_classifier(folder: str | Path, classifier: TileClassifier) -> None:
    """Write a new folder, or replace one that holds a classifier and nothing else."""
    folder = Path(folder)
    if folder.is_file() or {file.name for file in folder.glob("*")} - {SPEC_FILE, WEIGHTS_FILE}:
        raise InputError(f"{folder} holds something other than a classifier; choose a new folder")
    with atomic_folder(folder) as temporary:
        write_tensors(_learned(classifier), temporary / WEIGHTS_FILE)
        classifier.spec.write(temporary / SPEC_FILE)


def find_classifier(folder: str | Path) -> Path:
    """The classifier's own folder, given that or the results of `train classifier`."""
    return own_folder(folder, CLASSIFIER_FOLDER, SPEC_FILE, "train classifier")


def load_classifier(folder: str | Path, device: str | torch.device = "auto") -> TileClassifier:
    """Frozen and in evaluation mode."""
    folder = find_classifier(folder)
    spec = ClassifierSpec.read(folder / SPEC_FILE)
    tensors = read_tensors(folder / WEIGHTS_FILE)
    classifier = TileClassifier(build_backbone(spec.backbone, spec.tile_px), spec)
    require_fit(tensors, _learned(classifier), folder / WEIGHTS_FILE)
    classifier.load_state_dict(tensors, strict=False)
    return classifier.to(pick_device(str(device)))


def _learned(classifier: TileClassifier) -> dict[str, torch.Tensor]:
    return {name: tensor for name, tensor in classifier.state_dict().items() if is_learned(name, tensor)}
