"""Bags on disk: vbiopsy's HDF5 format, and the rule that every bag that is read has a known feature space."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import h5py
import numpy as np
from pydantic import TypeAdapter

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file
from vbiopsy.core.space import FeatureSpace
from vbiopsy.histology.bags import foreign
from vbiopsy.histology.bags.bag import Bag, Origin
from vbiopsy.histology.bags.foreign import StoredBag

FORMAT = "vbiopsy bag"
VERSION = 1
MAGNIFICATION_TOLERANCE = 0.25

_ORIGINS = TypeAdapter(tuple[Origin, ...])


@dataclass(frozen=True)
class BagHeader:
    space: FeatureSpace
    origins: tuple[Origin, ...]
    has_centers: bool


def write_bag(path: Path, bag: Bag) -> None:
    bag.validate()
    with atomic_file(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
        file.attrs.update(format=FORMAT, version=VERSION, space=bag.space.model_dump_json())
        file.create_dataset("features", data=bag.features, dtype="<f4", fletcher32=True)
        file["origins"] = _ORIGINS.dump_json(bag.origins).decode()
        if bag.centers_px is not None:
            file["centers_px"] = bag.centers_px


def read_bag(
    path: Path,
    stated: FeatureSpace | None = None,
    *,
    expected: FeatureSpace | None = None,
    mpp: float | None = None,
    owner: str = "the pack",
) -> Bag:
    """A bag of vbiopsy, Slideflow, TRIDENT, STAMP or CLAM, or a feature CSV of HistoXGAN.

    `stated` is the user's word for what the file does not record. A bag in a space other than `expected`, which is
    that of `owner`, is refused. `mpp` turns STAMP's positions, which are in µm, into pixels.
    """
    with _open(Path(path), mpp) as stored:
        space = _space(path, stored, stated, expected, owner)
        features = np.array(stored.features[()], np.float32)
    try:
        return Bag(features, space, stored.centers_px, stored.origins)
    except InputError as error:
        raise InputError(f"{path}: {error}; embed the slide again") from error


def read_bag_header(
    path: Path, stated: FeatureSpace | None = None, *, expected: FeatureSpace | None = None, mpp: float | None = None
) -> BagHeader:
    """As `read_bag`, without looking at the values."""
    with _open(path, mpp) as stored:
        return BagHeader(_space(path, stored, stated, expected), stored.origins, stored.centers_px is not None)


@contextmanager
def _open(path: Path, mpp: float | None) -> Iterator[StoredBag]:
    try:
        if path.suffix.lower() == ".pt":
            yield foreign.open_torch(path)
        elif path.name.lower().endswith((".csv", ".csv.gz")):
            yield foreign.open_feature_table(path)
        else:
            with h5py.File(path, "r", locking=False) as file:  # Locks fail on many cluster file systems.
                for dataset in file.values():
                    foreign.require_within_limit(path, getattr(dataset, "shape", ()))
                ours = file.attrs.get("format") == FORMAT
                yield _open_ours(path, file) if ours else foreign.open_foreign_hdf5(path, file, mpp)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a bag ({error}); copy or make it again") from error


def _open_ours(path: Path, file: h5py.File) -> StoredBag:
    if (version := file.attrs["version"]) > VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {VERSION}; upgrade vbiopsy"
        )
    features = file["features"]
    return StoredBag(
        "vbiopsy",
        features,
        FeatureSpace.model_validate_json(file.attrs["space"]).model_dump(),
        file["centers_px"][()] if "centers_px" in file else None,
        _ORIGINS.validate_json(file["origins"][()]) or (Origin(name=path.stem, n_tiles=len(features), region="tiles"),),
    )


def _space(
    path: Path, stored: StoredBag, stated: FeatureSpace | None, expected: FeatureSpace | None, owner: str = "the pack"
) -> FeatureSpace:
    if len(shape := stored.features.shape) != 2:
        raise InputError(f"{path} holds features of shape {list(shape)}; a bag is [tiles, features]")
    recorded = stored.recorded | {"feature_dim": shape[1]}
    if expected:  # First, since no statement could mend a known difference.
        _require_agreement(path, stored, expected, owner)
    unknown = [name for name in FeatureSpace.model_fields if name not in recorded or name in stored.unsettled]
    unknown = [name for name in unknown if name != "weights_digest"]
    if not unknown:
        return FeatureSpace(**recorded)
    if stated is None:
        raise InputError(
            f"{path} ({stored.tool}'s layout) does not fully record its feature space ({', '.join(unknown)}); "
            "write the space out in the setting histology.foreign_space, "
            f"or set that to `pack` if the file was made exactly as {owner} makes features"
        )
    _require_agreement(path, stored, stated, "the stated one")
    if expected:
        expected.require_same(stated, ours=owner, theirs=f"{path}, as histology.foreign_space states it,")
    return stated.model_copy(update={"weights_digest": None})


def _require_agreement(path: Path, stored: StoredBag, space: FeatureSpace, owner: str) -> None:
    found = stored.recorded | {"feature_dim": stored.features.shape[1]}
    if stored.nominal_tile_um and abs(stored.nominal_tile_um / space.tile_um - 1) > MAGNIFICATION_TOLERANCE:
        found["tile_um"] = stored.nominal_tile_um
    if stored.tool != "vbiopsy":
        if space.input_px == space.tile_px:  # Cropping and resizing then both do nothing.
            found.pop("fit", None)
        if space.extractor.startswith("timm:") and found.get("extractor") not in foreign.KNOWN_EXTRACTORS.values():
            found.pop("extractor", None)  # Tools have names of their own for timm's models.
    space.require_same(space.model_copy(update=found), ours=owner, theirs=str(path))
