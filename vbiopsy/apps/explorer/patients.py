"""A results folder, patient by patient."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from vbiopsy.apps.explorer.confined import inside
from vbiopsy.apps.explorer.pictures import Shown, preview_pictures
from vbiopsy.apps.explorer.scores import Score, Scores
from vbiopsy.core.errors import InputError, naming
from vbiopsy.core.files import file_stems
from vbiopsy.core.tables import find_column, read_keyed
from vbiopsy.encoder.biopsies import FINAL
from vbiopsy.encoder.settings import FAILED_NOTE, TRAINED_NOTE
from vbiopsy.histology.tiles import is_synthetic
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.report.masks import mask_card
from vbiopsy.runs.folder import writer_of
from vbiopsy.runs.latest import LatestRun
from vbiopsy.runs.mask_records import holds_masks
from vbiopsy.runs.resume import file_stamps
from vbiopsy.runs.status import Status

_FURTHER_TILES = {"compatible": "Alternative", "within-tumor": "Variation"}
_MOST_OF_EACH = 2
_ABOUT_VIRTUAL = "The virtual biopsy is drawn from features predicted from the MRI. It is no picture of this patient."
_ABOUT_FURTHER = (
    "Alternatives are appearances that the MRI does not rule out; variations differ as one tumor's tiles do."
)


@dataclass
class PatientRecord:
    name: str
    status: str
    warnings: list[str] = field(default_factory=list)
    notes: str = ""
    source: str = ""
    own_tile: Shown | None = None
    virtual: Shown | None = None
    mosaic: Shown | None = None
    further_tiles: list[Shown] = field(default_factory=list)
    about_tiles: str = ""
    scores: list[Score] = field(default_factory=list)
    about_scores: str = ""
    mri: list[Shown] = field(default_factory=list)
    mask_doubts: str = ""
    about_mri: str = ""


def holds_patients(folder: Path) -> bool:
    """Other commands' status.csv lists slides or tiles. A folder copied without its ledger is known by its files."""
    if not inside(folder, "status.csv").exists():
        return False
    writer = writer_of(folder / "status.csv")
    if writer is None:
        return any((folder / name).exists() for name in ("folds.csv", "masks"))
    return writer in ("run", "crossval", "segment", "radiomics")


def read_statuses(folder: Path) -> dict[str, Status]:
    rows = _columns(inside(folder, "status.csv"), "status", "stage", "message")
    return {name: Status(name, *row) for name, *row in rows.itertuples()}


