"""`vbiopsy train detector`: a tumor detector from slides that are only labelled as tumor or normal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.classifiers.balance import assign_folds
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column
from vbiopsy.inputs.file_table import USUAL_TARGET, FileTable, describe_files
from vbiopsy.inputs.labels import has_column
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.inputs.vectors import Copies
from vbiopsy.report.accuracy import accuracy_columns, estimate_in, readable, with_interval
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import Section, Table, Text, render_page
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import Status, status_table, write_status
from vbiopsy.scoring.detector import DETECTOR_FOLDER, THRESHOLD, fit_detector, save_detector
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.targets import Target
from vbiopsy.stats.classification import accuracy_of_calls, auroc

MIN_PATIENTS_PER_CLASS = 3
TUMOR_WORDS = frozenset(
    {"tumor", "tumour", "primary tumor", "cancer", "carcinoma", "malignant", "positive", "yes", "true", "1"}
)


@dataclass(frozen=True)
class DetectorResult:
    folder: Path
    performance: pd.DataFrame
    """By slide, each scored by the member that never saw its patient."""
    sections: tuple[Section, ...]
    headline: str
    failures: tuple[str, ...]


@command
def train_detector(
    slides: Path | str,
    *,
    out: Path | str,
    labels: Path | str | None = None,
    target: str | None = None,
    group: str | None = None,
    positive: str | None = None,
    folds: int | None = None,
    mpp: float | None = None,
    pack: Path | str | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
) -> DetectorResult:
    """Train on whole slides or their bags. The network's settings are those of `scorers`; each fold gives a member."""
    config = resolve_config(config, pack=pack, seed=seed, device=device, scorers={"folds": folds})
    config, opened = open_pack(config, out)
    specimens = Specimens(slides, opened, config.histology, out=out, mpp=mpp)
    if not specimens.pooled:
        raise InputError(f"{slides} holds no slides or bags; a detector learns from whole slides")
    files = describe_files(specimens.found, labels, group, [target] if target else [])
    labelled = _has_tumor(files, target or USUAL_TARGET, positive)

    with ResultsFolder(out, "train detector") as folder:
        for name in (DETECTOR_FOLDER, "scores.csv", "performance.csv", "status.csv", "config.yaml"):
            folder.check(name)
        random = np.random.default_rng(config.seed)
        bags, copies = {}, Copies()
        for one in (one for one in specimens if one.name in labelled.index):
            objection = copies.objection(files.groups[one.name], one.features)
            if objection:
                specimens.statuses[-1] = Status(one.name, "failed", "table", objection)
            else:
                bags[one.name] = one.features[random.permutation(len(one.features))[: config.scorers.max_tiles]]
        has_tumor, patients = labelled[list(bags)].to_numpy(bool), files.groups[list(bags)].to_numpy(str)
        _require_both(has_tumor, patients)
        classes = Labels((Target(name="tumor", classes=("no", "yes")),), has_tumor[:, None].astype(float))
        dealt = assign_folds(classes, patients, config.scorers.folds, config.seed) + 1
        detector, unseen = fit_detector(
            list(bags.values()), has_tumor, patients, dealt, opened.space, config.scorers, config.seed, opened.device
        )
        save_detector(folder.claim(DETECTOR_FOLDER), detector)

        calls = accuracy_of_calls(unseen > THRESHOLD, has_tumor, patients)
        performance = pd.DataFrame([accuracy_columns(auroc(unseen, has_tumor, patients, dealt), calls)])
        folder.write_table("performance.csv", performance)
        columns = {"slide": list(bags), "patient": patients, "fold": dealt, "has_tumor": has_tumor, "tumor": unseen}
        folder.write_table("scores.csv", pd.DataFrame(columns))
        write_status(folder, specimens.statuses)
        write_config(folder, config)
        split = files.group_by or "file, since nothing says which slides share a patient (--group does)"
        about = (
            f"{config.scorers.folds} attention-MIL networks each left out one fold, by {split}. The detector is "
            "their mean. These figures are about whole slides and do not tell whether the regions are right: look at "
            "the maps that `vbiopsy detect` draws."
        )
        caption = f"Each slide is scored by the member that never saw it, and called above {THRESHOLD:g}."
        sections = (
            Section("Held-out slides", [Text(about), Table(readable(performance), caption)]),
            input_section(opened, status_table(specimens.statuses), [*files.notes, *specimens.notes]),
        )
        folder.write_text("report.html", render_page("Tumor detector", sections, pack_notices(opened.manifest)))
    found = with_interval(estimate_in(performance.iloc[0], "auroc"))
    headline = f"Trained on {has_tumor.sum()} tumor and {(~has_tumor).sum()} normal slides. Held-out AUROC {found}."
    return DetectorResult(folder.path, performance, sections, headline, specimens.failures)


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
