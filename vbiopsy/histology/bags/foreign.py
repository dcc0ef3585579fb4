"""Other tools' feature files: where the values are, and how much each says of its feature space."""

import json
import math
import re
import zipfile
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from vbiopsy.core.errors import InputError
from vbiopsy.core.tables import column_key, numbers, read_table
from vbiopsy.histology.bags.bag import Origin

MAX_BAG_VALUES = 2**31
CHIEF = "CHIEF's ctranspath"
KNOWN_EXTRACTORS = {
    "ctranspath": "ctranspath",
    "chiefctranspath": CHIEF,
    "retccl": "retccl",
    "uni": "uni",
    "univ1": "uni",
    "mahmooduni": "uni",
    "uni2": "uni2",
    "univ2": "uni2",
    "hoptimus0": "hoptimus0",
}
_SLIDEFLOW_INPUT_PX = {"ctranspath": 224, "retccl": 256, "uni": 224}
_UM_PER_PIXEL_AT_1X = 10


@dataclass(frozen=True)
class StoredBag:
    """An open file. `features` may be read only when it is indexed."""

    tool: str
    features: Any
    recorded: dict[str, Any] = field(default_factory=dict)
    """Those fields of FeatureSpace that the file settles."""
    centers_px: NDArray[np.float64] | None = None
    origins: tuple[Origin, ...] = ()
    nominal_tile_um: float | None = None
    """From a magnification, which fixes the size only roughly."""
    unsettled: tuple[str, ...] = ()
    """Recorded fields that still need the user's word."""


