"""`vbiopsy.load_model`: a saved model that predicts for DataFrames and images."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis import notes
from vbiopsy.apps.study.interactive.biopsy import Biopsy
from vbiopsy.apps.study.interactive.images import DOUBTS, Image, measure
from vbiopsy.apps.study.interactive.rows import Radiomics, read_rows
from vbiopsy.apps.study.run.plan import with_extraction
from vbiopsy.core.display import Description
from vbiopsy.core.errors import InputError, as_path, some_of, wrong_type
from vbiopsy.encoder import model as stored
from vbiopsy.encoder.biopsies import FINAL, take_biopsies
from vbiopsy.encoder.card_words import model_card, score_table
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.manifest import MANIFEST_FILE, find_model, find_pack_of
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.settings import TRAINED_NOTE
from vbiopsy.packs.pack import Pack, load_pack
from vbiopsy.report.packs import pack_warnings
from vbiopsy.runs.config import ConfigSource, resolve_config
from vbiopsy.runs.kept import Files


class SavedModel:
    """What a study has learned. `card` says from whom, and how well."""

    def __init__(self, model: stored.Model, files: Files, pack: str | Path | None = None, device: str = "auto") -> None:
        self._model = model
        self._files = files
        self._pack_given = pack
        self._device = device

    @classmethod
    def of_results(cls, results: Files) -> Self:
        if not results.has(f"model/{MANIFEST_FILE}"):
            raise InputError("these results hold no model; only `run` and `crossval` fit one, and not with `model`")
        files = results.inside("model")
        if files.folder is not None:
            return cls(stored.load_model(files.folder), files)
        with TemporaryDirectory(prefix="vbiopsy-") as temporary:
            return cls(stored.load_model(files.write(Path(temporary, "model"))), files)

    @property
    def folder(self) -> Path | None:
        """None for the model of a study that was given no `out`."""
        return self._files.folder

    @property
    def card(self) -> Description:
        return model_card(self._model)

    @property
    def input_names(self) -> list[str]:
        """The radiomics that it needs."""
        return self._model.used_names

    @property
    def validation(self) -> pd.DataFrame:
        """By score: whether it passed cross-validation and, if the model has a card, its r and q there."""
        return score_table(self._model).set_index("score")

    @cached_property
    def pack(self) -> Pack:
        """It gives the scores on which the model was validated."""
        manifest = self._model.manifest
        found = find_pack_of(manifest, self.folder, self._pack_given)
        return manifest.scoring(load_pack(found, self._device))

    def save(self, folder: str | Path) -> Path:
        """Write the model to a new folder, which `load_model` and `--model` open."""
        return self._files.write(as_path("folder", folder, "the path of a new folder").expanduser())

    def radiomics(
        self,
        phases: Sequence[Image] | Image,
        mask: Image,
        *,
        times_s: Sequence[float] | None = None,
        label: str | int | None = None,
        accept_doubtful: bool = False,
        config: ConfigSource = None,
    ) -> pd.Series:
        """One study's radiomics, made as `vbiopsy run --model` makes them, from phases with the pre-contrast one first.

        `times_s` are the seconds from the injection to each later phase. A study that the command would withhold for
        review is refused, unless you `accept_doubtful`.
        """
        _require_switch("accept_doubtful", accept_doubtful)
        settings = with_extraction(resolve_config(config), dict(self._model.manifest.extraction))
        radiomics = measure(phases, mask, settings, times_s, label, accept_doubtful)
        self._model.require_inputs(list(radiomics.index))
        return radiomics

    def out_of_range(self, radiomics: Radiomics) -> pd.Series:
        """What differs, for each patient who lies outside the training cohort."""
        index, patients = read_rows(radiomics, self._model)
        return self._objections(index, patients)[1]

    def predict(self, radiomics: Radiomics, *, extrapolate: bool = False) -> pd.DataFrame:
        """Histology features, as in features.csv. As there, a patient out of range has no row, by default."""
        index, patients = read_rows(radiomics, self._model)
        usable = self._usable(index, patients, extrapolate)
        for note in notes.on_gaps(patients.take(usable), self._model):
            warnings.warn(note, stacklevel=2)
        features = self._model.encoder.predict(patients.take(usable))
        return pd.DataFrame(features, index[usable], list(self._model.manifest.feature_names))

    def biopsy(self, radiomics: Radiomics, *, extrapolate: bool = False) -> Biopsy:
        """One patient's mosaic and scores, as `vbiopsy run --model` gives them."""
        model, pack = self._model, self.pack
        index, patients = read_rows(radiomics, model)
        if len(index) > 1:
            raise InputError(
                f"radiomics has {len(index)} rows, and a biopsy is of one patient; give one row, such as "
                "radiomics.iloc[0], or use `vbiopsy.crossval(radiomics, model=...)` for a cohort"
            )
        self._usable(index, patients, extrapolate)
        drawn: list[np.ndarray] = []
        drawing = Drawing(pack, model.mosaic, lambda _, tiles: drawn.append(tiles))
        made = take_biopsies(patients, FINAL, model.encoder, model.uncertainty, drawing)

        names = pd.Index(model.manifest.score_names, name="score", dtype=object)
        intervals = pd.DataFrame({"value": made.scores[0], "low": made.low[0], "high": made.high[0]}, names)
        return Biopsy(
            features=pd.Series(made.features[0], list(model.manifest.feature_names), name=index[0]),
            scores=intervals["value"].rename(index[0]),
            scores_without_generator=pd.Series(made.vector_scores[0], names, name=index[0]),
            intervals=intervals.assign(passed_crossval=~names.isin(model.manifest.failed_scores)),
            tiles=drawn[0] if drawn else pack.reconstruct(made.features),
            warnings=self._cautions(patients, getattr(radiomics, "attrs", {}).get(DOUBTS, ())),
        )

    def __repr__(self) -> str:
        return repr(self.card)

    def _repr_html_(self) -> str:
        return self.card._repr_html_()

    def _cautions(self, patient: Patients, doubts: Sequence[str]) -> tuple[str, ...]:
        model, pack = self._model, self.pack
        cautions = [*self.card.warnings, *pack_warnings(pack.manifest), *notes.on_model(patient, model, pack)]
        cautions += [f"An extrapolation: {why}." for why in model.objections(patient).values()]
        cautions += [f"Taken without review: {doubt}." for doubt in doubts]
        cautions += notes.on_gaps(patient, model)
        if model.trained_on(patient).any():
            cautions.append(f"{TRAINED_NOTE.capitalize()}.")
        return tuple(cautions)

    def _objections(self, index: pd.Index, patients: Patients) -> tuple[np.ndarray, pd.Series]:
        """A mask of the rows that are out of range, and why each is."""
        objections = self._model.objections(patients)
        outside = np.isin(patients.names, list(objections))
        return outside, pd.Series(list(objections.values()), index[outside], object, name="out_of_range")

    def _usable(self, index: pd.Index, patients: Patients, extrapolate: bool) -> np.ndarray:
        _require_switch("extrapolate", extrapolate)
        blank = np.isnan(patients.radiomics).all(axis=1)
        outside, reasons = self._objections(index, patients)
        withheld = blank if extrapolate else blank | outside
        if blank.all():
            raise InputError("all of the radiomics are missing; fill them in")
        if withheld.all():
            others = f", and the other {len(index) - 1} are out of range too" if len(index) > 1 else ""
            raise InputError(
                f"patient {reasons.index[0]}: {reasons.iloc[0]}{others}; check that the radiomics were made as the "
                "model's were, or pass extrapolate=True"
            )
        if blank.any():
            warnings.warn(f"no row for {some_of(index[blank])}, whose radiomics are all missing", stacklevel=3)
        unlike = withheld & ~blank
        if unlike.any():
            warnings.warn(
                f"{unlike.sum()} of {len(index)} patients are outside the training cohort's range, and have no row "
                f"({some_of(index[unlike])}); `out_of_range` says what differs, and extrapolate=True predicts them",
                stacklevel=3,
            )
        for note in (*notes.on_model(patients, self._model, None), *notes.on_shift(patients, self._model)):
            warnings.warn(note, stacklevel=3)
        return ~withheld


def _require_switch(name: str, value: object) -> None:
    """The text "no" would count as true, and lift a safeguard."""
    if value is not None and not isinstance(value, int | np.bool_):
        raise wrong_type(name, value, "True or False")


def load_model(folder: str | Path, pack: str | Path | None = None, device: str = "auto") -> SavedModel:
    """Open a model's folder, or the results that hold one. `pack` is needed only if the model's own has moved."""
    found = find_model(as_path("folder", folder, "the path of a model, or of the results that hold one")).absolute()
    if pack is not None:
        pack = str(as_path("pack", pack, "a pack's name or folder"))
    return SavedModel(stored.load_model(found), Files(found), pack, device)
