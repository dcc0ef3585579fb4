"""Which kind of segmenter a setting names, and its files. Nothing here imports torch."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import ASSETS, file_digest
from vbiopsy.mri.segment.settings import SegmentationSettings

BUNDLED = ASSETS / "segmenter"
MANIFEST = "segmenter.json"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class SegmenterFiles:
    kind: Literal["ftv", "network", "bundle", "nnunet"]
    configs: tuple[Path, ...] = ()
    weights: tuple[Path, ...] = ()


def find_segmenter(name: str) -> SegmenterFiles:
    if name == "ftv":
        return SegmenterFiles("ftv")
    given = BUNDLED if name == "bundled" else Path(name).expanduser()
    # A training's results folder, and nnU-Net's folder for a data set, hold the model one level down.
    found = _files_in(given) or [files for child in sorted(given.glob("*/")) for files in _files_in(child)]
    if len(found) > 1:
        folders = ", ".join(files.configs[0].relative_to(given).parts[0] for files in found)
        raise InputError(f"{given} holds several segmenters ({folders}); name one of them")
    if not found:
        raise InputError(
            f"the segmenter {name!r} was not found; use bundled, ftv, or a folder with {MANIFEST} (trained here), "
            "configs/metadata.json (a MONAI bundle) or plans.json (nnU-Net results)"
        )
    for path in found[0].configs + found[0].weights:
        if not path.is_file():
            raise InputError(f"the segmenter lacks {path}; copy the whole folder, or finish its training")
    return found[0]


def _files_in(folder: Path) -> list[SegmenterFiles]:
    if (folder / MANIFEST).is_file():
        return [SegmenterFiles("network", (folder / MANIFEST,), (folder / WEIGHTS,))]
    if (folder / "configs/metadata.json").is_file():
        inference = _first(folder / "configs", "inference.json", "inference.yaml", "inference.yml")
        return [SegmenterFiles("bundle", (folder / "configs/metadata.json", inference), (folder / "models/model.pt",))]
    if (folder / "plans.json").is_file():
        folds = sorted(folder.glob("fold_[0-9]*/")) or [_first(folder, "fold_0", "fold_all")]
        weights = tuple(_first(fold, "checkpoint_final.pth", "checkpoint_best.pth") for fold in folds)
        return [SegmenterFiles("nnunet", (folder / "plans.json", folder / "dataset.json"), weights)]
    return []


def _first(folder: Path, *names: str) -> Path:
    return next((folder / name for name in names if (folder / name).exists()), folder / names[0])


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON ({error}); copy it again") from error


def segmenter_digest(settings: SegmentationSettings) -> str:
    """Changes with anything that would change a mask, and not with the place of the folder."""
    files = find_segmenter(settings.segmenter)
    parts = [files.kind, settings.model_dump_json(exclude={"segmenter", "training"})]
    parts += [file_digest(path) for path in files.configs + files.weights]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()
