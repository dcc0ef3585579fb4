"""The tables of `crossval` as a study's inputs: who is in both, and which columns are features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from vbiopsy.apps.study.analysis.exchange import SCANNER_COLUMNS, StudyInputs
from vbiopsy.apps.study.options import CrossvalOptions
from vbiopsy.core.barcodes import is_normal_sample
from vbiopsy.core.errors import InputError, naming, some_of
from vbiopsy.core.tables import FeatureTable, column_key, read_columns, read_features, read_table, table_notes
from vbiopsy.core.tables.keyed import indexed_by
from vbiopsy.encoder.model import Model
from vbiopsy.encoder.scaling import varying_columns
from vbiopsy.encoder.settings import ValidationSettings
from vbiopsy.inputs.columns import is_bookkeeping, is_outcome
from vbiopsy.inputs.identifiers import identifier_column, require_identifiers
from vbiopsy.inputs.join import Join, join_identifiers
from vbiopsy.inputs.persons import person_column
from vbiopsy.packs.columns import feature_columns
from vbiopsy.runs.config import Config

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack


@dataclass(frozen=True)
class _Source:
    path: Path
    table: FeatureTable

    @classmethod
    def read(cls, path: Path) -> _Source:
        table = read_features(path)
        require_identifiers(table.identifier, table.values.index, path)
        return cls(path, table)

    @property
    def columns(self) -> list[str]:
        return [*self.table.values, *self.table.text_columns]

    def text(self, names: Sequence[str]) -> pd.DataFrame:
        if not names:
            return pd.DataFrame(index=self.table.values.index)
        return read_columns(self.path, self.table.identifier, names)

    def persons(self) -> pd.DataFrame:
        """Its column of persons, if it has one."""
        name = person_column(self.columns)
        return self.text([name] if name else [])


@dataclass(frozen=True)
class _Paired:
    """The histology, under the radiomics' identifiers."""

    targets: pd.DataFrame = field(default_factory=pd.DataFrame)
    persons: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: Sequence[str] = ()
    set_aside: Mapping[str, Sequence[str]] = field(default_factory=dict)


def read_study_tables(
    options: CrossvalOptions, pack: Pack | None, model: Model | None
) -> tuple[StudyInputs, list[str]]:
    """The inputs, under the radiomics' identifiers, and sentences on what was joined, set aside or skipped."""
    radiomics = _Source.read(options.radiomics)
    paired = _Paired(notes=radiomics.table.notes)
    if options.histology is not None:
        paired = _pair(radiomics, _Source.read(options.histology), options.config, pack, model)
    notes = list(paired.notes)
    normal = [name for name in radiomics.table.values.index if is_normal_sample(name)]
    features = radiomics.table.values.drop(index=normal)

    reserved = _reserved_keys(options.config.validation)
    about_patients = [name for name in radiomics.columns if column_key(name) in reserved]
    about_patients += [
        name
        for name in radiomics.table.text_columns
        if column_key(name) in SCANNER_COLUMNS and name not in about_patients
    ]
    if options.cohort is None:
        cohort = radiomics.text(about_patients)
    else:
        joined_on = features.index if options.histology is None else paired.targets.index
        cohort = _read_cohort(options.cohort, list(features.index), list(joined_on), notes)

    if model is None:
        why = "are outcomes, other than radiomics, or also in the histology"
        unused = [
            name
            for name in features
            if name in about_patients or _is_no_feature(features[name], paired.targets.get(name))
        ]
        if len(unused) == features.shape[1]:
            raise InputError(
                f"{options.radiomics} has no features that are not also in {options.histology}; check both paths"
            )
    else:
        why = "the model does not read"
        with naming(options.radiomics):
            model.require_inputs(list(features.columns))
        size = column_key(options.config.validation.size_column or "")
        inputs = set(model.manifest.input_names)
        unused = [name for name in features if name not in inputs and column_key(name) != size]
    set_aside = {
        f"Text columns of {options.radiomics.name}": radiomics.table.text_columns,
        f"Columns of {options.radiomics.name} that {why}": sorted(unused, key=is_bookkeeping),
        **paired.set_aside,
    }
    notes += [f"{what} were set aside: {some_of(names, 20)}." for what, names in set_aside.items() if names]
    persons = [column for table in (radiomics.persons(), paired.persons) for _, column in table.items()]
    return StudyInputs(features.drop(columns=unused), paired.targets, cohort, persons=persons), notes


