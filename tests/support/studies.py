"""Small studies on simulated tables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.apps.study.analysis.patients import build_patients
from vbiopsy.apps.study.analysis.study import run_study
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.evaluation import evaluate
from vbiopsy.encoder.settings import EncoderSettings, ValidationSettings
from vbiopsy.encoder.validation import cross_validate
from vbiopsy.runs.config import resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.simulate.tables import simulate_tables


def study_inputs(patients=30, columns=20, targets=6, link="linear", seed=0, **cohort):
    """Keywords become columns of the cohort table, repeated to its length."""
    tables = simulate_tables(patients, columns, targets, link, seed)
    table = pd.DataFrame({name: np.resize(cells, patients) for name, cells in cohort.items()}, tables.radiomics.index)
    return StudyInputs(tables.radiomics, tables.histology, table.astype(str))


def rows_of(inputs, rows):
    return replace(inputs, radiomics=inputs.radiomics.iloc[rows], histology=inputs.histology.iloc[rows])


def patients_of(inputs, **validation):
    return build_patients(inputs, ValidationSettings(**validation), list(inputs.radiomics), inputs.histology)


def validated(inputs, pack=None, seed=0, encoder=None, **validation):
    patients = patients_of(inputs, **validation)
    settings = EncoderSettings(**encoder or {})
    drawing = Drawing.of(pack, settings.tiles_drawn)
    return cross_validate(patients, settings, ValidationSettings(**validation), drawing, seed)


def evaluated(inputs, pack=None, **options):
    names = list(inputs.histology) if pack is None else pack.score_names
    return evaluate(validated(inputs, pack, **options), names, 0.05, 0)


def studied(inputs, out, pack=None, model=None, extrapolate=False, encoder=None, **validation):
    config = resolve_config(encoder=encoder, validation={"folds": 2} | validation)
    with ResultsFolder(out, "crossval") as folder:
        return run_study(inputs, folder, config, pack, model, extrapolate)
