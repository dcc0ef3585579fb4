"""The encoders of a study's folds, kept so that an out-of-fold score is explained by the model that gave it."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_folder
from vbiopsy.core.settings import Document
from vbiopsy.encoder.fit import Encoder
from vbiopsy.encoder.tensors import encoder_of, encoder_tensors

FOLD_ENCODERS = "fold_encoders"
_INDEX_FILE = "folds.json"


class _Index(Document):
    FORMAT: ClassVar[str] = "vbiopsy fold encoders"

    harmonized_sites: dict[int, tuple[str, ...]]
    """By fold. Its weights are in `<fold>.safetensors`."""


def save_fold_encoders(encoders: Mapping[str, Encoder], folder: Path) -> None:
    with atomic_folder(folder) as temporary:
        for fold, encoder in encoders.items():
            (temporary / f"{fold}.safetensors").write_bytes(save(encoder_tensors(encoder)))
        sites = {int(fold): encoder.preprocessing.combat.sites for fold, encoder in encoders.items()}
        _Index(harmonized_sites=sites).write(temporary / _INDEX_FILE)


def load_fold_encoder(folder: Path, fold: str) -> Encoder:
    if not folder.is_dir():
        raise InputError(
            f"the model of fold {fold} made this prediction, and {folder} is not there; repeat the study's command, "
            "which keeps the models of its folds"
        )
    try:
        sites = _Index.read(folder / _INDEX_FILE).harmonized_sites[int(fold)]
        return encoder_of(load_file(folder / f"{int(fold)}.safetensors"), sites)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{folder} holds no usable model of fold {fold} ({error}); copy it again") from error
