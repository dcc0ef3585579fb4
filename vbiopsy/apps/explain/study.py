"""A finished study's folder, opened so that its predictions can be traced back to the radiomics."""

from pathlib import Path

import numpy as np

from vbiopsy.apps.explain.methods.patient import Predicting, VirtualPatient, find_patient
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.tables import find_column, read_features, read_keyed
from vbiopsy.encoder.biopsies import FINAL
from vbiopsy.encoder.fold_encoders import FOLD_ENCODERS, load_fold_encoder
from vbiopsy.encoder.manifest import MANIFEST_FILE, find_model_pack, read_model_manifest
from vbiopsy.encoder.model import load_model


class FinishedStudy:
    """`model` is for a folder made with --model; `radiomics` is for one made by `crossval`, which keeps no copy."""

    def __init__(
        self, folder: Path | str, *, model: Path | str | None = None, radiomics: Path | str | None = None
    ) -> None:
        self.folder = Path(folder)
        self.model_folder = Path(model or self.folder / "model")
        table = Path(radiomics or self.folder / "radiomics.csv")
        if not (self.folder / "folds.csv").is_file():
            raise InputError(f"{folder} holds no folds.csv; give the results of `vbiopsy run` or `vbiopsy crossval`")
        if model is None and not (self.model_folder / MANIFEST_FILE).is_file():
            raise InputError(f"{folder} holds no model; give the one that made its results with --model")
        if radiomics is None and not table.is_file():
            raise InputError(f"{folder} holds no radiomics.csv; give the study's table with --radiomics")
        self.manifest = read_model_manifest(self.model_folder)
        folds = read_keyed(self.folder / "folds.csv")
        self.folds = folds[find_column(folds, "fold")]
        self.features = read_features(self.folder / "features.csv").values
        values = read_features(table).values
        known = values.index.isin(self.folds.index)
        self._radiomics = values[known].reindex(columns=list(self.manifest.input_names)).sort_index()
        self._radiomics = self._radiomics.where(np.isfinite(self._radiomics))
        statuses = read_keyed(self.folder / "status.csv")
        self.out_of_range = frozenset(statuses.index[statuses[find_column(statuses, "status")] == "out-of-range"])
        self._models: dict[str, Predicting] = {}

    def pack_folder(self, pack: Path | str | None = None) -> Path:
        return find_model_pack(self.model_folder, pack)

    def patient(self, name: str) -> VirtualPatient:
        """With the model that predicted them: their fold's, or the final one."""
        if name not in self.folds.index or name not in self.features.index:
            raise InputError(f"{self.folder} has no prediction under this name; it has {some_of(self.folds.index, 3)}")
        if name not in self._radiomics.index:
            raise InputError("the table of radiomics has no row of this name; give the study's own with --radiomics")
        model = self._model(self.folds[name])
        radiomics = model.cohort[self._radiomics.index.get_loc(name)]
        return find_patient(name, model, radiomics, self.features.loc[name].to_numpy())

    def _model(self, fold: str) -> Predicting:
        if fold not in self._models:
            if fold == FINAL:
                encoder = load_model(self.model_folder).encoder
            else:
                encoder = load_fold_encoder(self.folder / FOLD_ENCODERS, fold)
            columns = encoder.preprocessing.columns
            if columns.max() >= self._radiomics.shape[1]:
                raise InputError(f"{self.model_folder} is not the model of this study; leave out --model")
            used = self._radiomics.iloc[:, columns]
            self._models[fold] = Predicting(fold, encoder, tuple(used.columns), used.to_numpy(float))
        return self._models[fold]
