"""What goes into a study, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import JsonValue

from vbiopsy.report.manuscript.files import PAPER_OUTPUTS
from vbiopsy.runs.results import Result

if TYPE_CHECKING:
    from vbiopsy.apps.study.interactive.model import SavedModel
    from vbiopsy.apps.study.report.account import Account

STUDY_OUTPUTS = (
    "features.csv", "scores.csv", "intervals.csv", "folds.csv", "score_status.csv", "real_scores.csv", "agreement.csv",
    "agreement_adjusted.csv", "agreement_routes.csv", "agreement_measured.csv", "summary.json", "tiles", "model",
    "fold_encoders", "mosaics", "scores_without_generator.csv", "score_meanings.csv", *PAPER_OUTPUTS,
)  # fmt: skip
SCANNER_COLUMNS = ("scanner", "manufacturer")
TILES_SAMPLED = 32
"""How many of a patient's tile vectors a study has use for."""


@dataclass(frozen=True)
class StudyInputs:
    """Every table is indexed by patient."""

    radiomics: pd.DataFrame
    histology: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Mean feature vectors of the paired patients."""
    cohort: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Text. The validation settings name its columns of sites, sizes, strata and measured values."""
    perturbed: Sequence[pd.DataFrame] = ()
    """The paired patients' radiomics under each small change of the mask."""
    tile_samples: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For paired patients, a random sample [tiles, d] of their tile vectors."""
    extraction: Mapping[str, JsonValue] = field(default_factory=dict)
    """The settings that made the radiomics. The model stores them for new patients."""
    simulated: bool = False
    """Whether any of the patients are simulated."""
    persons: Sequence[pd.Series] = ()
    """Columns that say whose each row is, beside any in `cohort`."""
    scanners: Mapping[str, str] = field(default_factory=dict)
    """By patient, as the images' headers say. A column of `cohort` overrides them."""


@dataclass(frozen=True)
class PatientTiles:
    virtual: Path
    compatible: tuple[Path, ...]
    """Other mean appearances that the MRI does not rule out."""
    within_tumor: tuple[Path, ...]
    """How single tiles of one tumor vary around the virtual one."""
    mosaic: Path | None = None
    """All the tiles that the scores were read from, if there are several."""

    def moved(self, move: Callable[[Path], Path]) -> "PatientTiles":
        compatible, within_tumor = (tuple(map(move, paths)) for paths in (self.compatible, self.within_tumor))
        return PatientTiles(move(self.virtual), compatible, within_tumor, self.mosaic and move(self.mosaic))


@dataclass(frozen=True)
class StudyResult:
    """Tables are indexed by patient, and leave out patients whose results are withheld."""

    features: pd.DataFrame
    scores: pd.DataFrame
    score_low: pd.DataFrame
    score_high: pd.DataFrame
    folds: pd.Series
    """`1`, `2`, ... for the fold whose model predicted the patient, or `final`."""
    failed_scores: frozenset[str]
    """Scores that showed no significant agreement in cross-validation."""
    out_of_range: Mapping[str, str]
    """Why each flagged patient is outside the training cohort. Withheld, unless the study extrapolates."""
    seen_in_training: frozenset[str]
    """Patients to whom a saved model was applied although it had trained on them."""
    tiles: Mapping[str, PatientTiles]
    n_paired: int
    n_significant: int
    agreement: pd.DataFrame
    """As in agreement.csv, indexed by target; empty without a validation."""
    account: "Account"
    """What the report is made from."""
    headline: str


@dataclass(frozen=True, eq=False)
class Summarized(Result):
    """What `run` and `crossval` both return. The tables are read when they are asked for."""

    @property
    def summary(self) -> dict[str, Any]:
        return self.read_json("summary.json")

    @property
    def scores(self) -> pd.DataFrame:
        return self.files.table("scores")

    @property
    def features(self) -> pd.DataFrame:
        return self.files.table("features")

    @property
    def model(self) -> "SavedModel":
        """The model that the study fitted."""
        from vbiopsy.apps.study.interactive.model import SavedModel

        return SavedModel.of_results(self.files)
