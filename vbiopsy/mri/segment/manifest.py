"""What a stored segmenter says of its network."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from vbiopsy.core.settings import Document

Filters = Annotated[tuple[Annotated[int, Field(ge=1, le=512)], ...], Field(min_length=3, max_length=4)]


class NetworkManifest(Document):
    FORMAT = "vbiopsy segmenter"
    VERSION = 3

    voxel_mm: float = Field(default=2.0, ge=0.5, le=8)
    patch_voxels: int = Field(default=48, ge=16, le=256, multiple_of=16)
    filters: Filters = (32, 48, 64, 96)
    anatomy_filters: Filters | None = (16, 32, 48, 64)
    """None in a segmenter that marks tumors only."""
    in_context: bool = True
    """Whether the anatomy network marks landmarks, and the tumor network is shown those and the background."""
    second_look: bool = False

    @model_validator(mode="after")
    def _context_needs_anatomy(self) -> Self:
        if self.in_context and not self.anatomy_filters:
            raise ValueError("in_context needs anatomy_filters, since that network marks the landmarks")
        return self

    @classmethod
    def migrate(cls, fields: dict[str, object], version: int) -> dict[str, object]:
        if version == 1:
            fields = {"patch_voxels": 64, "filters": (16, 32, 64, 96), "anatomy_filters": None} | fields
        return {"in_context": False} | fields if version < 3 else fields