def require_within_limit(path: Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_BAG_VALUES:
        raise InputError(f"{path} holds {list(shape)} values, over the limit of {MAX_BAG_VALUES:,}; split it by slide")


def _extractor(name: object) -> str:
    text = name.decode() if isinstance(name, bytes) else str(name)
    plain = re.sub(r"-[0-9a-f]{8}$|[^a-z0-9]", "", text.lower())  # STAMP may append a hash of its code.
    return KNOWN_EXTRACTORS.get(plain, text)


def _one_slide(path: Path, features: Any, side_px: float | None = None) -> tuple[Origin, ...]:
    return (Origin(name=path.stem, n_tiles=len(features), side_px=side_px),)


def open_foreign_hdf5(path: Path, file: h5py.File, mpp: float | None) -> StoredBag:
    if "feats" in file:
        return _stamp(path, file, mpp)
    if "features" not in file:
        raise InputError(f"{path} has no `features` or `feats` (it has: {', '.join(file)}); give the file of features")
    features = file["features"]
    about = {**(file["coords"].attrs if "coords" in file else {}), **features.attrs}
    if "patch_size_level0" not in about and "encoder" not in about:
        return StoredBag("CLAM", features, origins=_one_slide(path, features))
    return _trident(path, file, about)


def _trident(path: Path, file: h5py.File, about: dict[str, Any]) -> StoredBag:
    recorded: dict[str, Any] = {"fit": "resize"}
    if "encoder" in about:
        extractor = _extractor(about["encoder"])
        recorded["extractor"] = CHIEF if extractor == "ctranspath" else extractor
    nominal_um = None
    if "patch_size" in about:
        recorded["tile_px"] = int(about["patch_size"])
        if "target_magnification" in about:
            nominal_um = recorded["tile_px"] * _UM_PER_PIXEL_AT_1X / float(about["target_magnification"])
    side = float(about["patch_size_level0"]) if "patch_size_level0" in about else None
    centers = file["coords"][()] + side / 2 if side else None
    return StoredBag(
        "TRIDENT", file["features"], recorded, centers, _one_slide(path, file["features"], side), nominal_um
    )


def _stamp(path: Path, file: h5py.File, mpp: float | None) -> StoredBag:
    readers = (
        ("extractor", "extractor", _extractor),
        ("tile_um", "tile_size_um", float),
        ("tile_px", "tile_size_px", int),
    )
    recorded = {"fit": "resize"} | {ours: read(file.attrs[key]) for ours, key, read in readers if key in file.attrs}
    centers = side = None
    if mpp and "tile_size_um" in file.attrs and file.attrs.get("unit") == "um":
        side = float(file.attrs["tile_size_um"]) / mpp
        centers = file["coords"][()].astype(np.float64) / mpp + side / 2
    return StoredBag("STAMP", file["feats"], recorded, centers, _one_slide(path, file["feats"], side))


def open_torch(path: Path) -> StoredBag:
    """Slideflow's bag where bags_config.json lies beside it, else a bare tensor such as CLAM's."""
    import torch  # Late, since checking a cohort of slides or HDF5 bags has no use for it.

    from vbiopsy.learn.weights import read_torch_file

    content = read_torch_file(path, "save the features alone", mmap=zipfile.is_zipfile(path))
    if not isinstance(content, torch.Tensor):
        raise InputError(f"{path} holds a {type(content).__name__}, not a tensor of features; save the features alone")
    require_within_limit(path, content.shape)
    features = content.detach().float().numpy()
    config = path.with_name("bags_config.json")
    if not config.is_file():
        return StoredBag("CLAM", features, origins=_one_slide(path, features))
    recorded = slideflow_space(json.loads(config.read_bytes()))
    # Slideflow's normalizers have targets of their own, so the method's name alone does not make the spaces equal.
    unsettled = () if recorded.get("stain") == "none" else ("stain",)
    return StoredBag(
        "Slideflow", features, recorded, _slideflow_centers(path), _one_slide(path, features), None, unsettled
    )


def slideflow_space(config: dict[str, Any]) -> dict[str, Any]:
    """The fields of FeatureSpace that the content of a bags_config.json settles."""
    described = config.get("extractor") or {}
    recorded: dict[str, Any] = {
        key: config[key] for key in ("tile_px", "tile_um") if isinstance(config.get(key), int | float)
    }
    if "class" in described:
        recorded["extractor"] = _extractor(described["class"].rpartition(".")[2].removesuffix("Features"))
    options = described.get("kwargs") or {}
    crop, resize = options.get("center_crop"), options.get("resize")
    if bool(crop) != bool(resize):
        recorded["fit"] = "crop" if crop else "resize"
        size = _SLIDEFLOW_INPUT_PX.get(recorded.get("extractor", "")) if (crop or resize) is True else crop or resize
        recorded |= {"input_px": size} if size else {}
    elif crop:
        recorded["fit"] = "a crop and then a resize"
    elif crop is False and "tile_px" in recorded:
        recorded["input_px"] = recorded["tile_px"]
    if "normalizer" in config:
        recorded["stain"] = config["normalizer"]["method"].split("_")[0] if config["normalizer"] else "none"
    return recorded


def _slideflow_centers(path: Path) -> NDArray[np.float64] | None:
    if (archive := path.with_suffix(".index.npz")).is_file():
        with np.load(archive) as index:
            return index["arr_0"].astype(np.float64)
    if (array := path.with_suffix(".index.npy")).is_file():
        return np.load(array).astype(np.float64)
    return None


def open_feature_table(path: Path) -> StoredBag:
    """HistoXGAN's layout: `Slide`, then `Feature_0` and so on, with a row for each slide or tile."""
    table = read_table(path)
    columns = {int(m[1]): name for name in table if (m := re.fullmatch(r"feature(\d+)", column_key(name)))}
    if not columns or sorted(columns) != list(range(len(columns))):
        raise InputError(f"{path} does not have the columns Slide, Feature_0, Feature_1 and so on; check the file")
    features = np.column_stack([numbers(table[columns[index]]) for index in sorted(columns)])
    slide = next((name for name in table if column_key(name) == "slide"), None)
    names = table[slide].fillna("") if slide else [path.stem] * len(table)
    origins = tuple(Origin(name=name, n_tiles=len(list(rows))) for name, rows in groupby(names))
    return StoredBag("HistoXGAN", features, origins=origins)
