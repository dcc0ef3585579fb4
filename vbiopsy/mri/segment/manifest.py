"""What a stored segmenter says of its network."""

from typing import Annotated

from pydantic import Field

from vbiopsy.core.settings import Document

Filters = Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=3, max_length=4)]


class NetworkManifest(Document):
    FORMAT = "vbiopsy segmenter"
    VERSION = 2

    voxel_mm: float = Field(default=2.0, ge=0.5, le=8)
    patch_voxels: int = Field(default=48, ge=16, le=256, multiple_of=16)
    filters: Filters = (32, 48, 64, 96)
    anatomy_filters: Filters | None = (16, 32, 48, 64)
    """None in a segmenter that marks tumors only."""
    second_look: bool = False

    @classmethod
    def migrate(cls, fields: dict[str, object], version: int) -> dict[str, object]:
        if version == 1:
            return {"patch_voxels": 64, "filters": (16, 32, 64, 96), "anatomy_filters": None} | fields
        return fields
