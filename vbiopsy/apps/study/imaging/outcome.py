"""What the imaging stage came to, for the later stages and the report."""

import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.study.imaging.exports import Exported
from vbiopsy.apps.study.imaging.job import KINETICS_FILE, NAMES_FILE, PREVIEW_FILE, VALUES_FILE
from vbiopsy.apps.study.imaging.kinetic_words import kinetic_warnings
from vbiopsy.mri.kinetic_phases import KineticPhases
from vbiopsy.mri.preview import MaskPreview
from vbiopsy.report.masks import masks_section
from vbiopsy.report.page import Section
from vbiopsy.runs.mask_records import Origin
from vbiopsy.runs.resume import Entry
from vbiopsy.runs.review_words import how_to_review, review_sentences
from vbiopsy.runs.standing import Standing
from vbiopsy.runs.status import Status


@dataclass(frozen=True)
class Imaging:
    masks: dict[str, Entry]
    radiomics: dict[str, Entry]
    """Only of those who may be fitted on and scored. The others' are kept, for when they are accepted."""
    failed: dict[str, Status]
    exported: Exported
    origins: dict[str, Origin]
    standings: dict[str, Standing]
    """Of those who have a mask and did not fail."""
    strangers: tuple[str, ...]
    """Those whom review.csv names, and the cohort table does not."""

    @property
    def left_out(self) -> dict[str, Status]:
        """Those who failed, need review or were rejected."""
        withheld = {name: each.left_out(name) for name, each in self.standings.items() if not each.is_used}
        return self.failed | withheld

    @cached_property
    def kinetic_phases(self) -> dict[str, KineticPhases]:
        files = {patient: entry.path / KINETICS_FILE for patient, entry in self.radiomics.items()}
        return {
            name: KineticPhases.model_validate_json(file.read_bytes()) for name, file in files.items() if file.exists()
        }

    def review_sentences(self, folder: Path | None = None) -> list[str]:
        return review_sentences(self.standings, self.strangers, how_to_review(folder))

    def warnings(self, folder: Path | None = None) -> list[str]:
        """What the user must read, in paragraphs. For the terminal, `folder` is named in the next step."""
        paragraphs = kinetic_warnings(self.kinetic_phases.values()), self.review_sentences(folder)
        return [" ".join(sentences) for sentences in paragraphs if sentences]

    def masks_sections(self, previews: Mapping[str, MaskPreview]) -> list[Section]:
        labels = {name: standing.label for name, standing in self.standings.items()}
        waiting = {name for name, standing in self.standings.items() if standing.state == "needs-review"}
        return [masks_section(previews, labels, waiting)] if previews else []

    def remarks(self, patient: str) -> tuple[str, ...]:
        return self.standings[patient].remarks if patient in self.standings else ()

    @property
    def preview_files(self) -> dict[str, Path]:
        return {patient: entry.path / PREVIEW_FILE for patient, entry in self.masks.items()}

    def previews(self) -> dict[str, MaskPreview]:
        """Their notes include those on the kinetics and the exports."""
        previews = {}
        for patient, path in self.preview_files.items():
            preview = MaskPreview.read(path)
            kinetics = [self.kinetic_phases[patient].note] if patient in self.kinetic_phases else []
            notes = (*preview.notes, *kinetics, *self.exported.notes.get(patient, ()))
            previews[patient] = preview.model_copy(update={"notes": notes})
        return previews

    def tables(self, patients: Sequence[str], *, perturbed: bool = False) -> list[pd.DataFrame]:
        """These patients' radiomics: one table for the mask itself or, if `perturbed`, one for each change of it."""
        folders = [self.radiomics[patient].path for patient in patients]
        names = gzip.decompress((folders[0] / NAMES_FILE).read_bytes()).decode().splitlines()
        outlines = slice(1, None) if perturbed else slice(1)
        values = np.stack([np.load(folder / VALUES_FILE)[outlines] for folder in folders], axis=1)
        return [pd.DataFrame(table, pd.Index(patients, name="patient"), names) for table in values]
