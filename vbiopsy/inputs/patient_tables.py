"""Tables about patients as people keep them, and the patient that a slide's or a bag's name stands for."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import pandas as pd

from vbiopsy.core.barcodes import is_normal_sample, patient_or_same
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.core.identifiers import whole_number
from vbiopsy.core.tables import column_key, find_column, read_table, table_notes
from vbiopsy.inputs.columns import is_bookkeeping
from vbiopsy.inputs.identifiers import identifier_column
from vbiopsy.inputs.join import join_identifiers
from vbiopsy.inputs.labels import has_column, one_spelling
from vbiopsy.inputs.persons import group_persons, person_column, persons_note


class PatientTables:
    """Tables of text, each indexed by patient, who may have a row for each slide. One person's patients become one."""

    def __init__(self) -> None:
        self.tables: list[pd.DataFrame] = []
        self.notes: list[str] = []
        self.further_rows: set[str] = set()
        """Patients who are left out, being a person who was listed before with other labels."""
        self._patient_of_slide: dict[str, str] = {}
        self._person_of: dict[str, str] = {}
        self._numbered: dict[str, set[str]] = defaultdict(set)

    def read(
        self, path: Path | str, expect: Sequence[str] = (), group: str | None = None, *, every_column: bool = False
    ) -> pd.DataFrame:
        """`expect` names the columns that will be used, unless `every_column` is; `group` is the column of patients."""
        table = read_table(path, expect)
        self.notes += table_notes(table)
        names = table[identifier_column(table, path, asked=group)]
        if names.isna().any():
            raise InputError(f"{path}: row {some_of(names.index[names.isna()])} has no identifier; fill it in")
        self.notes.append(f"The patients were found in column {names.name!r} of {Path(path).name}.")
        normal = names.map(is_normal_sample)
        if normal.any():
            self.notes.append(f"Rows of normal tissue were left out: {some_of(names[normal], 3)}.")
        table = table[~normal].set_axis(self._as_listed(names[~normal]))
        self._learn_slides(table, path)
        self._learn_persons(table.drop(columns=[names.name]))
        used = [name for name in table if every_column or column_key(name) in map(column_key, expect)]
        labels = [name for name in used if name != names.name and not is_bookkeeping(name)]
        self.tables.append(self._by_person(table, labels))
        return self.tables[-1].drop(columns=[names.name])

    def listed_name(self, name: str) -> str:
        """By a table's `slide` or `file` column, else by TCGA barcode, else as a table spells that number."""
        if name in self._patient_of_slide:
            return self._patient_of_slide[name]
        spellings = self._numbered.get(whole_number(name) or "", ())
        return next(iter(spellings)) if len(spellings) == 1 else patient_or_same(name)

    def patient_of(self, name: str) -> str:
        """As the tables are indexed."""
        listed = self.listed_name(name)
        return self._person_of.get(listed, listed)

    def has(self, column: str) -> bool:
        return any(has_column(table, column) for table in self.tables)

    def sites(self, column: str) -> pd.Series:
        if not self.tables:
            raise InputError(f"there is no table in which to find the column {column!r}; give one with --patients")
        having = [table for table in self.tables if has_column(table, column)]
        table = (having or self.tables)[0]
        return one_value_each(one_spelling(table[find_column(table, column)]))

    def _as_listed(self, names: pd.Series) -> pd.Index:
        """A number keeps the spelling of the first table that has it."""
        known = sorted(name for spellings in self._numbered.values() for name in spellings)
        matches = join_identifiers(names, known).matches
        listed = [self._patient_of_slide.get(name) or matches.get(name, [patient_or_same(name)])[0] for name in names]
        for name in listed:
            if number := whole_number(name):
                self._numbered[number].add(name)
        return pd.Index(listed, name="patient", dtype=object)

    def _learn_slides(self, table: pd.DataFrame, path: Path | str) -> None:
        for column in table.columns:
            if column_key(column) == "slide":
                for patient, slide in table[column].dropna().items():
                    if self._patient_of_slide.setdefault(slide, str(patient)) != patient:
                        raise InputError(f"{path} gives the slide {slide} to two patients; correct it")
            elif column_key(column) == "file":
                stems = table[column].dropna().map(lambda file: PureWindowsPath(file).stem)
                owners = stems.reset_index().drop_duplicates().drop_duplicates(stems.name, keep=False)
                for patient, stem in owners[~owners[stems.name].isin(table.index)].to_numpy():
                    self._patient_of_slide.setdefault(stem, patient)

    def _learn_persons(self, table: pd.DataFrame) -> None:
        """A person goes by the name of their first patient."""
        column = person_column(table.columns)
        if column is None:
            return
        persons = group_persons(table.index, [table[column]])
        self.notes += persons_note(persons)
        self._person_of |= persons.index.to_series().groupby(persons).transform("first").to_dict()
        self.tables = [earlier.rename(index=self._person_of) for earlier in self.tables]

    def _by_person(self, table: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
        """Patients of one person are pooled if their labels agree. Otherwise the first stands for the person."""
        persons = table.index.map(lambda name: self._person_of.get(name, name))
        if labels and not persons.equals(table.index):
            differ = (table[list(labels)].apply(one_spelling).groupby(persons).transform("nunique") > 1).any(axis=1)
            first = table.index.to_series().groupby(persons.to_numpy()).transform("first").to_numpy()
            self.further_rows.update(table.index[differ.to_numpy() & (table.index != first)])
        return table.set_axis(persons)[~table.index.isin(self.further_rows)]


def one_value_each(column: pd.Series) -> pd.Series:
    column = column.dropna()
    if column.index.is_unique:
        return column
    if len(differing := column.index[column.groupby(level=0).transform("nunique") > 1].unique()):
        raise InputError(f"{column.name} differs between the rows of {some_of(differing)}; give each patient one value")
    return column[~column.index.duplicated()]
