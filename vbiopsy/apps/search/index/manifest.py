"""What an index says about itself. Replacing this one file is what makes an addition count."""

from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, PositiveInt, model_validator

from vbiopsy.core.errors import InputError
from vbiopsy.core.places import place_of
from vbiopsy.core.settings import Document, Settings
from vbiopsy.core.space import FeatureSpace

MANIFEST_FILE = "index.json"
MAX_INDEX_VALUES = 2**32

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class SegmentFiles(Settings):
    """A run of rows. Each file is named by the SHA-256 of its content."""

    n_tiles: PositiveInt
    vectors: Digest
    pictures: Digest


class Sources(Settings):
    """The slides and images that gave the rows, in their order, as columns."""

    name: list[str] = Field(default_factory=list)
    slide: list[str] = Field(default_factory=list)
    patient: list[str] = Field(default_factory=list)
    n_tiles: list[PositiveInt] = Field(default_factory=list)
    synthetic: list[bool] = Field(default_factory=list)
    content: list[str] = Field(default_factory=list)
    """Identifies the file that was read, under whatever name it comes again."""


class Manifest(Document):
    FORMAT: ClassVar[str] = "vbiopsy search index"

    space: FeatureSpace
    extractor_weights: str | None = None
    """A local file of the extractor's weights; used where it exists."""
    segments: tuple[SegmentFiles, ...] = ()
    sources: Sources = Sources()
    labels: dict[str, list[str]] = Field(default_factory=dict)
    """A value for each source; empty where it is missing."""

    @property
    def n_tiles(self) -> int:
        return sum(segment.n_tiles for segment in self.segments)

    @property
    def local_weights(self) -> Path | None:
        path = Path(place_of(self.extractor_weights or ""))
        return path if path.is_file() else None

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        columns = *(column for _, column in self.sources), *self.labels.values()
        if len(set(map(len, columns))) > 1 or sum(self.sources.n_tiles) != self.n_tiles:
            raise ValueError("its sources, labels and segments differ in length")
        return self


def is_index(folder: Path) -> bool:
    return (folder / MANIFEST_FILE).is_file()


def read_manifest(folder: Path) -> Manifest:
    if not is_index(folder):
        raise InputError(f"{folder} is not a search index (it has no {MANIFEST_FILE}); see `vbiopsy search add`")
    manifest = Manifest.read(folder / MANIFEST_FILE)
    require_within_limit(manifest.n_tiles, manifest.space)
    return manifest


def require_within_limit(n_tiles: int, space: FeatureSpace) -> None:
    if n_tiles * space.feature_dim > MAX_INDEX_VALUES:
        raise InputError(
            f"{n_tiles:,} tiles of {space.feature_dim} features are over an index's limit of {MAX_INDEX_VALUES:,} "
            "values; keep fewer tiles of each slide (--max-tiles), or make several indexes"
        )
