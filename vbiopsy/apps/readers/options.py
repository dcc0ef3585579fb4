"""The options of a reader study."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from vbiopsy.core.option import Option
from vbiopsy.runs.options import Options, Out, Seed

Features = Annotated[tuple[str, ...], Option("NAME", flags=("--feature",))]
Target = Annotated[str | None, Option("COLUMN", "The column of the true classes.", default="label")]


class ReaderSheetOptions(Options):
    """Make a blinded, shuffled sheet for readers.

    Send them DIR/for-readers, and keep DIR/key.
    """

    COMMAND = "explain reader-sheet"
    SECTIONS = ()

    images: Annotated[Path, Option("IMAGES", argument=True)]
    """A folder of images, with a subfolder for each class."""
    out: Out
    labels: Annotated[Path | None, Option("TABLE", table="of files")] = None
    """A table that gives the classes, instead of subfolders."""
    target: Target = None
    group: Annotated[str | None, Option("COLUMN")] = None
    """The column of patients, cases or slides."""
    compare: bool = False
    """Show the like-named images of the subfolders side by side, instead of each image by itself."""
    reference: Annotated[str | None, Option("NAME")] = None
    """In a comparison, the subfolder whose image is shown openly."""
    question: str | None = None
    """The wording of the question about the class, or of which image to pick."""
    features: Features = ()
    """A thing to look for: 'necrosis' is absent or present, and 'tubules=1,2,3' has those levels, the first being the
    baseline. The class is then asked only with --question. A comparison asks which image shows most of it."""
    items: int = Field(60, ge=2, le=2000)
    """The most items on the sheet. They are drawn at random, with the classes as equal in number as they can be."""
    per_group: PositiveInt = 1
    """The most images of one class from one patient. More than 1 adds nothing to the tests of counts."""
    px: int = Field(512, ge=32, le=2048)
    """The most pixels along an image's longer side."""
    seed: Seed

    @model_validator(mode="after")
    def _fits_the_design(self) -> Self:
        if self.reference and not self.compare:
            raise ValueError("a reference belongs to a comparison; add --compare")
        if self.compare and (self.labels or self.target or self.group):
            raise ValueError("a comparison takes its sources from subfolders; leave out --labels, --target and --group")
        return self


class ReaderResultsOptions(Options):
    """Unblind the readers' answers and test them.

    It gives AUROCs, features by class, odds ratios and preferences.
    """

    COMMAND = "explain reader-results"
    FITS_IN_MEMORY = True
    SECTIONS = ()

    answers: Annotated[tuple[Path, ...], Option("ANSWERS", argument=True, table="of values")]
    """The readers' files, or folders of them."""
    key: Annotated[Path, Option(table="of values")]
    """The folder of the sheet, or your own table of the cases."""
    out: Out
    after: Annotated[tuple[Path, ...], Option(table="of values")] = ()
    """A file or folder of second readings, such as those after teaching."""
    target: Target = None
    positive: Annotated[str | None, Option("CLASS", default="the plainly high or positive one")] = None
    """The class to be detected."""
    features: Features = ()
    """With your own table as the key, a thing that was looked for, as 'necrosis' or 'tubules=1,2,3'."""
    test: Literal["auto", "fisher", "chi-square"] = "auto"
    """The test for tables of counts."""
    seed: Seed
