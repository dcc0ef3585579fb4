"""Finding a pack and reading what it says about itself. Nothing here imports torch."""

import os
from pathlib import Path
from typing import ClassVar, Literal

from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.files import ASSETS
from vbiopsy.core.settings import Document, Settings
from vbiopsy.core.space import FeatureSpace
from vbiopsy.packs.published import PUBLISHED
from vbiopsy.scoring.targets import read_index

DEFAULT_PACK = "histoxgan-ctranspath"
MANIFEST_FILE = "pack.json"
CARD_FILE = "README.md"
GENERATOR_FOLDER = "generator"
SCORERS_FOLDER = "scorers"
# Answering every vector with the mean one gives about 0.7.
ROUND_TRIP_LIMIT = 0.6

Fit = Literal["crop", "resize"]


class RoundTrip(Settings):
    """Mean |z - E(G(z))| over the mean distance between unrelated z, for each way to fit a tile to the extractor."""

    crop: float | None
    """Empty where tiles are too small to crop."""
    resize: float

    @property
    def passing_fit(self) -> Fit | None:
        """The fit with the lower error, provided that it beats ignoring z."""
        if self.crop is not None and self.crop <= self.resize:
            return "crop" if self.crop < ROUND_TRIP_LIMIT else None
        return "resize" if self.resize < ROUND_TRIP_LIMIT else None

    def __str__(self) -> str:
        errors = ", ".join(f"{fit} {error:.2f}" for fit, error in self if error is not None)
        verdict = f"passed with {self.passing_fit}" if self.passing_fit else "FAILED"
        return f"{verdict} (error {errors}; unrelated tiles give 1, and a pass needs under {ROUND_TRIP_LIMIT})"


class Manifest(Document):
    FORMAT: ClassVar[str] = "vbiopsy pack"

    name: str
    space: FeatureSpace
    description: str = ""
    licence: str = ""
    demonstration: bool = False
    """Whether reports must say that the pack is only for trying vbiopsy out."""
    extractor_weights: str | None = None
    """A local file of the extractor's weights, absolute or relative to the pack; used where it exists."""
    round_trip: RoundTrip | None = None
    """The check made on import, where the extractor was at hand."""

    def local_weights(self, folder: Path) -> Path | None:
        recorded = folder / (self.extractor_weights or "")
        return recorded if recorded.is_file() else None


def home() -> Path:
    """Where pulled packs and their downloads are kept."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.environ.get("VBIOPSY_HOME") or Path(cache, "vbiopsy")).expanduser()


def installed_folder(name: str) -> Path:
    return home() / "packs" / name


def named_packs() -> dict[str, Path]:
    """The folder of each pack that has a name: pulled ones, then bundled ones, which win."""
    manifests = [*sorted(home().glob(f"packs/*/{MANIFEST_FILE}")), *sorted(ASSETS.glob(f"*/{MANIFEST_FILE}"))]
    return {path.parent.name: path.parent for path in manifests if not path.parent.name.startswith(".")}


def find_pack(pack: str | Path | None = None) -> Path:
    """The folder of a pack. Text is first taken as a name, so a folder called like a pack is written `./name`."""
    pack = DEFAULT_PACK if pack is None else pack
    named = named_packs()
    if isinstance(pack, str) and pack in named:
        return named[pack].resolve()
    folder = Path(pack).expanduser()
    if (folder / MANIFEST_FILE).is_file():
        return folder.resolve()
    if str(pack) in named:
        return named[str(pack)].resolve()
    if str(pack) in PUBLISHED:
        raise InputError(
            f"the pack {pack} is not installed; download it once with `vbiopsy models pull {pack}`, "
            "or try vbiopsy out with the small demonstration pack: `--pack starter`"
        )
    raise InputError(
        f"{pack} is neither a pack's name ({some_of(sorted({*named, *PUBLISHED}), 10)}) nor a folder "
        f"with a {MANIFEST_FILE}; see `vbiopsy models list`"
    )


def is_bundled(folder: Path) -> bool:
    return folder.resolve().is_relative_to(ASSETS.resolve())


def read_manifest(pack: str | Path | None = None) -> Manifest:
    return Manifest.read(find_pack(pack) / MANIFEST_FILE)


def score_meanings(pack: str | Path | None = None) -> dict[str, str]:
    """What each of a pack's scores stands for, by name, in the order of its columns."""
    return read_index(find_pack(pack) / SCORERS_FOLDER).meanings
