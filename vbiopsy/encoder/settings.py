"""Settings for the encoder and its validation."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings

Scaling = Literal["rank", "standard", "none"]

FAILED_NOTE = "† failed cross-validation: the virtual score did not agree significantly with real histology."
SIMULATED_MODEL = "The model was trained on simulated patients, so its tiles and scores say nothing about real ones."
TRAINED_NOTE = "this patient trained the model, so the results look better than they are"


class EncoderSettings(Settings):
    recipe: Literal["tuned", "paper"] = "tuned"
    """`tuned` starts at ridge and chooses its settings inside the fold; `paper` is the published recipe."""
    input_scaling: Literal["auto", "rank", "standard"] = "auto"
    """Radiomics become uniform ranks, or z-scores clipped at 5; `auto`: ranks, unless z-scores clearly do better."""
    target_scaling: Literal["auto", "rank", "standard", "none"] = "auto"
    """The scale on which histology is fitted and errors measured. `auto`: ranks if its columns differ in unit."""
    combat: bool = False
    """Remove site effects from the radiomics with ComBat, fitted in the fold."""
    min_stability: float | None = Field(None, gt=0, lt=1)
    """Keep only features whose ICC under small changes of the mask reaches this, such as 0.8. Empty keeps all."""
    generator_weight: NonNegativeFloat = 1.0
    """Weight of the second loss term, which passes through the generator and the extractor."""
    generator_epochs: NonNegativeInt = 2
    """For the tuned recipe: how often each training patient passes through the generator and back."""
    generator_trial: bool = True
    """Try those passes on a few patients first, and skip them unless that clearly helps. Off, every fit makes them."""
    mosaic_tiles: Literal[1, 4, 9, 16, 25, 36, 49, 64] | None = None
    """Tiles in each patient's mosaic, from which the scores are read. Empty: 16, or 1 for the paper's recipe."""

    @property
    def tiles_drawn(self) -> int:
        return self.mosaic_tiles or (1 if self.recipe == "paper" else 16)


class ValidationSettings(Settings):
    design: Literal["folds", "leave-one-site-out"] = "folds"
    """Patients are split into random folds, or each site is a fold of its own."""
    folds: int = Field(5, ge=2)
    """The number of random folds."""
    repeats: PositiveInt = 1
    """Repeat with new random folds. Errors and agreement average the repeats; tiles and scores come from the first."""
    stratify: Annotated[str | None, Option("COLUMN")] = None
    """A column of the cohort table whose values are spread evenly over the folds."""
    site_column: Annotated[str | None, Option("COLUMN", flags=("--site",))] = None
    """The cohort table's column of scanners or hospitals. Empty: `site`, if there is one."""
    size_column: Annotated[str | None, Option("COLUMN", flags=("--size",))] = None
    """Tumor size: a column of the radiomics or of the cohort table. Empty: the tumor's volume in the radiomics."""
    measured: Annotated[tuple[str, ...], Option("SCORE=COLUMN")] = ()
    """Columns of measured values in the cohort table: `name`, for the score of that name, or `score=column`."""
    fdr: float = Field(0.05, gt=0, lt=1)
    """The false discovery rate over the scores (Benjamini-Hochberg)."""
    coverage: float = Field(0.9, gt=0, lt=1)
    """The share of patients whose real score a conformal interval should hold."""
    extra_tiles: NonNegativeInt = 2
    """Draw this many more tiles a patient to show what the MRI allows, and as many to show how a tumor varies."""