def _pair(radiomics: _Source, histology: _Source, config: Config, pack: Pack | None, model: Model | None) -> _Paired:
    path = histology.path
    join = join_identifiers(radiomics.table.values.index, histology.table.values.index)
    if not join.matches:
        raise InputError(
            f"no identifier is in both tables ({radiomics.path.name} has {some_of(radiomics.table.values.index, 2)}; "
            f"{path.name} has {some_of(histology.table.values.index, 2)}); write them the same way, in a "
            "first column named `patient`"
        )
    notes = _joining_notes(radiomics, histology, join)
    means = join.rows_of(histology.table.values).groupby(level=0, sort=False).mean()
    if model is not None and pack is None:
        why = "the model does not predict"
        targets = _predicted_columns(means, path, model, notes)
    else:
        why = "are outcomes, other than features, or the same for everyone"
        targets = _targets(means, path, pack)
    if pack is not None:
        _require_space(targets, path, config, pack)
        notes.append(f"A table does not record its feature space. {path.name} is taken to be in the pack's.")
    set_aside = {
        f"Text columns of {path.name}": histology.table.text_columns,
        f"Columns of {path.name} that {why}": [name for name in means if name not in targets],
        "Patients with histology and no radiomics": join.only_second,
    }
    return _Paired(targets, _agreed(join.rows_of(histology.persons())), notes, set_aside)


def _predicted_columns(histology: pd.DataFrame, path: Path, model: Model, notes: list[str]) -> pd.DataFrame:
    names = model.manifest.feature_names
    absent = [name for name in names if name not in histology]
    if len(absent) == len(names):
        raise InputError(
            f"{path} has none of the columns that the model predicts ({some_of(names, 3)}), but "
            f"{some_of(histology.columns, 3)}; name them as the model does, or leave out --histology"
        )
    if absent:
        notes.append(
            f"{path.name} lacks {len(absent)} of the model's columns, which are not tested: {some_of(absent)}."
        )
    return histology[[name for name in names if name in histology]]


def read_perturbed(path: Path | str, names: Sequence[str]) -> pd.DataFrame:
    table = _Source.read(Path(path)).table.values
    return join_identifiers(names, table.index).rows_of(table).groupby(level=0).mean()


def _joining_notes(radiomics: _Source, histology: _Source, join: Join) -> list[str]:
    notes = [
        f"{len(join.matches)} patients are in both tables, and {len(join.only_first)} have radiomics alone.",
        f"Column {radiomics.table.identifier!r} of {radiomics.path.name} was joined with column "
        f"{histology.table.identifier!r} of {histology.path.name}.",
        *join.notes,
        *radiomics.table.notes,
        *histology.table.notes,
    ]
    several = [name for name, samples in join.matches.items() if len(samples) > 1]
    if several:
        notes.append(f"{len(several)} patients have several rows of histology, and get their mean: {some_of(several)}.")
    return notes


def _read_cohort(path: Path, names: Sequence[str], paired: Sequence[str], notes: list[str]) -> pd.DataFrame:
    table = read_table(path)
    column = identifier_column(table, path, paired)
    keyed = indexed_by(path, table, column)
    join = join_identifiers(names, keyed.index)
    notes += [f"The patients were found in column {column!r} of {path.name}.", *join.notes, *table_notes(table)]
    unlisted = [name for name in paired if name not in join.matches]
    if unlisted:
        notes.append(f"The cohort table has no row for {some_of(unlisted)}; their site and the like count as unknown.")
    return _agreed(join.rows_of(keyed))


def _agreed(rows: pd.DataFrame) -> pd.DataFrame:
    """One row a name. What a patient's samples disagree on is unknown."""
    if rows.index.is_unique:
        return rows
    grouped = rows.groupby(level=0, sort=False)
    agreed = grouped.first().where(grouped.nunique() == 1)
    agreed.attrs = rows.attrs
    return agreed


def _targets(paired: pd.DataFrame, path: Path, pack: Pack | None) -> pd.DataFrame:
    targets = paired[[name for name in paired if column_key(name) != "site" and not _is_no_feature(paired[name])]]
    if pack is None:
        targets = targets.loc[:, varying_columns(targets.to_numpy())]
    else:
        targets = feature_columns(targets, pack.space.feature_dim)
    if targets.columns.empty:
        raise InputError(
            f"no column of {path} is a feature that varies among the paired patients; check the table, "
            "and test outcomes with `vbiopsy survival`"
        )
    return targets


def _is_no_feature(column: pd.Series, target: pd.Series | None = None) -> bool:
    """Among the features, an outcome would leak into the scores, and a target would predict itself."""
    name = str(column.name)
    is_target = target is not None and column[target.index].equals(target)
    return is_target or is_bookkeeping(name) or is_outcome(name, column)


def _reserved_keys(settings: ValidationSettings) -> set[str]:
    measured = [entry.split("=", 1)[-1] for entry in settings.measured]
    return {column_key(name) for name in ("site", settings.site_column, settings.stratify, *measured) if name}


def _require_space(targets: pd.DataFrame, path: Path, config: Config, pack: Pack) -> None:
    stated = config.histology.stated_space(pack.space)
    if stated:
        pack.space.require_same(stated, ours="the pack", theirs=f"{path}, by histology.foreign_space,")
    else:
        from vbiopsy.packs.likeness import require_like_pack  # loads torch

        require_like_pack(targets.to_numpy(), pack.folder, str(path))