class PatientBook:
    """The tables are read once, and a patient's pictures when they are asked for."""

    def __init__(self, folder: Path, latest: LatestRun, scores: Scores, coverage: float | None) -> None:
        self._folder = folder
        self._latest = latest
        self._scores = scores
        self._coverage = "" if coverage is None else f"{coverage:.0%} "
        self._stamps = self._stamp()
        self.statuses = read_statuses(folder)
        folds = inside(folder, "folds.csv")
        self._folds = _columns(folds, "fold")["fold"].to_dict() if folds.exists() else {}
        self._stems = file_stems(self.statuses)

    @property
    def notices(self) -> list[str]:
        notices = []
        if not (self._folder / "report.html").exists():
            notices.append("There is no report.html, so the command did not finish; files may be an earlier run's.")
        if (self._folder / "masks").exists() and not (self._latest.mask_previews or holds_masks(self._folder)):
            notices.append("The folder records no MRI previews or real tiles; repeat its command to see them here.")
        elif (self._folder / "masks").exists() and not holds_masks(self._folder):
            notices.append("The folder is older than the review of masks; repeat its command to review them here.")
        return notices

    def has_results(self, name: str) -> bool:
        """A study that stopped fails everyone, and leaves an earlier one's files."""
        return name in self._folds and name in self.statuses and self.statuses[name].status in ("ok", "out-of-range")

    def virtual_path(self, name: str) -> Path:
        return inside(self._folder, f"tiles/{self._stems[name]}.png")

    def record(self, name: str) -> PatientRecord:
        if self._stamp() != self._stamps:
            raise InputError(f"{self._folder} has changed since it was opened; start `vbiopsy explore` again")
        if name not in self.statuses:
            raise InputError(f"status.csv has no patient {name!r}; choose one from the list")
        status = self.statuses[name]
        record = PatientRecord(name, status.status)
        if status.status == "ok":
            record.notes = status.message
        elif status.status == "failed":
            record.warnings.append(f"Failed at the {status.stage} stage: {status.message}.")
        elif status.status == "needs-review":
            record.warnings.append(f"Withheld until the mask is reviewed: {status.message}.")
        else:
            outcome = "An extrapolation" if self.has_results(name) else "No tile or score"
            record.warnings.append(f"{outcome}: {status.message}.")
        parts = [self._add_mri, self._add_own_tile]
        if self.has_results(name):
            parts += [self._add_scores, self._add_virtual]
        for add in parts:
            try:
                add(record)
            except InputError as error:  # a lost or damaged picture costs only itself
                record.warnings.append(f"{error}.")
        return record

    def _add_mri(self, record: PatientRecord) -> None:
        stored = self._latest.mask_previews.get(record.name)
        if stored:
            preview = MaskPreview.read(inside(self._folder, stored))
            card = mask_card(record.name, preview)
            record.mri = preview_pictures(record.name, preview)
            record.mask_doubts = card.warning
            record.about_mri = card.lines[0]

    def _add_own_tile(self, record: PatientRecord) -> None:
        stored = self._latest.own_tiles.get(record.name)
        if stored:
            path = inside(self._folder, stored)
            record.own_tile = Shown.stored(path, "Own tile (simulated)" if is_synthetic(path) else "Real tile")

    def _add_scores(self, record: PatientRecord) -> None:
        fold = self._folds[record.name]
        if TRAINED_NOTE in record.notes:
            record.warnings.append(f"{TRAINED_NOTE.capitalize()}.")
        record.source = "Predicted by the final model" if fold == FINAL else f"Held out in fold {fold}"
        record.scores = self._scores.of_patient(record.name)
        sentences = [f"Predicted from the MRI, with {self._coverage}conformal intervals."]
        if any(pd.notna(score.own) for score in record.scores):
            sentences.append("Own is the same score for the patient's histology.")
        if any(score.failed for score in record.scores):
            sentences.append(FAILED_NOTE)
        record.about_scores = " ".join(sentences)

    def _add_virtual(self, record: PatientRecord) -> None:
        if not (self._folder / "tiles").exists():  # a study without a pack
            return
        record.virtual = Shown.stored(self.virtual_path(record.name), "Virtual biopsy")
        record.about_tiles = about = _ABOUT_VIRTUAL
        mosaic = inside(self._folder, f"mosaics/{self._stems[record.name]}.png")
        if mosaic.exists():
            record.mosaic = Shown.stored(mosaic, "Virtual biopsy: the mosaic")
            record.virtual = replace(record.virtual, label="A typical tile of it")
            record.about_tiles = about = f"{_ABOUT_VIRTUAL} Its scores are read from the whole mosaic."
        for subfolder, label in _FURTHER_TILES.items():
            for number in range(1, _MOST_OF_EACH + 1):
                path = inside(self._folder, f"tiles/{subfolder}/{self._stems[record.name]}-{number}.png")
                if path.exists():
                    record.further_tiles.append(Shown.stored(path, label))
                    record.about_tiles = f"{about} {_ABOUT_FURTHER}"

    def _stamp(self) -> str:
        return file_stamps(self._folder / name for name in ("report.html", "status.csv", "features.csv"))


def _columns(path: Path, *names: str) -> pd.DataFrame:
    table = read_keyed(path, names)
    with naming(path):
        return pd.DataFrame({name: table[find_column(table, name)] for name in names}).fillna("")
