"""The encoder as a scikit-learn regressor."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ValidationError
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from vbiopsy.core.errors import InputError, some_of, wrong_type
from vbiopsy.core.settings import explain
from vbiopsy.encoder.fit import fit_encoder
from vbiopsy.encoder.hidden_layer import INNER_FOLDS
from vbiopsy.encoder.patients import Patients
from vbiopsy.encoder.settings import EncoderSettings
from vbiopsy.packs.pack import Pack, load_pack

_DEFAULTS = EncoderSettings()
_NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class Encoder(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """From radiomics to histology features, fitted as `vbiopsy run` and `vbiopsy crossval` fit theirs.

    Give it raw values: it drops, scales and fills in columns itself, from the training rows alone. The parameters are
    the settings under `encoder`, and `random_state` is the seed. `pack` is a pack's name or folder, which adds the
    loss term through its generator. Once fitted, `choices_` says what was decided.
    """

    def __init__(
        self,
        *,
        recipe: str = _DEFAULTS.recipe,
        input_scaling: str = _DEFAULTS.input_scaling,
        target_scaling: str = _DEFAULTS.target_scaling,
        pack: str | Path | None = None,
        generator_weight: float = _DEFAULTS.generator_weight,
        generator_epochs: int = _DEFAULTS.generator_epochs,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.recipe = recipe
        self.input_scaling = input_scaling
        self.target_scaling = target_scaling
        self.pack = pack
        self.generator_weight = generator_weight
        self.generator_epochs = generator_epochs
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows that share a value in `groups` are one person, whom no inner split parts."""
        settings = self._settings()
        _require_arrays(X=X, y=y)
        _require_same_patients(X, y)
        order = _order_of_names(X)
        radiomics, histology = validate_data(
            self, X, y, validate_separately=(_NUMBERS, _NUMBERS | {"ensure_2d": False})
        )
        check_consistent_length(radiomics, histology, groups)
        self._one_target = histology.ndim == 1
        histology = histology.reshape(len(histology), -1)
        patients = Patients.of(radiomics, histology, persons=None if groups is None else _persons(groups))
        _require_trainable(patients)
        if order is not None:
            patients = patients.take(order)
        fit = fit_encoder(patients, settings, self._pack(histology), np.random.default_rng(self._seed()))
        self.encoder_ = fit.encoder
        self.choices_ = fit.choices
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Every row gets a prediction. A saved model, from `load_model`, also knows who is out of its range."""
        check_is_fitted(self)
        _require_arrays(X=X)
        features = self.encoder_.predict(Patients.of(validate_data(self, X, reset=False, **_NUMBERS)))
        return features[:, 0] if self._one_target else features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _settings(self) -> EncoderSettings:
        given = {name: value for name, value in self.get_params().items() if name in EncoderSettings.model_fields}
        try:
            return EncoderSettings(**given)
        except ValidationError as error:
            raise InputError(explain(error)) from error

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _pack(self, histology: np.ndarray) -> Pack | None:
        if self.pack is None:
            return None
        pack = load_pack(self.pack, self.device)
        if histology.shape[1] != pack.space.feature_dim or np.isnan(histology).any():
            raise InputError(
                f"y has {histology.shape[1]} columns and {np.isnan(histology).sum()} gaps, but the pack {pack.name} "
                f"takes whole vectors of {pack.space.feature_dim}; choose the pack that matches, or none"
            )
        if self.target_scaling in ("rank", "standard"):
            raise InputError("a pack's generator needs the features as they are; set target_scaling to auto")
        return pack


def _require_arrays(**given: object) -> None:
    for name, value in given.items():
        if isinstance(value, str | Path) or type(value) is dict:
            raise wrong_type(name, value, "a DataFrame or an array, with a row for each patient")
        if isinstance(value, pd.DataFrame):
            texts = [label for label, column in value.select_dtypes(exclude="number").items() if _is_text(column)]
            if texts:
                raise InputError(
                    f"{name} has columns of text ({some_of(texts)}); put identifiers in the index, and drop the rest"
                )


def _is_text(column: pd.Series) -> bool:
    return any(isinstance(cell, str) for cell in column)


def _require_same_patients(radiomics: object, histology: object) -> None:
    """scikit-learn pairs rows by position, which would silently pair one patient's MRI with another's slide."""
    tables = [table for table in (radiomics, histology) if isinstance(table, pd.DataFrame | pd.Series)]
    if len(tables) == 2 and all(map(_has_names, tables)) and not tables[0].index.equals(tables[1].index):
        raise InputError(
            "X and y do not list the same patients in the same order; align them first, "
            "as with X, y = X.align(y, join='inner', axis=0)"
        )


def _has_names(table: pd.DataFrame | pd.Series) -> bool:
    return table.index.name is not None or not pd.api.types.is_integer_dtype(table.index)


def _order_of_names(table: object) -> np.ndarray | None:
    """The commands sort their rows by name, so that the order of a table changes nothing."""
    if isinstance(table, pd.DataFrame) and _has_names(table):
        return np.argsort(np.array([str(name) for name in table.index]), kind="stable")
    return None


def _persons(groups: ArrayLike) -> np.ndarray:
    codes = pd.factorize(np.asarray(groups, object))[0]
    if (codes < 0).any():
        raise InputError(f"groups is missing in row {some_of(np.flatnonzero(codes < 0))}; give every row its person")
    return codes


def _require_trainable(patients: Patients) -> None:
    if not patients.paired.all():
        raise InputError(f"y is wholly missing in row {some_of(np.flatnonzero(~patients.paired))}; leave those out")
    if patients.n_persons < INNER_FOLDS:
        raise InputError(
            f"the encoder got {patients.n_persons} sample(s), counting each person once, and its inner folds need "
            f"{INNER_FOLDS}; add patients"
        )
