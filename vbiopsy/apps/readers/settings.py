"""The options of a reader study."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from vbiopsy.core.settings import Settings


class SheetSettings(Settings):
    compare: bool = False
    """Show the like-named images of the subfolders side by side, instead of each image by itself."""
    reference: str | None = None
    """In a comparison, the subfolder whose image is shown openly."""
    question: str | None = None
    """The wording of the question about the class, or of which image to pick."""
    features: tuple[str, ...] = ()
    """Things to look for, each `name` or `name=level,level,...`."""
    items: int = Field(60, ge=2, le=2000)
    """Most items on the sheet."""
    per_group: PositiveInt = 1
    """Most images of one class from one patient. The tests hold only for 1."""
    px: int = Field(512, ge=32, le=2048)
    """Most pixels along an image's longer side."""

    @model_validator(mode="after")
    def _reference_is_compared(self) -> Self:
        if self.reference and not self.compare:
            raise ValueError("a reference belongs to a comparison; add --compare")
        return self
