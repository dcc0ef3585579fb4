"""`vbiopsy train detector`: a tumor detector from slides that are only labelled as tumor or normal."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.options import TrainDetectorOptions
from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.inputs.file_table import USUAL_TARGET, FileTable, describe_files
from vbiopsy.inputs.labels import has_column
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.inputs.vectors import Copies
from vbiopsy.report.accuracy import accuracy_columns, estimate_in, readable
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Section, Table, Text
from vbiopsy.report.words import with_interval
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, status_table
from vbiopsy.scoring.detector import DETECTOR_FOLDER, fit_detector, save_detector
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.settings import TUMOR_THRESHOLD
from vbiopsy.scoring.targets import Target
from vbiopsy.stats.classification import accuracy_of_calls, auroc

MIN_PATIENTS_PER_CLASS = 3
TUMOR_WORDS = frozenset(
    {"tumor", "tumour", "primary tumor", "cancer", "carcinoma", "malignant", "positive", "yes", "true", "1"}
)


@dataclass(frozen=True, eq=False)
class DetectorResult(Result):
    performance: pd.DataFrame
    """By slide, each scored by the member that never saw its patient."""
    sections: tuple[Section, ...]


@command
def train_detector(options: TrainDetectorOptions) -> DetectorResult:
    options, pack = with_pack(options)
    specimens = Specimens(options.slides, pack, options.config.histology, out=options.out, mpp=options.mpp)
    if not specimens.pooled:
        raise InputError(f"{options.slides} holds no slides or bags; a detector learns from whole slides")
    files = describe_files(specimens.found, options.labels, options.group, [options.target] if options.target else [])
    labelled = _has_tumor(files, options.target or USUAL_TARGET, options.positive)

    with Results(options, DETECTOR_FOLDER, "scores.csv", "performance.csv") as folder:
        random = np.random.default_rng(options.seed)
        bags = {}
        copies = Copies()
        for one in (one for one in specimens if one.name in labelled.index):
            objection = copies.objection(files.groups[one.name], one.features)
            if objection:
                specimens.statuses[-1] = Status(one.name, "failed", "table", objection)
            else:
                bags[one.name] = one.features[random.permutation(len(one.features))[: options.scorers.max_tiles]]
        has_tumor = labelled[list(bags)].to_numpy(bool)
        patients = files.groups[list(bags)].to_numpy(str)
        _require_both(has_tumor, patients)
        classes = Labels((Target(name="tumor", classes=("no", "yes")),), has_tumor[:, None].astype(float))
        dealt = assign_folds(classes, patients, options.scorers.folds, options.seed) + 1
        detector, unseen = fit_detector(
            list(bags.values()), has_tumor, patients, dealt, pack.space, options.scorers, options.seed, pack.device
        )
        save_detector(folder.claim(DETECTOR_FOLDER), detector)

        calls = accuracy_of_calls(unseen > TUMOR_THRESHOLD, has_tumor, patients)
        performance = pd.DataFrame([accuracy_columns(auroc(unseen, has_tumor, patients, dealt), calls)])
        folder.write_table("performance.csv", performance)
        columns = {"slide": list(bags), "patient": patients, "fold": dealt, "has_tumor": has_tumor, "tumor": unseen}
        folder.write_table("scores.csv", pd.DataFrame(columns))
        split = files.group_by or "file, since nothing says which slides share a patient (--group does)"
        about = (
            f"{options.scorers.folds} attention-MIL networks each left out one fold, by {split}. The detector is "
            "their mean. These figures are about whole slides and do not tell whether the regions are right: look at "
            "the maps that `vbiopsy detect` draws."
        )
        caption = f"Each slide is scored by the member that never saw it, and called above {TUMOR_THRESHOLD:g}."
        sections = (
            Section("Held-out slides", [Text(about), Table(readable(performance), caption)]),
            input_section(pack, status_table(specimens.statuses), [*files.notes, *specimens.notes]),
        )
        folder.finish("Tumor detector", sections, pack_notices(pack.manifest), specimens.statuses)
    found = with_interval(estimate_in(performance.iloc[0], "auroc"))
    headline = f"Trained on {has_tumor.sum()} tumor and {(~has_tumor).sum()} normal slides. Held-out AUROC {found}."
    return DetectorResult(folder.path, headline, specimens.failures, performance, sections)


def _has_tumor(files: FileTable, target: str, positive: str | None) -> pd.Series:
    cells = files.rows[find_column(files.rows, target)].dropna() if has_column(files.rows, target) else pd.Series()
    if cells.empty:
        raise InputError(
            "the slides have no labels; sort them into the folders tumor and normal, or give --labels and --target"
        )
    words = cells.str.casefold()
    has_tumor = words.isin([positive.casefold()] if positive else TUMOR_WORDS)
    # A third word may be a kind of tumor, and must not be taught as normal.
    if not has_tumor.any() or words[~has_tumor].nunique() != 1:
        raise InputError(
            f"column '{cells.name}' holds {some_of(cells.unique(), 8)}; it needs one value for slides without tumor, "
            "and one for those with it, which --positive names"
        )
    return has_tumor


def _require_both(has_tumor: np.ndarray, patients: np.ndarray) -> None:
    with_tumor, without = (len(set(patients[side])) for side in (has_tumor, ~has_tumor))
    if min(with_tumor, without) < MIN_PATIENTS_PER_CLASS:
        raise InputError(
            f"{with_tumor} patients have a tumor slide and {without} a normal one; "
            f"a detector needs {MIN_PATIENTS_PER_CLASS} of each, and does well only with many more"
        )
