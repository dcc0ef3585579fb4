"""What a stored segmenter says of its network."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from vbiopsy.core.settings import Document

Filters = Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=3, max_length=4)]


class NetworkManifest(Document):
    FORMAT = "vbiopsy segmenter"
    VERSION = 4

    voxel_mm: float = Field(default=2.0, ge=0.5, le=8)
    patch_voxels: int = Field(default=48, ge=16, le=256, multiple_of=16)
    filters: Filters = (32, 48, 64, 96)
    anatomy_filters: Filters | None = (16, 32, 48, 64)
    """None in a segmenter that marks tumors only."""
    in_context: bool = True
    """Whether the anatomy network marks landmarks, and the tumor network is shown those and the background."""
    close_filters: Filters | None = None
    """Of the U-Net that takes a close look, if there is one."""
    second_look: bool = False
    """Whether it has the small network that versions 2 and 3 could have instead of a close look."""

    @model_validator(mode="after")
    def _context_needs_anatomy(self) -> Self:
        if self.in_context and not self.anatomy_filters:
            raise ValueError("in_context needs anatomy_filters, since that network marks the landmarks")
        if self.close_filters and (self.second_look or not self.in_context):
            raise ValueError("close_filters needs in_context, and cannot be combined with second_look")
        return self

    @classmethod
    def migrate(cls, fields: dict[str, object], version: int) -> dict[str, object]:
        if version == 1:
            fields = {"patch_voxels": 64, "filters": (16, 32, 64, 96), "anatomy_filters": None} | fields
        return {"in_context": False} | fields if version < 3 else fields
