"""The options of the commands that prepare and make a study."""

from pathlib import Path
from typing import Annotated, Any

from vbiopsy.apps.study import cli
from vbiopsy.core.option import Option
from vbiopsy.core.settings import Settings
from vbiopsy.encoder.settings import ValidationSettings
from vbiopsy.inputs.options import CohortTable, files_in_cohort
from vbiopsy.radiomics.settings import Engine
from vbiopsy.runs.config import SECTIONS as ALL_SECTIONS
from vbiopsy.runs.options import Device, Manuscript, Options, Out, PackName, Seed, Tissue, Workers
from vbiopsy.runs.review_option import AcceptDoubtful

Segmenter = Annotated[Path | str, Option("S", sets="segmentation.segmenter")]
Extrapolate = Annotated[bool, Option(help="Give results even for patients who are far outside the training cohort.")]


class Exports(Settings):
    export_phases: bool = False
    """Also write each phase and the subtraction to DIR/phases as NIfTI, to correct masks in 3D Slicer or ITK-SNAP."""
    export_dicom_seg: bool = False
    """Also write each mask to DIR/dicom-seg as DICOM-SEG. These files hold the patients' identifiers."""


class DemoOptions(Options):
    """Run a study of simulated MRI and real TCGA tiles.

    The cohort is written to DIR/cohort, and its study with the pancancer pack to DIR/results. The MRI and the outcomes
    are simulated. The tiles are of real TCGA breast cancers, which the MRI is made to follow.
    """

    COMMAND = "demo"
    SECTIONS = ()

    out: Out
    accept_doubtful: AcceptDoubtful = True
    seed: Seed
    device: Device
    workers: Workers


class CohortOptions(Options):
    """Write a cohort table for a folder of patients."""

    COMMAND = "cohort"
    FUNCTION = "discover_cohort"
    SECTIONS = ()

    folder: Annotated[Path, Option("FOLDER", argument=True)]
    """A folder that holds one folder a patient, or that has MAMA-MIA's layout."""
    out: Annotated[Path | None, Option("FILE", default="FOLDER/cohort.csv")] = None
    """The CSV file to write, or a folder for cohort.csv. A file that exists is never replaced."""

    def present(self, result: Any) -> None:
        cli.show_cohort(result)


class CheckOptions(Options):
    """Say what would fail, and why, from headers alone."""

    COMMAND = "check"
    SECTIONS = ()

    cohort: CohortTable
    out: Annotated[Path | None, Option("DIR")] = None
    """Also write every finding to DIR/check.csv."""
    notes: bool = False
    """Also print what was found and chosen for each patient. The result and check.csv always have these notes."""
    pack: PackName
    """The name or folder of the pack that the run would use. By default, histoxgan-ctranspath or else pancancer."""
    model: Annotated[Path | None, Option("M")] = None
    """Check the cohort for a run that applies this saved model."""
    workers: Workers

    def present(self, result: Any) -> None:
        cli.show_findings(result, with_notes=self.notes)


class RunOptions(Options):
    """Go from DCE-MRI to mosaics of tiles, scores and a report.

    Rows with histology are cross-validated and fit DIR/model, which then predicts the other rows.
    Repeating the command redoes only what has changed.
    """

    COMMAND = "run"
    SECTIONS = tuple(name for name in ALL_SECTIONS if name != "scorers")

    cohort: CohortTable
    out: Out
    pack: PackName
    tissue: Tissue
    model: Annotated[Path | None, Option("M")] = None
    """Apply this saved model to every patient, instead of fitting one. It brings its own pack and MRI settings."""
    extrapolate: Extrapolate = False
    segmenter: Segmenter
    accept_doubtful: AcceptDoubtful = False
    exports: Exports
    manuscript: Manuscript
    seed: Seed
    device: Device
    workers: Workers


class SegmentOptions(Options):
    """Write a tumor mask for each patient.

    A mask that the cohort table gives is aligned and kept.
    """

    COMMAND = "segment"
    SECTIONS = ("mri", "segmentation", "executor")

    cohort: CohortTable
    out: Out
    segmenter: Segmenter
    accept_doubtful: AcceptDoubtful = False
    exports: Exports
    device: Device
    workers: Workers


class RadiomicsOptions(Options):
    """Extract radiomics, segmenting where there is no mask."""

    COMMAND = "radiomics"
    FUNCTION = "extract_radiomics"
    SECTIONS = (*SegmentOptions.SECTIONS, "radiomics")

    cohort: CohortTable
    out: Out
    engine: Annotated[Engine, Option(sets="radiomics.engine")]
    segmenter: Segmenter
    accept_doubtful: AcceptDoubtful = False
    exports: Exports
    device: Device
    workers: Workers


class CrossvalOptions(Options):
    """Test whether a table of radiomics predicts one of histology.

    Patients in both tables are cross-validated and fit DIR/model, which then predicts those with radiomics alone.
    Without --pack, the histology columns are themselves the scores that are tested.
    With --model nothing is fitted: the saved model predicts everyone, and is validated on those who are new to it.
    """

    COMMAND = "crossval"
    FITS_IN_MEMORY = True
    SECTIONS = ("encoder", "validation", "manuscript")

    radiomics: Annotated[Path, Option("TABLE", positional=True)]
    """The table of MRI features, with the patient's identifier in its first column."""
    histology: Annotated[Path | None, Option("TABLE", positional=True)] = None
    """The table of histology features, with the patient's identifier in its first column. Only --model does without."""
    out: Out
    model: Annotated[Path | None, Option("M")] = None
    """Apply and validate this saved model, instead of fitting one. It brings its own pack."""
    pack: Annotated[PackName, Option(default="the folder's earlier one, else none")]
    """Draw and score tiles with this pack. The histology must be in its feature space."""
    tissue: Tissue
    cohort: Annotated[Path | None, Option("TABLE", lists_files=files_in_cohort)] = None
    """A table that gives each patient's person, site, tumor size, stratum and measured values."""
    validation: Annotated[ValidationSettings, Option(sets="validation")]
    perturbed: Annotated[tuple[Path, ...], Option("TABLE")] = ()
    """A table of the same radiomics under a changed mask, from which encoder.min_stability finds the stable ones."""
    extrapolate: Extrapolate = False
    manuscript: Annotated[Manuscript, Option(without=("per",))]
    seed: Seed
    device: Device

    def present(self, result: Any) -> None:
        cli.show_crossval(result)
