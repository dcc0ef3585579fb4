"""What the folder of a table of scores tells of how they were made, and what follows for an analysis of them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from vbiopsy.apps.outcomes.inputs import read_meanings
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.places import place_of
from vbiopsy.core.tables import column_key, read_table
from vbiopsy.encoder.manifest import MANIFEST_FILE, PACK_FOLDER, find_model_pack, read_model_manifest
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.inputs.columns import is_outcome
from vbiopsy.inputs.join import identity
from vbiopsy.packs.manifest import find_pack, read_manifest, read_scores
from vbiopsy.packs.scores import backwards_warnings, score_table
from vbiopsy.report.packs import SIMULATED_MODEL, pack_line, pack_warnings
from vbiopsy.report.page import Text
from vbiopsy.runs.folder import writer_of
from vbiopsy.runs.latest import LATEST_FILE, LatestRun
from vbiopsy.runs.pack_choice import recorded_pack
from vbiopsy.scoring.targets import Score

# These lie beside folds.csv in a results folder, but no fold's model made them.
MEASURED_TABLES = ("radiomics.csv", "real_scores.csv")
# A model keeps no values, so only a name that is plain by itself counts as an outcome's.
_MEASUREMENTS = pd.Series(range(100))


def origin_notices(scores: Path, simulated: pd.Series | None) -> list[str]:
    """The warnings of the command that made the scores. `simulated` is the clinical table's column of that name."""
    notices = list(_latest(scores.parent).notices)
    if not notices and simulated is not None:
        notices = Cohort((), simulated.fillna("").to_frame("simulated")).notices
    model = _model(scores.parent)
    if not notices and model and scores.name not in MEASURED_TABLES and read_model_manifest(model).simulated:
        notices.append(SIMULATED_MODEL)
    pack = _pack(scores)
    if pack is not None:
        notices += pack_warnings(read_manifest(pack))
        manifest = read_model_manifest(model) if model else None
        if manifest and manifest.scores_as_stored:
            notices += backwards_warnings(pack, manifest.score_names)
    return notices


def origin_line(scores: Path) -> list[Text]:
    """A report's first line, which names the pack that gave the scores."""
    pack = _pack(scores)
    return [] if pack is None else [Text(pack_line(read_manifest(pack)))]


def origin_meanings(scores: Path) -> pd.DataFrame:
    """From score_meanings.csv or, for a study from before that was written, from its model's pack."""
    meanings = read_meanings(scores.parent)
    model = _model(scores.parent)
    pack = _pack(scores)
    if meanings.empty and model and pack:
        return score_table(read_scores(pack, as_stored=read_model_manifest(model).scores_as_stored).values())
    return meanings


def _pack(scores: Path) -> Path | None:
    if scores.name == "radiomics.csv":
        return None
    model = _model(scores.parent)
    if model is not None and (model / PACK_FOLDER).is_dir():
        return model / PACK_FOLDER
    with suppress(InputError):  # there may be none, or it may have been removed since
        if model is not None:
            return find_model_pack(model)
    return _recorded_pack(scores.parent)


def _recorded_pack(folder: Path) -> Path | None:
    with suppress(InputError):  # the pack may have been removed since
        recorded = recorded_pack(folder)
        return find_pack(recorded) if recorded else None
    return None


def refuse_leaked_outcome(scores: Path, outcome_columns: Sequence[str]) -> None:
    model = _model(scores.parent)
    if model is None or scores.name in MEASURED_TABLES:
        return
    keys = set(map(column_key, outcome_columns))
    inputs = read_model_manifest(model).input_names
    leaked = [name for name in inputs if column_key(name) in keys or is_outcome(name, _MEASUREMENTS)]
    if leaked:
        raise InputError(
            f"the model that made {scores} had the outcome among its inputs ({some_of(leaked)}), so its scores would "
            "seem to predict it; take those columns out of the table of radiomics, and run `vbiopsy crossval` again"
        )


def refuse_learned_outcome(scores: Path, values: pd.DataFrame, outcome_columns: Sequence[str]) -> None:
    pack = _recorded_pack(scores.parent)
    if pack:
        require_unlearned(pack, list(values.columns), list(values.index), outcome_columns)


def require_unlearned(
    pack: Path, scores: Sequence[str], patients: Sequence[str], outcome_columns: Sequence[str]
) -> None:
    """A scorer that learned the outcome from these very patients would seem to predict it."""
    training = pack.parent
    if any(writer_of(training / name) != "train scorers" for name in ("folds.csv", "performance.csv")):
        return
    trained = set(read_table(training / "performance.csv")["score"])
    keys = set(map(column_key, outcome_columns))
    tested = [score for name, score in read_scores(pack).items() if name in trained and name in scores]
    learned = [score.name for score in tested if _is_named_for_outcome(score, keys)]
    taught_by = set(map(identity, read_table(training / "folds.csv")["patient"]))
    shared = [name for name in patients if identity(name) in taught_by]
    if learned and shared:
        raise InputError(
            f"the scorer {some_of(learned)} learned the outcome from {len(shared)} of these patients "
            f"({some_of(shared, 3)}), so it would seem to predict it; analyze the out-of-fold "
            f"{training / 'scores.csv'}, or other patients, or train the scorers without it"
        )


def _is_named_for_outcome(score: Score, outcome_keys: set[str]) -> bool:
    """A score is named `[tissue_]column[_class]`."""
    name = score.name.removeprefix(f"{score.note.tissue}_")
    columns = name, name.rpartition("_")[0]
    return is_outcome(name, _MEASUREMENTS) or any(column_key(column) in outcome_keys for column in columns)


def _latest(folder: Path) -> LatestRun:
    return LatestRun.read(folder / LATEST_FILE) if (folder / LATEST_FILE).is_file() else LatestRun()


def _model(folder: Path) -> Path | None:
    """The applied model, or else the folder's own, if it is still there."""
    applied = _latest(folder).model
    model = Path(place_of(applied)) if applied else folder / "model"
    return model if (model / MANIFEST_FILE).is_file() else None
