"""Where a study keeps its finished folds and mosaics until it has succeeded, so that a killed one can go on."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.encoder.model import Model
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.resume import code_digest, fingerprint, stage_folder

if TYPE_CHECKING:
    from vbiopsy.packs.pack import Pack

_CODE = ("apps/study/analysis", "encoder", "gan", "histology", "learn", "packs", "scoring", "stats")


@contextmanager
def unfinished_work(
    folder: ResultsFolder, inputs: StudyInputs, config: Config, pack: Pack | None, model: Model | None
) -> Iterator[Path]:
    """A folder that holds only what this very study left there. All such folders go when a study succeeds."""
    tables = [inputs.radiomics, inputs.histology, *inputs.perturbed]
    key = fingerprint(
        [_table_digest(table) for table in tables],
        {name: _array_digest(tiles) for name, tiles in inputs.tile_samples.items()},
        [table.to_csv() for table in (inputs.cohort, *inputs.persons)],
        (config.seed, config.device, config.encoder, config.validation),
        pack and (pack.digest, pack.score_names),
        model and model.manifest.weights_digest,
        code_digest(*_CODE),
    )
    root = stage_folder(folder, "unfinished")
    (root / key).mkdir(parents=True, exist_ok=True)
    yield root / key
    shutil.rmtree(root)


def _table_digest(table: pd.DataFrame) -> str:
    return fingerprint(list(map(str, table.index)), list(map(str, table.columns)), _array_digest(table.to_numpy(float)))


def _array_digest(values: np.ndarray) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()
