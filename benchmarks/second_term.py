"""What the second loss term costs in the fits that do not keep it. The aim is a tenth at most.

    python benchmarks/second_term.py [--patients N]

The histology is the vectors of real tiles. The radiomics are simulated, and say nothing of it.
"""

import time
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import pandas as pd
import typer

from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.apps.study.analysis.patients import build_patients
from vbiopsy.encoder import second_term, validation
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.histology.examples import example_windows
from vbiopsy.packs.pack import load_pack
from vbiopsy.runs.config import Config


def timed(function: Callable[..., object], seconds: list[float]) -> Callable[..., object]:
    def run(*arguments: object) -> object:
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
        return result

    return run


def main(patients: int = 50) -> None:
    pack, config, rng = load_pack("pancancer", "cpu"), Config(), np.random.default_rng(0)
    vectors = pack.embed(np.concatenate(example_windows(pack.space, patients)))
    histology = pd.DataFrame(rng.permutation(vectors)[:patients].astype(float)).rename(index="P{}".format)
    radiomics = pd.DataFrame(rng.lognormal(size=(len(histology), 2000)), histology.index)
    cohort = build_patients(StudyInputs(radiomics, histology), config.validation, list(radiomics), histology)
    drawing = Drawing.of(pack, 16)

    term_s: list[float] = []
    encoder_s: list[float] = []
    fold_s: list[float] = []
    with (
        patch.object(second_term, "train_through_generator", timed(second_term.train_through_generator, term_s)),
        patch.object(validation, "fit_encoder", timed(validation.fit_encoder, encoder_s)),
        patch.object(validation, "_one_fold", timed(validation._one_fold, fold_s)),
    ):
        found = validation.cross_validate(cohort, config.encoder, config.validation, drawing, seed=0)
    kept = [choices.second_term_used for choices in found.choices.values()]
    folds = pd.DataFrame({"kept": kept, "second term": term_s, "encoder": encoder_s, "fold": fold_s})
    print(f"{len(histology)} patients, in seconds:\n{folds.round(1)}")
    spent = folds[~folds["kept"]].sum()
    print(f"Where it is not kept: {spent['second term'] / spent['fold']:.1%} of a fold, with its intervals and mosaics")


if __name__ == "__main__":
    typer.run(main)
